#include "base/isa.h"

#include <string.h>

#include "base/buffer.h"

static const char *const names[ISA_COUNT] = {
    [ISA_PORTABLE] = "portable", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512",
    [ISA_AMX] = "amx",           [ISA_NEON] = "neon",
};

#if defined(__x86_64__)

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not every compiler or set of kernel headers has names for these. */
enum {
    CPUID_AVX_VNNI = 1 << 4,  /* leaf 7.1, EAX */
    CPUID_AMX_TILE = 1 << 24, /* leaf 7.0, EDX */
    CPUID_AMX_INT8 = 1 << 25,
    REQUEST_STATE_PERMISSION = 0x1023, /* ARCH_REQ_XCOMP_PERM */
    STATE_TILE_DATA = 18,
};

struct features {
    unsigned eax, ebx, ecx, edx;
};

static struct features extended_features(unsigned subleaf)
{
    struct features found = {0};
    __get_cpuid_count(7, subleaf, &found.eax, &found.ebx, &found.ecx, &found.edx);
    return found;
}

/* Linux lets a process use the tiles only after it has asked. Asking again does no harm. */
static bool can_use_tiles(void)
{
    unsigned needed = CPUID_AMX_TILE | CPUID_AMX_INT8;
    return (extended_features(0).edx & needed) == needed &&
           syscall(SYS_arch_prctl, REQUEST_STATE_PERMISSION, STATE_TILE_DATA) == 0;
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

bool isa_is_supported(enum isa isa)
{
    switch (isa) {
    case ISA_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case ISA_AVX512:
        return has_avx512();
    case ISA_AMX:
        return has_avx512() && __builtin_cpu_supports("avx512vnni") && can_use_tiles();
    default:
        return isa == ISA_PORTABLE;
    }
}

bool isa_has_vnni(enum isa isa)
{
    if (isa == ISA_AVX2) {
        return (extended_features(1).eax & CPUID_AVX_VNNI) != 0;
    }
    return (isa == ISA_AVX512 || isa == ISA_AMX) && __builtin_cpu_supports("avx512vnni");
}

#elif defined(__aarch64__)

#include <sys/auxv.h>

bool isa_is_supported(enum isa isa)
{
    return isa == ISA_PORTABLE || isa == ISA_NEON;
}

bool isa_has_vnni(enum isa isa)
{
    return isa == ISA_NEON && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}

#else

bool isa_is_supported(enum isa isa)
{
    return isa == ISA_PORTABLE;
}

bool isa_has_vnni(enum isa isa)
{
    (void)isa;
    return false;
}

#endif

enum isa isa_next(enum isa isa)
{
    do {
        isa++;
    } while (isa < ISA_COUNT && !isa_is_supported(isa));
    return isa;
}

enum isa isa_best(void)
{
    enum isa isa = ISA_COUNT - 1;
    while (!isa_is_supported(isa)) {
        isa--;
    }
    return isa;
}

const char *isa_name(enum isa isa)
{
    return names[isa];
}

const char *isa_choice_at(size_t index)
{
    if (index == 0) {
        return "auto";
    }
    return index <= ISA_COUNT ? names[index - 1] : NULL;
}

static bool fail_unknown(const char *name, struct error *error)
{
    struct buffer choices = {0};
    for (size_t i = 0; isa_choice_at(i); i++) {
        buffer_append_format(&choices, "%s%s", i > 0 ? ", " : "", isa_choice_at(i));
    }
    error_set(error, ERROR_BAD_INPUT, "unknown instruction set \"%s\"; use one of %s", name,
              buffer_string(&choices));
    buffer_free(&choices);
    return false;
}

bool isa_parse(const char *name, enum isa *out, struct error *error)
{
    if (strcmp(name, "auto") == 0) {
        *out = isa_best();
        return true;
    }

    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (strcmp(name, names[isa]) != 0) {
            continue;
        }
        if (!isa_is_supported(isa)) {
            return error_set(error, ERROR_BAD_INPUT, "this CPU does not support %s", name);
        }
        *out = isa;
        return true;
    }
    return fail_unknown(name, error);
}
