/* The input is a regular expression. */
#include "grammar/regex.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/walk.h"

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    return walk_and_free(regex_compile(bytes, size, error));
}
