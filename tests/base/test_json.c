#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/support/test.h"

static void require_text(struct buffer *text, const char *expected)
{
    assert_string_equal(buffer_string(text), expected);
    buffer_free(text);
}

static void numbers_are_written_as_python_writes_them(void **state)
{
    (void)state;
    static const struct {
        double number;
        const char *text;
    } cases[] = {
        {0.7, "0.7"},    {1.0, "1.0"},        {-0.0, "-0.0"},
        {1e-7, "1e-07"}, {1e100, "1e+100"},   {0.1 + 0.2, "0.30000000000000004"},
        {NAN, "null"},   {-INFINITY, "null"},
    };

    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        json_append_double(&text, cases[i].number);
        require_text(&text, cases[i].text);
    }

    json_append_float(&text, 0.7F);
    require_text(&text, "0.7");
    json_append_float(&text, 1.0F / 3);
    require_text(&text, "0.33333334");
}

static void every_finite_double_reads_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        uint64_t bits = test_random(&seed);
        double number = 0;
        memcpy(&number, &bits, sizeof number);

        struct buffer text = {0};
        json_append_double(&text, number);
        assert_true(!isfinite(number) || strtod(text.data, NULL) == number);
        buffer_free(&text);
    }
}

static void strings_are_escaped_and_repaired(void **state)
{
    (void)state;
    static const char bytes[] = "a\"\\\n\t\0\x1b caf\xC3\xA9 \xE2\x82\n\xFF";

    struct buffer text = {0};
    json_append_string(&text, bytes, sizeof bytes - 1);
    require_text(&text,
                 "\"a\\\"\\\\\\n\\t\\u0000\\u001b caf\xC3\xA9 \xEF\xBF\xBD\\n\xEF\xBF\xBD\"");

    json_append_string(&text, NULL, 0);
    require_text(&text, "\"\"");
}

static void a_document_keeps_its_order_and_loses_its_spaces(void **state)
{
    (void)state;
    static const char document[] =
        "\xEF\xBB\xBF{\"z\": [1, 0.7, true, false, null],\r\n \"a\": {}, \"m\": [[]]}";

    struct error error;
    json_t *value = json_parse(document, strlen(document), 0, &error);
    test_require(value != NULL, &error);

    char *text = json_to_text(value);
    assert_string_equal(text, "{\"z\":[1,0.7,true,false,null],\"a\":{},\"m\":[[]]}");
    free(text);
    json_decref(value);
}

static void require_refusal(const char *path, const char *contents, const char *cause)
{
    struct error error;
    test_require(file_replace(path, contents, strlen(contents), &error), &error);

    assert_null(json_read_file(path, 32, 0, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, path);
    test_require_contains(error.message, cause);
}

static void a_bad_file_is_refused_with_its_path_and_cause(void **state)
{
    char *path = memory_format("%s/a.json", (char *)*state);
    require_refusal(path, "{\n\"a\": 1,\n}", "line 3");
    require_refusal(path, "", "invalid JSON");
    require_refusal(path, "[1]", "expected a JSON object");
    require_refusal(path, "{\"a\": \"a text that is longer than the limit\"}", "limit of 32 bytes");
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_as_python_writes_them),
        cmocka_unit_test(every_finite_double_reads_back),
        cmocka_unit_test(strings_are_escaped_and_repaired),
        cmocka_unit_test(a_document_keeps_its_order_and_loses_its_spaces),
        cmocka_unit_test_setup_teardown(a_bad_file_is_refused_with_its_path_and_cause,
                                        test_folder_setup, test_folder_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
