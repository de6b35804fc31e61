#include "tests/model/conformance/subjects.h"

#include "base/memory.h"
#include "model/backend/registry.h"

/* bf16 keeps 8 bits, so rounding moves a number below 1 by up to 2^-9. On the tiny models,
 * transformers in bf16 is itself off by up to 0.59. The error of an int8 product has a standard
 * deviation of 1.2% of its usual size, and the largest of many thousands may be five times that. */
const struct subject subjects[] = {
    {"native-portable", "native", "f32", ISA_PORTABLE, true, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"native-avx2", "native", "f32", ISA_AVX2, true, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"native-avx512", "native", "f32", ISA_AVX512, true, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"native-neon", "native", "f32", ISA_NEON, true, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"int8-portable", "native", "int8", ISA_PORTABLE, true, {4e-6, 2e-2, 6e-2, 2e-2, 2.0}},
    {"int8-avx2", "native", "int8", ISA_AVX2, true, {4e-6, 2e-2, 6e-2, 2e-2, 2.0}},
    {"int8-avx512", "native", "int8", ISA_AVX512, true, {4e-6, 2e-2, 6e-2, 2e-2, 2.0}},
    {"int8-amx", "native", "int8", ISA_AMX, true, {4e-6, 2e-2, 6e-2, 2e-2, 2.0}},
    {"int8-neon", "native", "int8", ISA_NEON, true, {4e-6, 2e-2, 6e-2, 2e-2, 2.0}},
    {"openblas", "openblas", "f32", ISA_PORTABLE, false, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"cuda-f32", "cuda", "f32", ISA_PORTABLE, true, {4e-6, 0, 2e-5, 2e-5, 1e-4}},
    {"cuda-bf16", "cuda", "bf16", ISA_PORTABLE, true, {4e-6, 0x1p-9, 2e-2, 2e-2, 0.5}},
};

const size_t subject_count = ARRAY_LENGTH(subjects);

bool subject_is_device(const struct subject *subject)
{
    struct error error;
    return backend_find(subject->backend, subject->precision, &error)->is_device;
}
