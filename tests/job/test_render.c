#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/models/vocabulary.h"
#include "job/render/render.h"
#include "tests/job/scratch.h"
#include "tests/support/test.h"

/* Each of the letters a to h is the token of its position, and so is ^, which can start a prompt.
 * The model's context is 6 tokens, and its vocabulary lacks the tokenizer's z. */
static const char tokenizer_json[] =
    "{\"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {\"a\": 0, \"b\": 1, \"c\": 2, "
    "\"d\": 3, \"e\": 4, \"f\": 5, \"g\": 6, \"h\": 7, \"^\": 8, \"z\": 9}}, "
    "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false}, "
    "\"decoder\": {\"type\": \"ByteLevel\"}, \"added_tokens\": [], \"post_processor\": %s}";
static const char start_frame[] =
    "{\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": {\"id\": \"^\"}}, "
    "{\"Sequence\": {\"id\": \"A\"}}], \"special_tokens\": {\"^\": {\"ids\": [8]}}}";
static const char letters[] = "abcdefgh^z";

static struct tokenizer *load_tokenizer(void **state, const char *frame)
{
    struct error error;
    char *json = memory_format(tokenizer_json, frame);
    char *path = scratch_write(state, "tokenizer.json", json, strlen(json));
    struct tokenizer *tokenizer = tokenizer_load(path, NULL, &error);
    test_require(tokenizer != NULL, &error);
    free(path);
    free(json);
    return tokenizer;
}

/* `expected` is the letters and the count of those cut, or the start of an error. */
static void expect_rendering(struct tokenizer *tokenizer, Sheaf__Row *row, const char *json,
                             const char *expected)
{
    struct job_model model = {.shape = {.vocabulary_sizes = {9}, .context_length = 6}};
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    struct job_models models = {
        .seal = &seal, .models = &model, .count = 1, .tokenizer = tokenizer};

    struct error error;
    struct settings settings;
    settings_init(&settings);
    struct job_spec *spec = scratch_spec(json);
    test_require(settings_apply(&settings, spec->settings, &error), &error);

    struct buffer found = {0};
    struct rendered_prompt rendered = {0};
    row->line = 4;
    if (render_row(&models, row, &settings, &rendered, &error)) {
        for (size_t i = 0; i < rendered.tokens.count; i++) {
            buffer_append_byte(&found, letters[rendered.tokens.ids[i]]);
        }
        buffer_append_format(&found, " %zu", rendered.truncated_tokens);
        assert_string_equal(found.data, expected);
    } else {
        buffer_append_format(&found, "%s, %s", error_code_name(error.code), error.message);
        test_require_contains(found.data, expected);
    }

    buffer_free(&found);
    token_list_free(&rendered.tokens);
    job_spec_free(spec);
    settings_free(&settings);
}

static const char cut_left[] = "{\"truncate_prompt\": \"left\", \"max_tokens\": 2}";
static const char cut_right[] = "{\"truncate_prompt\": \"right\", \"max_tokens\": 2}";

static void text_is_cut_inside_its_frame(void **state)
{
    static const char *const cases[][4] = {
        {"null", "abcde", "{}", "abcde 0"},
        {"null", "abcdef", "{}", "prompt_too_long, line 4: the prompt has 6 tokens"},
        {"null", "abcdefgh", cut_left, "efgh 4"},
        {"null", "abcdefgh", cut_right, "abcd 4"},
        {"null", "abcd", cut_left, "abcd 0"},
        {"null", "", "{}", "bad_row, line 4: the prompt is empty"},
        {"null", "az", "{}", "bad_token, line 4: the prompt's token id 9"},
        {"null", "a", "{\"stop_token_ids\": [9]}", "line 4: stop_token_ids"},
        {start_frame, "", "{}", "^ 0"},
        {start_frame, "abcde", "{}", "prompt_too_long, line 4"},
        {start_frame, "abcdefgh", cut_left, "^fgh 5"},
        {start_frame, "abcdefgh", cut_right, "^abc 5"},
        {start_frame, "a", "{\"truncate_prompt\": \"left\", \"max_tokens\": 5}", "bad_setting"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Sheaf__Row row = SHEAF__ROW__INIT;
        row.has_prompt = true;
        row.prompt = (ProtobufCBinaryData){strlen(cases[i][1]), (uint8_t *)cases[i][1]};

        struct tokenizer *tokenizer = load_tokenizer(state, cases[i][0]);
        expect_rendering(tokenizer, &row, cases[i][2], cases[i][3]);
        tokenizer_free(tokenizer);
    }
}

static void token_ids_get_no_frame(void **state)
{
    struct tokenizer *tokenizer = load_tokenizer(state, start_frame);
    token_id ids[] = {4, 3, 2, 1, 0};
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.prompt_token_ids = ids;
    row.n_prompt_token_ids = ARRAY_LENGTH(ids);

    expect_rendering(tokenizer, &row, "{}", "edcba 0");
    expect_rendering(tokenizer, &row, cut_left, "dcba 1");
    ids[2] = -1;
    expect_rendering(tokenizer, &row, "{}", "bad_token, line 4");
    tokenizer_free(tokenizer);
}

static void decoding_sees_the_tokenizer_without_its_frame(void **state)
{
    struct tokenizer *tokenizer = load_tokenizer(state, start_frame);
    token_id eos[] = {50256, 7};
    struct token_list eos_ids = {.ids = eos, .count = ARRAY_LENGTH(eos)};
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    struct vocabulary *vocabulary = job_vocabulary_create(tokenizer, &seal, &eos_ids, 9);
    assert_int_equal(vocabulary->eos_ids.count, 1);
    assert_int_equal(vocabulary->eos_ids.ids[0], 7);

    size_t size = 0;
    assert_memory_equal(vocabulary->token_bytes(vocabulary, 2, &size), "c", 1);
    assert_int_equal(size, 1);

    struct error error;
    struct token_list tokens = {0};
    test_require(vocabulary->encode(vocabulary, "d", 1, &tokens, &error), &error);
    assert_int_equal(tokens.count, 1);
    assert_int_equal(tokens.ids[0], 3);

    token_list_free(&tokens);
    job_vocabulary_free(vocabulary);
    tokenizer_free(tokenizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cut_inside_its_frame),
        cmocka_unit_test(token_ids_get_no_frame),
        cmocka_unit_test(decoding_sees_the_tokenizer_without_its_frame),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
