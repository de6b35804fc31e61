#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "job/prompts/prompts.h"
#include "job/row.h"
#include "tests/job/scratch.h"
#include "tests/support/test.h"

struct source {
    struct job_spec *spec;
    struct prompt_reader *reader;
    struct buffer warnings;
};

static void keep_warning(void *context, const char *message)
{
    buffer_append_format(context, "%s\n", strrchr(message, '/') + 1);
}

/* `keys` are the job's others, as JSON. */
static void open_with(struct source *source, void **state, const char *keys, const char *name,
                      const char *bytes, size_t size)
{
    *source = (struct source){.spec = scratch_spec(keys)};
    char *path = scratch_write(state, name, bytes, size);
    scratch_set_text(source->spec, "prompts", path);
    free(path);

    struct error error;
    struct prompt_listener listener = {.warn = keep_warning, .context = &source->warnings};
    source->reader = prompt_reader_open(source->spec, &listener, &error);
    test_require(source->reader != NULL, &error);
}

static void open_bytes(struct source *source, void **state, const char *name, const char *bytes,
                       size_t size)
{
    open_with(source, state, "{}", name, bytes, size);
}

static void open_text(struct source *source, void **state, const char *name, const char *text)
{
    open_bytes(source, state, name, text, strlen(text));
}

static const Sheaf__Row *next_row(struct source *source)
{
    struct error error;
    const Sheaf__Row *row = NULL;
    test_require(prompt_reader_next(source->reader, &row, &error), &error);
    return row;
}

static void close_source(struct source *source)
{
    prompt_reader_close(source->reader);
    job_spec_free(source->spec);
    buffer_free(&source->warnings);
}

static void expect_row(const Sheaf__Row *row, const char *id, uint64_t line, const char *prompt)
{
    assert_non_null(row);
    assert_null(row->error);
    assert_string_equal(row->id, id);
    assert_int_equal(row->line, line);
    assert_int_equal(row->prompt.len, strlen(prompt));
    assert_memory_equal(row->prompt.data, prompt, strlen(prompt));
}

static struct hash hash_rows(void **state, const char *name, const char *text)
{
    struct source source;
    open_text(&source, state, name, text);
    struct hash all = {0};
    for (const Sheaf__Row *row = next_row(&source); row; row = next_row(&source)) {
        struct hash one = row_hash(row);
        all = hash_chain(all, &one, sizeof one);
    }
    close_source(&source);
    return all;
}

static void jsonl_fields_have_their_meanings(void **state)
{
    struct source source;
    open_text(&source, state, "a.jsonl",
              "{\"id\": \"a\", \"prompt\": \"x\\ny\", \"topic\": [\"t\", null]}\n\n"
              "{\"prompt\": \"\", \"id\": null, \"settings\": {\"seed\": 0, \"n\": null}}\n"
              "{\"id\": 12345678901234567890123, \"prompt_token_ids\": [0, 50256]}\n"
              "{\"prompt\": \"a\\u0000b\"}");

    const Sheaf__Row *row = next_row(&source);
    expect_row(row, "a", 1, "x\ny");
    assert_string_equal(row->meta_json, "{\"topic\":[\"t\",null]}");
    assert_null(row->settings_json);

    row = next_row(&source);
    expect_row(row, "1", 3, "");
    assert_true(row->has_prompt);
    assert_null(row->meta_json);
    assert_true(row_overrides(row, "seed"));
    assert_false(row_overrides(row, "n"));

    row = next_row(&source);
    assert_string_equal(row->id, "12345678901234567890123");
    assert_false(row->has_prompt);
    assert_int_equal(row->n_prompt_token_ids, 2);
    assert_int_equal(row->prompt_token_ids[1], 50256);

    row = next_row(&source);
    assert_int_equal(row->index, 3);
    assert_int_equal(row->prompt.len, 3);
    assert_null(next_row(&source));
    close_source(&source);
}

static void numbers_in_meta_come_back_unchanged(void **state)
{
    struct source source;
    open_text(&source, state, "a.jsonl",
              "{\"a\": 0.10, \"prompt\": \"7 \\\" 8 \\\\\", \"settings\": {\"top_p\": 0.5}, "
              "\"9\": [-0, 1E400, {\"3\": \"4\", \"x\": 3.14159265358979323846}], \"id\": 6, "
              "\"big\": 340282366920938463463374607431768211456}");
    const Sheaf__Row *row = next_row(&source);
    expect_row(row, "6", 1, "7 \" 8 \\");
    assert_string_equal(row->settings_json, "{\"top_p\":0.5}");
    assert_string_equal(row->meta_json,
                        "{\"a\":0.10,\"9\":[-0,1E400,{\"3\":\"4\",\"x\":3.14159265358979323846}],"
                        "\"big\":340282366920938463463374607431768211456}");
    close_source(&source);
}

static void a_bad_row_fails_alone(void **state)
{
    static const char *const cases[][3] = {
        {"{\"prompt\": \"a\"", "bad_row", "invalid JSON at column 14"},
        {"{\"prompt\": \"a\", \"x\": 01}", "bad_row", "invalid JSON"},
        {"{\"prompt\": \"a\", \"x\": 1.}", "bad_row", "invalid JSON"},
        {"{\"prompt\": \"a\", \"prompt\": \"b\"}", "bad_row", "duplicate"},
        {"[\"a\"]", "bad_row", "one JSON object"},
        {"{\"prompt\": \"\xE6\xAD\"}", "bad_row", "byte 13 (0xE6) is not valid in UTF-8"},
        {"{\"text\": \"a\"}", "bad_row", "no \"prompt\""},
        {"{\"prompt\": 5}", "bad_row", "prompt: expected a string"},
        {"{\"prompt\": \"a\", \"prompt_token_ids\": [1]}", "bad_row", "both"},
        {"{\"prompt_token_ids\": [1, 4294967297]}", "bad_token", "element 1"},
        {"{\"prompt_token_ids\": [-1]}", "bad_token", "element 0"},
        {"{\"prompt_token_ids\": []}", "bad_row", "one or more"},
        {"{\"prompt\": \"a\", \"id\": [1]}", "bad_row", "id: expected"},
        {"{\"prompt\": \"a\", \"settings\": {\"top_p\": 2}}", "bad_setting", "top_p"},
        {"{\"prompt\": \"a\", \"settings\": {\"topp\": 1}}", "bad_setting", "mean \"top_p\""},
        {"{\"prompt\": \"a\", \"settings\": {\"seed\": 1e400}}", "bad_row", "too large"},
        {"{\"prompt\": \"a\", \"continuation\": 5}", "bad_row", "continuation: expected"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct source source;
        char *text = memory_format("\n%s\n{\"prompt\": \"good\"}\n", cases[i][0]);
        open_text(&source, state, "a.jsonl", text);

        const Sheaf__Row *row = next_row(&source);
        assert_non_null(row->error);
        assert_string_equal(row->id, "0");
        assert_string_equal(row->error->code, cases[i][1]);
        test_require_contains(row->error->message, "line 2: ");
        test_require_contains(row->error->message, cases[i][2]);
        expect_row(next_row(&source), "1", 3, "good");

        close_source(&source);
        free(text);
    }
}

static void a_row_past_the_limit_fails_alone(void **state)
{
    struct buffer text = {0};
    memset(buffer_extend(&text, PROMPT_ROW_LIMIT_BYTES), 'a', PROMPT_ROW_LIMIT_BYTES);
    buffer_append_string(&text, "\n");
    memset(buffer_extend(&text, PROMPT_ROW_LIMIT_BYTES), 'a', PROMPT_ROW_LIMIT_BYTES);
    buffer_append_string(&text, "a\nshort\n");

    struct source source;
    open_bytes(&source, state, "a.txt", text.data, text.size);
    assert_int_equal(next_row(&source)->prompt.len, PROMPT_ROW_LIMIT_BYTES);
    test_require_contains(next_row(&source)->error->message, "line 2: the row is longer");
    expect_row(next_row(&source), "2", 3, "short");
    close_source(&source);
    buffer_free(&text);
}

static void the_hash_follows_contents_and_not_saving(void **state)
{
    struct hash text = hash_rows(state, "a.txt", "one \ntwo\n");
    assert_true(hash_equal(text, hash_rows(state, "a.TXT", "\xEF\xBB\xBFone \r\n\r\n \r\ntwo")));
    assert_true(hash_equal(text, hash_rows(state, "plain", "one \rtwo\r")));
    assert_true(hash_equal(text, hash_rows(state, "json",
                                           "{\"prompt\":\"one \"}\n"
                                           "{\"prompt\":\"two\",\"id\":1}")));
    assert_false(hash_equal(text, hash_rows(state, "a.txt", "one\ntwo\n")));

    static const char *const rows[] = {
        "{\"prompt\":\"a\",\"m\":\"\xC3\xA9\",\"settings\":{\"n\":2,\"top_p\":1}}",
        "{\"prompt\":\"b\",\"m\":\"\xC3\xA9\",\"settings\":{\"n\":2,\"top_p\":1}}",
        "{\"prompt\":\"a\",\"m\":\"e\",\"settings\":{\"n\":2,\"top_p\":1}}",
        "{\"prompt\":\"a\",\"m\":\"\xC3\xA9\",\"settings\":{\"n\":3,\"top_p\":1}}",
        "{\"prompt\":\"a\",\"m\":\"\xC3\xA9\",\"settings\":{\"n\":2,\"top_p\":1},\"id\":\"x\"}",
    };
    struct hash respelled = hash_rows(
        state, "a.jsonl",
        "\n { \"settings\": {\"top_p\": 1.0, \"n\": 2}, \"m\": \"\\u00e9\", \"prompt\": \"a\" } ");
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++) {
        assert_int_equal(hash_equal(respelled, hash_rows(state, "a.jsonl", rows[i])), i == 0);
    }
}

static void a_field_named_like_a_setting_draws_one_warning(void **state)
{
    struct source source;
    open_text(&source, state, "a.jsonl",
              "{\"prompt\":\"a\"}\n{\"prompt\":\"b\",\"seed\":1}\n{\"prompt\":\"c\",\"seed\":2}\n");
    next_row(&source);
    assert_string_equal(next_row(&source)->meta_json, "{\"seed\":1}");
    assert_null(next_row(&source)->settings_json);
    assert_string_equal(buffer_string(&source.warnings),
                        "a.jsonl:2: the field \"seed\" is kept as data; to apply it, write "
                        "\"settings\": {\"seed\": ...}\n");
    close_source(&source);
}

static void one_prompt_and_a_limit_end_the_rows(void **state)
{
    struct error error;
    struct source source = {.spec = scratch_spec("{\"prompt\": \"two\\nlines\"}")};
    source.reader = prompt_reader_open(source.spec, NULL, &error);
    expect_row(next_row(&source), "0", 1, "two\nlines");
    assert_null(next_row(&source));
    close_source(&source);

    source = (struct source){.spec = scratch_spec("{\"limit\": 2}")};
    char *path = scratch_write(state, "a.txt", "a\n\nb\nc\n", 7);
    scratch_set_text(source.spec, "prompts", path);
    source.reader = prompt_reader_open(source.spec, NULL, &error);
    expect_row(next_row(&source), "0", 1, "a");
    expect_row(next_row(&source), "1", 3, "b");
    assert_null(next_row(&source));
    close_source(&source);
    free(path);
}

static void expect_unusable(const char *path, const char *message)
{
    struct error error;
    const Sheaf__Row *row = NULL;
    struct source source = {.spec = job_spec_create()};
    scratch_set_text(source.spec, "prompts", path);
    source.reader = prompt_reader_open(source.spec, NULL, &error);
    assert_false(source.reader && prompt_reader_next(source.reader, &row, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, message);
    close_source(&source);
}

static void an_unusable_file_is_refused_whole(void **state)
{
    static const char *const cases[][3] = {
        {"a.txt", "\n \n", "a.txt holds no rows"},
        {"a.txt", "\xFF\xFEx", "a.txt: the file is UTF-16"},
        {"a.doc", "x", "must end in .jsonl, .json, .parquet, .csv, .tsv or .txt"},
        {"a.xlsx", "PK", "a.xlsx is a spreadsheet's workbook; save the sheet as"},
        {"a.csv", "PK\3\4", "a.csv: this is a zip archive or a spreadsheet's workbook"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *path = scratch_write(state, cases[i][0], cases[i][1], strlen(cases[i][1]));
        expect_unusable(path, cases[i][2]);
        free(path);
    }
    expect_unusable("missing.txt", "missing.txt: No such file");
    expect_unusable(*state, "has files of several formats");
}

static size_t count_good_rows(struct source *source)
{
    size_t count = 0;
    for (const Sheaf__Row *row = next_row(source); row; row = next_row(source)) {
        assert_null(row->error);
        count++;
    }
    return count;
}

static void a_table_or_json_is_not_taken_for_text(void **state)
{
    static const char *const cases[][3] = {
        {"a.txt", "id\tprompt\r\n1\tHello there\r\n2\tGood day\r\n", "--prompts-format tsv"},
        {"a", "1\tHello there\n2\tGood day\n", "--prompts-format tsv"},
        {"a", "Review text,Stars\n\"Fine,really\",5\n", "--prompts-format csv"},
        {"a.txt", "My prompts\n\n\"ID\";\"Prompt\"\n", "line 3: this looks like a table"},
        {"a.txt", "id, prompt\n1, Hello\n", "--prompts-format csv"},
        {"a.txt", "prompt\nHello\n", "--prompts-format csv"},
        {"a.txt", "{\"id\":\"a\",\"prompt\":\"Hello\"}\n", "--prompts-format jsonl"},
        {"a", "# My prompts\n{\"prompt\":\"Hello\"}\n", "--prompts-format jsonl"},
        {"a.txt", "[{\"prompt\":\"Hello\"}]\n", "opens a JSON array"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct source source;
        struct error error;
        const Sheaf__Row *row = NULL;
        open_text(&source, state, cases[i][0], cases[i][1]);
        while (prompt_reader_next(source.reader, &row, &error)) {
            assert_non_null(row);
        }
        test_require_contains(error.message, cases[i][2]);
        close_source(&source);

        open_with(&source, state, "{\"prompts_format\": \"txt\"}", cases[i][0], cases[i][1],
                  strlen(cases[i][1]));
        assert_true(count_good_rows(&source) > 0);
        close_source(&source);
    }
}

static void prose_with_commas_or_braces_is_text(void **state)
{
    static const char *const texts[] = {
        "Hello, world\nGood day, all\n",
        "Be kind, prompt, and brief\nYes; no\n",
        "It costs 1,000\nIt costs 2,000\n",
        "1,2,3,\n2,4,6,\n",
        "{name} is a\n{\"a\": 1}\n",
        "\tIndented\n\tlines\n",
        "red,green\nand blue\n",
    };
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(texts); i++) {
        struct source source;
        open_text(&source, state, i % 2 ? "a.txt" : "a", texts[i / 2]);
        assert_int_equal(count_good_rows(&source), 2);
        assert_int_equal(source.warnings.size, 0);
        close_source(&source);
    }
}

static void stray_quotes_join_no_rows(void **state)
{
    static const char raw[] =
        "id\tprompt\n1\t\"Best film ever\n2\tIt was fine\n3\tA screen of 27\"\n4\tLast row\n";
    static const char *const cases[][2] = {
        {"a.tsv", raw},
        {"a.csv", "id,prompt\n1,\"Best, ever\n2,It was fine\n3,Well, 27\"\n4,Last row\n"},
        {"a.csv", "prompt;label\n\"Best;good\nIt was fine;fair\n27\";bad\nLast row;bad\n"},
    };
    struct source source;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        open_text(&source, state, cases[i][0], cases[i][1]);
        const Sheaf__Row *row = next_row(&source);
        assert_non_null(row->error);
        test_require_contains(row->error->message,
                              "line 2: a quote opens here and closes on line 4");
        expect_row(next_row(&source), i < 2 ? "2" : "1", 3, "It was fine");
        assert_int_equal(next_row(&source)->line, 4);
        assert_int_equal(count_good_rows(&source), 1);
        close_source(&source);
    }

    open_with(&source, state, "{\"prompts_format\": \"raw-tsv\"}", "a.tsv", raw, strlen(raw));
    expect_row(next_row(&source), "1", 2, "\"Best film ever");
    expect_row(next_row(&source), "2", 3, "It was fine");
    expect_row(next_row(&source), "3", 4, "A screen of 27\"");
    expect_row(next_row(&source), "4", 5, "Last row");
    close_source(&source);

    /* A true cell on two lines does not hide stray quotes further down. */
    open_text(&source, state, "a.csv", "id,prompt\n1,\"a\nb\"\n2,\"Best\n3,27\"\n");
    expect_row(next_row(&source), "1", 2, "a\nb");
    assert_non_null(next_row(&source)->error);
    expect_row(next_row(&source), "3", 5, "27\"");
    close_source(&source);

    open_text(&source, state, "a.csv", "prompt\n\"Best\n27\"\n");
    expect_row(next_row(&source), "0", 2, "Best\n27");
    test_require_contains(buffer_string(&source.warnings), "a.csv:2: a quote opens here");
    close_source(&source);
}

/* Only in version 1 is the field read beside a template. */
static void a_template_replaces_the_bounds_that_a_row_gives(void **state)
{
    static const char row_text[] = "{\"text\": \"abc\", \"prompt_data_bounds\": [0, 1]}";
    struct source source;
    open_with(&source, state, "{\"template\": \"<{text}>\"}", "a.jsonl", row_text,
              strlen(row_text));
    source.spec->is_version_1 = true;

    const Sheaf__Row *row = next_row(&source);
    expect_row(row, "0", 1, "<abc>");
    assert_int_equal(row->n_field_bounds, 2);
    assert_int_equal(row->field_bounds[0], 1);
    assert_int_equal(row->field_bounds[1], 4);
    close_source(&source);
}

static void a_format_beside_one_prompt_is_refused(void **state)
{
    (void)state;
    static const char *const jobs[] = {
        "{\"prompt\": \"a\", \"prompts_format\": \"bogus\"}",
        "{\"prompt\": \"a\", \"prompts_format\": \"csv\"}",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(jobs); i++) {
        struct error error;
        struct job_spec *spec = scratch_spec(jobs[i]);
        assert_null(prompt_reader_open(spec, NULL, &error));
        test_require_contains(error.message, "prompts_format is for a file");
        job_spec_free(spec);
    }
}

static void a_first_row_without_a_prompt_draws_advice(void **state)
{
    static const char *const cases[][2] = {
        {"{\"text\": \"a\"}\n{\"text\": \"b\"}",
         "a.jsonl:1: the row has no \"prompt\"; to use other fields, give --prompt-field or "
         "--template\n"},
        {"{\"prompt\": \"a\"}\n{\"text\": \"b\"}", ""},
        {"{\"prompt\": 1, \"text\": \"a\"}\n{}", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct source source;
        open_text(&source, state, "a.jsonl", cases[i][0]);
        next_row(&source);
        assert_non_null(next_row(&source)->error);
        assert_string_equal(buffer_string(&source.warnings), cases[i][1]);
        close_source(&source);
    }
}

static void an_id_field_that_a_text_file_lacks_is_refused(void **state)
{
    struct source source = {.spec = job_spec_create()};
    char *path = scratch_write(state, "a.txt", "Hello", strlen("Hello"));
    scratch_set_text(source.spec, "prompts", path);
    scratch_set_text(source.spec, "id_field", "key");

    struct error error;
    source.reader = prompt_reader_open(source.spec, NULL, &error);
    test_require(source.reader != NULL, &error);
    const Sheaf__Row *row = next_row(&source);
    assert_false(prompt_reader_next(source.reader, &row, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, "no row has the field \"key\"");

    close_source(&source);
    free(path);
}

/* Whatever is done to one line, the reader survives, and a row that it accepts has valid meta. */
static void damaged_lines_never_spoil_their_neighbours(void **state)
{
    static const char alphabet[] = "\"\\{}[],:-+.eE019 \xC3";
    enum {
        LINES = 3000
    };

    uint64_t random = 7;
    struct buffer text = {0};
    for (size_t i = 0; i < LINES; i++) {
        char line[] = "{\"a\":[-1.5e+3,0,\"2\\\"\"],\"prompt\":\"p\",\"b\":{\"7\":10},\"id\":33}";
        for (size_t edits = 0; edits <= i % 3; edits++) {
            size_t at = test_random(&random) % (sizeof line - 1);
            line[at] = alphabet[test_random(&random) % (sizeof alphabet - 1)];
        }
        buffer_append_format(&text, "%s\n{\"prompt\":\"good\",\"id\":\"g\"}\n", line);
    }

    struct source source;
    open_bytes(&source, state, "a.jsonl", text.data, text.size);
    for (size_t i = 0; i < LINES; i++) {
        const Sheaf__Row *row = next_row(&source);
        if (row->meta_json) {
            json_error_t failure;
            json_t *meta = json_loads(row->meta_json, 0, &failure);
            assert_true(meta || json_error_code(&failure) == json_error_numeric_overflow);
            json_decref(meta);
        }
        expect_row(next_row(&source), "g", 2 * i + 2, "good");
    }
    close_source(&source);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jsonl_fields_have_their_meanings),
        cmocka_unit_test(numbers_in_meta_come_back_unchanged),
        cmocka_unit_test(a_bad_row_fails_alone),
        cmocka_unit_test(a_row_past_the_limit_fails_alone),
        cmocka_unit_test(the_hash_follows_contents_and_not_saving),
        cmocka_unit_test(a_field_named_like_a_setting_draws_one_warning),
        cmocka_unit_test(one_prompt_and_a_limit_end_the_rows),
        cmocka_unit_test(an_unusable_file_is_refused_whole),
        cmocka_unit_test(a_table_or_json_is_not_taken_for_text),
        cmocka_unit_test(prose_with_commas_or_braces_is_text),
        cmocka_unit_test(stray_quotes_join_no_rows),
        cmocka_unit_test(a_template_replaces_the_bounds_that_a_row_gives),
        cmocka_unit_test(a_format_beside_one_prompt_is_refused),
        cmocka_unit_test(a_first_row_without_a_prompt_draws_advice),
        cmocka_unit_test(an_id_field_that_a_text_file_lacks_is_refused),
        cmocka_unit_test(damaged_lines_never_spoil_their_neighbours),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
