#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

void test_require(bool ok, const struct error *error)
{
    if (!ok) {
        fail_msg("%s", error->message);
    }
}

void test_require_contains(const char *text, const char *part)
{
    if (strstr(text, part) == NULL) {
        fail_msg("\"%s\" does not contain \"%s\"", text, part);
    }
}

int test_folder_setup(void **state)
{
    char *path = memory_copy_string("/tmp/sheaf-test-XXXXXX");
    *state = path;
    return mkdtemp(path) == NULL ? -1 : 0;
}

int test_folder_teardown(void **state)
{
    struct error error;
    bool removed = file_remove_tree(*state, &error);
    free(*state);
    return removed ? 0 : -1;
}

uint64_t test_random(uint64_t *state)
{
    *state += 0x9E3779B97F4A7C15;
    uint64_t mixed = (*state ^ (*state >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
}

float test_random_float(uint64_t *state)
{
    return (float)(test_random(state) >> 40) * 0x1p-23F - 1.0F;
}
