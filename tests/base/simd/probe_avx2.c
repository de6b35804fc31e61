#include "base/simd/avx2.h"

#include "tests/base/simd/operations.h"

void probe_avx2(const struct probe_inputs *in, struct probe_outputs *out)
{
    probe_all(in, out);
}
