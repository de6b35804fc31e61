/* The instruction sets that kernels are built for. All give the same bits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Of those that one CPU supports, the later is the better. */
enum isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512,
    ISA_AMX, /* AVX-512 with VNNI, and matrix tiles for bytes */
    ISA_NEON,
    ISA_COUNT,
};

/* For AMX this also asks Linux to let the process use the tiles, so call it, isa_best or isa_parse
 * before running a kernel. It may take a system call. */
bool isa_is_supported(enum isa isa);
enum isa isa_best(void);

/* The next that this CPU supports, or ISA_COUNT. A loop over them starts at ISA_PORTABLE. */
enum isa isa_next(enum isa isa);

/* Whether this CPU also has dot products of bytes (VNNI, or Arm's SDOT) on that set's vectors. */
bool isa_has_vnni(enum isa isa);

const char *isa_name(enum isa isa);

/* Each name that isa_parse reads, and then NULL. */
const char *isa_choice_at(size_t index);

/* Reads a name, or "auto" for the best. Fails for one that this CPU lacks. */
bool isa_parse(const char *name, enum isa *out, struct error *error);
