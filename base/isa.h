/* The instruction sets that kernels are built for. All give the same bits. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512,
    ISA_COUNT,
};

bool isa_is_supported(enum isa isa);
enum isa isa_best(void);

/* Whether this CPU also has dot products of bytes (VNNI) on that set's vectors. */
bool isa_has_vnni(enum isa isa);

const char *isa_name(enum isa isa);

/* Reads a name, or "auto" for the best. Fails for one that this CPU lacks. */
bool isa_parse(const char *name, enum isa *out, struct error *error);
