#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "results/export/registry.h"
#include "results/export/result_json.h"
#include "tests/store/stored_job.h"

static const struct test_job one_row = {.points = {"{}"}, .rows = {{.prompt = "a"}}};

static void store_result(const char *folder, const struct test_job *job, Sheaf__Result *result)
{
    struct error error;
    struct store *store = stored_job_open(folder, job);
    assert_int_equal(store_add(store, 0, &result, 1, &error), STORE_ADDED);
    test_require(store_commit(store, &error), &error);
    store_close(store);
}

/* For the caller to free. */
static char *export_as(const char *folder, const char *format)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    struct error error;
    test_require(export_folder(folder, export_registry_find(format, &error), out, &error), &error);
    fclose(out);
    return text;
}

static void jsonl_has_every_field(void **state)
{
    const struct test_job job = {
        .points = {"{\"logprobs\":1}"},
        .rows = {{.prompt = "a\n", .id = "x", .meta_json = "{\"k\":[1]}"}},
    };
    Sheaf__Alternatives top = SHEAF__ALTERNATIVES__INIT;
    top.n_ids = top.n_texts = top.n_logprobs = 1;
    top.ids = &(int32_t){7};
    top.texts = &(ProtobufCBinaryData){1, (uint8_t *)"\xE6"};
    top.logprobs = &(float){-0.1F};

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_text = result.has_finish_reason = result.has_logprob = true;
    result.text = (ProtobufCBinaryData){4, (uint8_t *)"\x1b\0\xE6\xAD"};
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    result.logprob = -0.7;
    result.n_token_ids = result.n_token_logprobs = result.n_top_logprobs = 1;
    result.token_ids = &(int32_t){9};
    result.token_logprobs = &(float){-0.7F};
    result.top_logprobs = &(Sheaf__Alternatives *){&top};

    store_result(*state, &job, &result);
    char *text = export_as(*state, "jsonl");
    assert_string_equal(
        text, "{\"id\":\"x\",\"index\":0,\"point\":\"first\",\"sample\":0,\"prompt\":\"a\\n\","
              "\"meta\":{\"k\":[1]},\"settings\":{\"logprobs\":1},"
              "\"text\":\"\\u001b\\u0000\xEF\xBF\xBD\",\"token_ids\":[9],"
              "\"finish_reason\":\"stop\",\"logprob\":-0.7,\"token_logprobs\":[-0.7],"
              "\"top_logprobs\":[[{\"id\":7,\"text\":\"\xEF\xBF\xBD\",\"logprob\":-0.1}]],"
              "\"prompt_tokens\":0,\"completion_tokens\":0,\"truncated_tokens\":0,"
              "\"error\":null}\n");
    free(text);

    text = export_as(*state, "text");
    assert_string_equal(text, "\\x1b\\x00\xEF\xBF\xBD\n");
    free(text);
}

static void csv_keeps_options_that_differ_after_a_nul(void **state)
{
    Sheaf__ChoiceProb first = SHEAF__CHOICE_PROB__INIT;
    first.has_text = first.has_probability = true;
    first.text = (ProtobufCBinaryData){3, (uint8_t *)"a\0b"};
    first.probability = 0.25;
    Sheaf__ChoiceProb second = first;
    second.text.data = (uint8_t *)"a\0c";
    second.probability = 0.75;

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_finish_reason = true;
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    result.n_choice_probs = 2;
    result.choice_probs = (Sheaf__ChoiceProb *[]){&first, &second};

    store_result(*state, &one_row, &result);
    char *text = export_as(*state, "csv");
    test_require_contains(text, "\"{\"\"a\\u0000b\"\":0.25,\"\"a\\u0000c\"\":0.75}\"");
    free(text);
}

static void parsed_is_the_text_as_json_or_else_null(void **state)
{
    static const char *const cases[][2] = {
        {"{\n \"a b\": [1.10, 1e999, 123456789012345678901234567890] }",
         "{\"a b\":[1.10,1e999,123456789012345678901234567890]}"},
        {"\"yes\"", "\"yes\""},
        {"{\"a\":", "null"},
        {"1 2", "null"},
        {"1e", "null"},
        {"\"\xE6\"", "null"},
        {"", "null"},
    };
    (void)state;

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Sheaf__Result result = SHEAF__RESULT__INIT;
        result.settings_json = "{\"json_schema\":{}}";
        result.text = (ProtobufCBinaryData){strlen(cases[i][0]), (uint8_t *)cases[i][0]};

        struct buffer json = {0};
        result_json_append(&json, &result);
        struct json_span parsed = field_list_find(json.data, "parsed");
        assert_int_equal(parsed.size, strlen(cases[i][1]));
        assert_memory_equal(parsed.text, cases[i][1], parsed.size);
        buffer_free(&json);
    }
}

static void text_gives_each_of_several_results_a_heading(void **state)
{
    const struct test_job job = {
        .points = {"{\"n\":2}"},
        .rows = {{.prompt = "a", .id = "x"}, {.prompt = "BAD"}},
    };
    struct store *store = stored_job_open(*state, &job);
    stored_job_complete(store);
    store_close(store);

    char *text = export_as(*state, "text");
    assert_string_equal(text, "[x, sample 0] a\na/0/0\n\n"
                              "[x, sample 1] a\na/0/1\n\n"
                              "[1, sample 0] BAD\nerror: unreadable\n\n"
                              "[1, sample 1] BAD\nerror: unreadable\n\n");
    free(text);
}

static void a_missing_result_fails_the_export(void **state)
{
    struct store *store = stored_job_open(*state, &one_row);
    stored_job_complete(store);
    store_close(store);
    stored_job_run_sql(*state, "DELETE FROM results");

    struct error error;
    FILE *out = tmpfile();
    assert_false(export_folder(*state, export_registry_find("csv", &error), out, &error));
    assert_int_equal(error.code, ERROR_DAMAGED);
    fclose(out);
}

static void a_useless_option_names_the_formats_that_take_it(void **state)
{
    (void)state;
    struct error error;
    const struct export_format *text = export_registry_find("text", &error);

    assert_false(
        export_registry_check(text, (struct export_options){.given = EXPORT_PROVENANCE}, &error));
    test_require_contains(error.message, "use jsonl, csv, parquet or pb");

    struct export_options unguarded = {.given = EXPORT_NO_GUARD};
    assert_false(export_registry_check(text, unguarded, &error));
    test_require_contains(error.message, "does not take --no-spreadsheet-guard; use csv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(jsonl_has_every_field),
        FOLDER_TEST(csv_keeps_options_that_differ_after_a_nul),
        cmocka_unit_test(parsed_is_the_text_as_json_or_else_null),
        FOLDER_TEST(text_gives_each_of_several_results_a_heading),
        FOLDER_TEST(a_missing_result_fails_the_export),
        cmocka_unit_test(a_useless_option_names_the_formats_that_take_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
