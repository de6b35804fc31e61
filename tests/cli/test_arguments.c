#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/flags/job_flags.h"
#include "tests/support/test.h"

static const struct flag flags[] = {
    {"workers", "N", "how many"},
    {"memory", "SIZE", "how much"},
    {"format", "jsonl|pb", "which"},
    {"retry-failed", NULL, "whether"},
};
static const struct flag_group group = FLAG_GROUP("Flags", flags);
static const struct command command = {
    .name = "try",
    .operand = "[JOB.cfg]",
    .groups = {&group, &job_flags, &setting_flags},
};

/* The words of a command line, which ends with NULL. */
typedef char *words[16];

static bool try_parse(char *const *line, struct arguments *out, struct error *error)
{
    size_t count = 0;
    while (line[count]) {
        count++;
    }
    return command_parse(&command, count, line, out, error);
}

static struct arguments parse(char *const *line)
{
    struct error error;
    struct arguments arguments;
    test_require(try_parse(line, &arguments, &error), &error);
    return arguments;
}

static void flags_and_operands_mix(void **state)
{
    (void)state;
    words line = {"--workers",   "2",         "--prompt",       "--- a",
                  "--workers=3", "--out=a=b", "--retry-failed", "--ignore-eos=false",
                  "--",          "--job.cfg"};
    struct arguments arguments = parse(line);
    assert_string_equal(arguments_text(&arguments, "workers"), "3");
    assert_string_equal(arguments_text(&arguments, "prompt"), "--- a");
    assert_string_equal(arguments_text(&arguments, "out"), "a=b");
    assert_null(arguments_text(&arguments, "memory"));
    assert_true(arguments_switch(&arguments, "retry-failed"));
    assert_false(arguments_switch(&arguments, "ignore_eos"));
    assert_int_equal(arguments.operand_count, 1);
    assert_string_equal(arguments.operand, "--job.cfg");
    arguments_free(&arguments);
}

static bool read_typed_values(const struct arguments *arguments, size_t values[3],
                              struct error *error)
{
    static const char *const formats[] = {"jsonl", "pb"};
    return arguments_number(arguments, "workers", 1, 9, &values[0], error) &&
           arguments_bytes(arguments, "memory", &values[1], error) &&
           arguments_choice(arguments, "format", formats, 2, &values[2], error);
}

static void values_have_types(void **state)
{
    (void)state;
    static const struct {
        words line;
        size_t values[3];
    } cases[] = {
        {{NULL}, {7, 7, 7}},
        {{"--workers=9", "--memory=4096", "--format=pb"}, {9, 4096, 1}},
        {{"--memory=512m"}, {7, 536870912, 7}},
        {{"--memory=1.5GiB"}, {7, 1610612736, 7}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        size_t values[3] = {7, 7, 7};
        struct arguments arguments = parse(cases[i].line);
        test_require(read_typed_values(&arguments, values, &error), &error);
        assert_memory_equal(values, cases[i].values, sizeof values);
        arguments_free(&arguments);
    }
}

static void mistakes_are_bad_usage(void **state)
{
    (void)state;
    static const struct {
        words line;
        const char *message;
    } cases[] = {
        {{"--temprature=1"}, "unknown flag \"--temprature\"; did you mean \"--temperature\"?"},
        {{"--max_tokens", "1"}, "did you mean \"--max-tokens\"?"},
        {{"--workers"}, "--workers needs a value"},
        {{"--model", "--prompt", "a"}, "--model needs a value"},
        {{"--retry-failed=yes"}, "true or false"},
        {{"a.cfg", "b.cfg"}, "unexpected argument \"b.cfg\""},
        {{"--workers=-1"}, "from 1 to 9"},
        {{"--workers=10"}, "from 1 to 9"},
        {{"--workers=2x"}, "from 1 to 9"},
        {{"--memory=8X"}, "must be a size"},
        {{"--memory=nan"}, "must be a size"},
        {{"--memory=1e30G"}, "must be a size"},
        {{"--format=csv"}, "one of jsonl, pb"},
        {{"--prompt=a"}, "no model"},
        {{"--model=a"}, "no prompts"},
        {{"--model=a", "--prompt=a", "--prompts=b"}, "both"},
        {{"--prompt=a", "--prompt=b"}, "twice"},
        {{"--prompt=\xE6\xAD"}, "--prompt is not valid UTF-8"},
        {{"--model=a", "--prompt=a", "--precision=f7"}, "no precision \"f7\""},
        {{"--limit=0"}, "--limit"},
        {{"--top-p=2"}, "top_p"},
        {{"--seed=99999999999999999999"}, "seed"},
        {{"missing.cfg"}, "missing.cfg"},
        {{"--ignore-eos", "false"}, "write --ignore-eos=false"},
        {{"a.cfg", "--retry-failed", "true"}, "write --retry-failed=true"},
        {{"Once upon a time"}, "this argument names a job file"},
        {{"../configs/openings.jsonl"}, "prompts go after --prompts or --prompt"},
        {{"../configs"}, "is a folder, not a job file"},
        {{"--json-schema=../configs/extract.schema.json"}, "write @../configs/extract.schema.json"},
        {{"--grammar=../configs/compare.txt"}, "write @../configs/compare.txt"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        struct arguments arguments;
        size_t values[3];
        assert_false(try_parse(cases[i].line, &arguments, &error) &&
                     read_typed_values(&arguments, values, &error) &&
                     job_flags_read(&arguments, NULL, &error));
        test_require_contains(error.message, cases[i].message);
        assert_int_equal(command_status_for(&error), STATUS_BAD_USAGE);
        arguments_free(&arguments);
    }
}

static void flags_override_the_job_file(void **state)
{
    static const char text[] = "model = \"a/b\"; prompts = \"p.txt\"; out = \"o\"; n = 2;\n"
                               "stop = [\"x\"]; ignore_eos = true; seed = 1;";
    struct error error;
    char *path = memory_format("%s/job.cfg", (const char *)*state);
    test_require(file_replace(path, text, strlen(text), &error), &error);

    words line = {"--stop=y",          path,          "--stop=z", "--ignore-eos=false",
                  "--seed=5000000000", "--prompt=hi", "--out=p",  "--limit=4"};
    struct arguments arguments = parse(line);
    struct job_spec *spec = job_flags_read(&arguments, NULL, &error);
    test_require(spec != NULL, &error);
    assert(spec);

    assert_string_equal(spec->model, "a/b");
    assert_string_equal(spec->prompt, "hi");
    assert_null(spec->prompts);
    assert_string_equal(spec->out, "p");
    assert_int_equal(spec->limit, 4);
    char *settings = json_to_text(spec->settings);
    assert_string_equal(
        settings, "{\"n\":2,\"stop\":[\"y\",\"z\"],\"ignore_eos\":false,\"seed\":5000000000}");

    free(settings);
    job_spec_free(spec);
    arguments_free(&arguments);
    free(path);
}

static void a_mistake_within_a_job_file_is_all_that_is_said(void **state)
{
    static const char text[] = "model = \"a/b\";\nlimit = 0;";
    struct error error;
    char *path = memory_format("%s/job.conf", (const char *)*state);
    test_require(file_replace(path, text, strlen(text), &error), &error);

    struct arguments arguments = parse((words){path});
    assert_null(job_flags_read(&arguments, NULL, &error));
    assert_string_equal(error.message + strlen(path),
                        ":2: limit: expected a whole number, 1 or more");

    arguments_free(&arguments);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_and_operands_mix),
        cmocka_unit_test(values_have_types),
        cmocka_unit_test(mistakes_are_bad_usage),
        cmocka_unit_test(flags_override_the_job_file),
        cmocka_unit_test(a_mistake_within_a_job_file_is_all_that_is_said),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
