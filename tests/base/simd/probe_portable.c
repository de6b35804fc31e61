#include "base/simd/portable.h"

#include "tests/base/simd/operations.h"

void probe_portable(const struct probe_inputs *in, struct probe_outputs *out)
{
    probe_all(in, out);
}
