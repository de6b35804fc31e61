#include "base/sha256.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/support/test.h"

/* Of so many times "a", by Python's hashlib. */
static const struct {
    size_t size;
    const char *digits;
} cases[] = {
    {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
    {55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318"},
    {56, "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a"},
    {64, "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb"},
    {130, "1e3c4f4750c8c29bbfa9ced317788176b156d342e57f7777f62fd7221a44312f"},
};

static void digests_agree_around_the_ends_of_blocks(void **state)
{
    (void)state;
    char text[130];
    memset(text, 'a', sizeof text);

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct sha256 digest = sha256_of(text, cases[i].size);
        char digits[2 * sizeof digest.bytes + 1];
        for (size_t byte = 0; byte < sizeof digest.bytes; byte++) {
            snprintf(digits + 2 * byte, sizeof "00", "%02x", digest.bytes[byte]);
        }
        assert_string_equal(digits, cases[i].digits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(digests_agree_around_the_ends_of_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
