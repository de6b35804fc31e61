#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/config/file.h"
#include "job/spec_check.h"
#include "tests/job/scratch.h"
#include "tests/support/test.h"

static bool try_read(void **state, const char *text, size_t size, struct job_spec *spec,
                     struct error *error)
{
    char *path = scratch_write(state, "job.cfg", text, size);
    bool ok = job_file_read(path, NULL, spec, error);
    free(path);
    return ok;
}

static struct job_spec *read_job(void **state, const char *text)
{
    struct error error;
    struct job_spec *spec = job_spec_create();
    test_require(try_read(state, text, strlen(text), spec, &error), &error);
    return spec;
}

static void expect_settings(void **state, const char *text, const char *expected)
{
    struct job_spec *spec = read_job(state, text);
    char *found = json_to_text(spec->settings);
    assert_string_equal(found, expected);
    free(found);
    job_spec_free(spec);
}

static void expect_refusal(void **state, const char *text, size_t size, const char *message)
{
    struct error error;
    struct job_spec *spec = job_spec_create();
    assert_false(try_read(state, text, size, spec, &error));
    test_require_contains(error.message, message);
    job_spec_free(spec);
}

static void expect_in_folder(void **state, const char *found, const char *name)
{
    char *expected = memory_format("%s/%s", (const char *)*state, name);
    assert_string_equal(found, expected);
    free(expected);
}

static void paths_are_relative_to_the_file(void **state)
{
    struct job_spec *spec =
        read_job(state, "model = \"org/name\"; prompts = \"p.txt\"; out = \"/runs/a\"; limit = 3;");
    assert_string_equal(spec->model, "org/name");
    expect_in_folder(state, spec->prompts, "p.txt");
    assert_string_equal(spec->out, "/runs/a");
    assert_int_equal(spec->limit, 3);
    assert_string_equal(spec->backend, "native");
    job_spec_free(spec);

    struct error error;
    char *folder = memory_format("%s/org/name", (const char *)*state);
    test_require(file_make_folders(folder, &error), &error);
    spec = read_job(state, "model = \"org/name\"; prompts = \"-\";");
    assert_string_equal(spec->model, folder);
    assert_string_equal(spec->prompts, "-");
    job_spec_free(spec);
    free(folder);
}

static void a_seed_of_any_size_is_kept(void **state)
{
    expect_settings(state, "seed = 5000000000;", "{\"seed\":5000000000}");
    expect_settings(state, "seed = 5000000000L;", "{\"seed\":5000000000}");
    expect_settings(state, "seed = 0xFFFFFFFF;", "{\"seed\":4294967295}");

    uint64_t random = 1;
    for (int bits = 1; bits < 64; bits++) {
        uint64_t seed = test_random(&random) >> (64 - bits);
        char *text = memory_format("seed=%" PRIu64, seed);
        struct job_spec *spec = read_job(state, text);
        assert_int_equal(json_integer_value(json_object_get(spec->settings, "seed")), seed);
        job_spec_free(spec);
        free(text);
    }
}

static void values_are_read_as_people_type_them(void **state)
{
    expect_settings(state, "regex = \"@[a-z]+\"", "{\"regex\":\"@[a-z]+\"}");
    expect_settings(state, "temperature = 1", "{\"temperature\":1}");
    expect_settings(state, "top_p: .5, ignore_eos: TRUE", "{\"top_p\":0.5,\"ignore_eos\":true}");
    expect_settings(state, "stop_token_ids = [1, 2, /* 3 */\n];", "{\"stop_token_ids\":[1,2]}");
    expect_settings(state, "stop = (\"[5,]\", \"\\\"# 7\\n\",);",
                    "{\"stop\":[\"[5,]\",\"\\\"# 7\\n\"]}");
}

static void escapes_mean_their_characters(void **state)
{
    expect_settings(state, "stop = [\"\\u00e9\", \"\\uD83D\\ude00a\", \"\\u0022\\x41\\\\u\"];",
                    "{\"stop\":[\"\u00e9\",\"\U0001F600a\",\"\\\"A\\\\u\"]}");
    expect_settings(state, "regex = \"\\d\\.\" \"\\u002e\\\\w\";",
                    "{\"regex\":\"\\\\d\\\\.\\\\u002e\\\\w\"}");
}

static void texts_are_joined_outside_lists(void **state)
{
    expect_settings(state, "stop = \"a\" # one\n \"b\";", "{\"stop\":\"ab\"}");
    job_spec_free(read_job(state, "sweep = {points = ({regex = \"\\d\" \"b\"}, {stop = \"c\"})};"));
}

static void how_the_file_was_saved_does_not_matter(void **state)
{
    const char *expected = "{\"n\":2,\"stop\":\"a\\nb\"}";
    expect_settings(state, "n = 2;\nstop = \"a\nb\";\n", expected);
    expect_settings(state, "\xEF\xBB\xBFn = 2;\r\n\r\nstop = \"a\r\nb\";\r\n", expected);
    expect_settings(state, "n = 2; # it's \"two\rstop = \"a\rb\"; // no final newline", expected);
}

static void mistakes_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"\n\ntemprature = 1;",
         "job.cfg:3: unknown setting \"temprature\"; did you mean \"temperature\"?"},
        {"modle = \"a\";", "did you mean \"model\"?"},
        {"/* a\nb */ max-tokens = 1;", "job.cfg:2: unknown setting \"max-tokens\"; did you mean"},
        {"\nmax_tokens = 1.9;", "job.cfg:2: max_tokens"},
        {"top_p = 2;", "job.cfg:1: top_p"},
        {"backend = \"abacus\";", "job.cfg:1: backend: unknown backend"},
        {"limit = 0;", "job.cfg:1: limit: expected a whole number"},
        {"model = 3;", "job.cfg:1: model: expected text"},
        {"out = \"\";", "job.cfg:1: out: the value is empty"},
        {"\nseed = 9223372036854775808;", "job.cfg:2: 9223372036854775808 does not fit"},
        {"seed = 5_000;", "job.cfg:1: 5_000 is not a number"},
        {"top_p = 1e999;", "job.cfg:1: the number is too large"},
        {"n = 1;\nn = 2;", "job.cfg:2: duplicate"},
        {"n = 1;\nmodel = gpt2;", "job.cfg:2: syntax error"},
        {"n = 1;\ntop_p = 0,9;", "job.cfg:2: syntax error"},
        {"n = 1;\nmodel \"gpt2\";", "job.cfg:2: syntax error"},
        {"stop = \"a\",\n\"b\";", "job.cfg:2: syntax error"},
        {"stop = [{\n\"a\"}];", "job.cfg:2: syntax error"},
        {"n = 1;\n/* seed = 2;\n", "job.cfg:2: this comment is never closed"},
        {"n = 1;\nstop = \"a;\n", "job.cfg:2: this text has no closing quote"},
        {"stop = \"a\\x00b\";", "job.cfg:1: text in this file cannot hold"},
        {"\nchoice = [\"positive\" \"negative\", \"neutral\"];", "job.cfg:2: two texts in a list"},
        {"stop = (\"a\" # one\n\"b\");", "job.cfg:2: two texts in a list have no comma"},
        {"regex = \"a\"; prompts = \"data\\prompts.csv\";", "job.cfg:1: \\p is not an escape"},
        {"stop = \"a\n\\x4\";", "job.cfg:2: \\x is not an escape"},
        {"stop = \"\\u00e\";", "job.cfg:1: \\u needs the four"},
        {"stop = \"\\ud83d\";", "job.cfg:1: \\u needs the four"},
        {"stop = \"\\u0000\";", "job.cfg:1: \\u needs the four"},
        {"n = 1;\nseed\u00A0= 2;", "job.cfg:2: outside double quotes only ASCII"},
        {"stop = \u201Ca\u201D;", "job.cfg:1: outside double quotes only ASCII"},
        {"regex = \"@job.cfg\";", "job.cfg:1: regex does not read a file"},
        {"choice = [\"@job.cfg\"];", "job.cfg:1: choice does not read a file"},
        {"stop = \"caf\xE9\";", "job.cfg:1: the text is not valid UTF-8"},
        {"\n@include \".\"\n", "job.cfg:2: @include is not supported"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        expect_refusal(state, cases[i][0], strlen(cases[i][0]), cases[i][1]);
    }
    expect_refusal(state, "\xFF\xFEn\0=\0", 6, "save it as UTF-8");
}

static void the_quickstart_is_a_whole_job(void **state)
{
    (void)state;
    struct error error;
    struct job_spec *spec = job_spec_create();
    test_require(job_file_read("../configs/quickstart.cfg", NULL, spec, &error), &error);
    test_require(job_spec_check(spec, &error), &error);
    assert_true(file_exists(spec->prompts));
    job_spec_free(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_relative_to_the_file),
        cmocka_unit_test(a_seed_of_any_size_is_kept),
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(escapes_mean_their_characters),
        cmocka_unit_test(texts_are_joined_outside_lists),
        cmocka_unit_test(how_the_file_was_saved_does_not_matter),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(the_quickstart_is_a_whole_job),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
