#include "base/isa.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const char *const names[ISA_COUNT] = {
    [ISA_PORTABLE] = "portable",
    [ISA_AVX2] = "avx2",
    [ISA_AVX512] = "avx512",
};

bool isa_is_supported(enum isa isa)
{
#ifdef __x86_64__
    if (isa == ISA_AVX2) {
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    }
    if (isa == ISA_AVX512) {
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    }
#endif
    return isa == ISA_PORTABLE;
}

enum isa isa_best(void)
{
    enum isa isa = ISA_AVX512;
    while (!isa_is_supported(isa)) {
        isa--;
    }
    return isa;
}

bool isa_has_vnni(enum isa isa)
{
#ifdef __x86_64__
    if (isa == ISA_AVX2) {
        /* Not every compiler has a name for AVX-VNNI, which is bit 4 of EAX in this leaf. */
        unsigned words[4];
        return __get_cpuid_count(7, 1, &words[0], &words[1], &words[2], &words[3]) &&
               (words[0] & 1U << 4) != 0;
    }
    if (isa == ISA_AVX512) {
        return __builtin_cpu_supports("avx512vnni");
    }
#endif
    (void)isa;
    return false;
}

const char *isa_name(enum isa isa)
{
    return names[isa];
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
    return error_set(error, ERROR_BAD_INPUT,
                     "unknown instruction set \"%s\"; use auto, avx512, avx2 or portable", name);
}
