/* The input is a grammar in GBNF. */
#include "grammar/gbnf.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/walk.h"

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    return walk_and_free(gbnf_compile(bytes, size, error));
}
