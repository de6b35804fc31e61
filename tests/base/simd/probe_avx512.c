#include "base/simd/avx512.h"

#include "tests/base/simd/operations.h"

void probe_avx512(const struct probe_inputs *in, struct probe_outputs *out)
{
    probe_all(in, out);
}
