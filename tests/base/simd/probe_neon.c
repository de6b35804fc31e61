#include "base/simd/neon.h"

#include "tests/base/simd/operations.h"

void probe_neon(const struct probe_inputs *in, struct probe_outputs *out)
{
    probe_all(in, out);
}
