/* Nested, missing and damaged fields. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "job/prompts/prompts.h"
#include "job/row_check.h"
#include "tests/job/scratch.h"
#include "tests/support/test.h"

struct example {
    const char *keys; /* of the job */
    const char *name;
    const char *file;
    const char *expected; /* a part of what describe_file gives */
};

static void describe_row(struct buffer *out, const Sheaf__Row *row)
{
    if (row->error) {
        buffer_append_format(out, "failed(%s)", row->error->message);
    } else if (row->messages_json) {
        buffer_append_format(out, "%s<%s>", row->id, row->messages_json);
    } else {
        buffer_append_format(out, "%s<%.*s>", row->id, (int)row->prompt.len, row->prompt.data);
    }
    buffer_append_string(out, row->meta_json ? row->meta_json : "");
}

/* Each row as id<input>meta or failed(why)meta, and then any refusal of the file. */
static char *describe_file(const struct job_spec *spec)
{
    struct error error;
    struct buffer text = {0};
    const Sheaf__Row *row = NULL;
    struct prompt_reader *reader = prompt_reader_open(spec, NULL, &error);
    bool ok = reader != NULL;
    while (ok && (ok = prompt_reader_next(reader, &row, &error)) && row) {
        test_require(row_check(row, row->index, &error), &error);
        describe_row(&text, row);
    }
    buffer_append_format(&text, " %s", ok ? "end" : error.message);
    prompt_reader_close(reader);
    return buffer_take(&text);
}

static void expect(void **state, const struct example *examples, size_t count, bool is_version_1)
{
    for (size_t i = 0; i < count; i++) {
        const struct example *example = &examples[i];
        struct job_spec *spec = scratch_spec(example->keys);
        char *path = scratch_write(state, example->name, example->file, strlen(example->file));
        scratch_set_text(spec, "prompts", path);
        spec->is_version_1 = is_version_1;

        char *text = describe_file(spec);
        test_require_contains(text, example->expected);
        free(text);
        free(path);
        job_spec_free(spec);
    }
}

static void paths_reach_nested_fields(void **state)
{
    static const struct example examples[] = {
        {"{\"template\": \"{doc.title} {doc.tags[1][0]} {doc.tags.1.1} {doc.tags[-1].k} "
         "{doc.tags[0]}\"}",
         "a.jsonl", "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "0<T a 1.50 z []>"},
        {"{\"prompt_field\": \"doc.tags[2].k\", \"id_field\": \"doc.title\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "T<z>{\"doc\":"},
        {"{\"template\": \"{doc.titel}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field \"doc.titel\"; did you mean \"doc.title\"?"},
        {"{\"template\": \"{doc.tags[3]}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags[-4]}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags[0][0]}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags[1}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags[1]x}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags.}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.title.x}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{doc.tags[-99999999999999999999]}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": \"z\"}]}}",
         "no row has the field"},
        {"{\"template\": \"{a.b}\"}", "a.jsonl", "{\"a\": {}}\n{\"a\": {\"b\": 1}}",
         "failed(line 1: the row has no field \"a.b\""},
        {"{\"template\": \"{doc.n[1]}\"}", "a.csv", "Doc,x\n\" {\"\"n\"\": [1, 2]}\",y\n", "0<2>"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void the_longest_name_wins(void **state)
{
    static const struct example examples[] = {
        {"{\"template\": \"{a.b}\"}", "a.jsonl", "{\"a.b\": 1, \"a\": {\"b\": 2}}", "0<1>"},
        {"{\"template\": \"{a.b}\"}", "a.jsonl", "{\"a\": {\"b\": 2}, \"a.b\": 1}", "0<1>"},
        {"{\"template\": \"{a.b.c}\"}", "a.jsonl", "{\"a\": {\"b.c\": 1, \"b\": {\"c\": 2}}}",
         "0<1>"},
        {"{\"template\": \"{a.b} {c[0]}\"}", "a.csv", "a,A.b,c[0]\n1,2,3\n", "0<2 3>"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void an_empty_cell_means_what_a_null_does(void **state)
{
    static const struct example examples[] = {
        {"{\"template\": \"{title}:{text}\"}", "a.jsonl", "{\"title\":null,\"text\":\"Body\"}",
         "0<:Body>"},
        {"{\"template\": \"{title}:{text}\"}", "a.jsonl", "{\"title\":NaN,\"text\":\"Body\"}",
         "0<:Body>"},
        {"{\"template\": \"{title}:{text}\"}", "a.csv", "title,text\n,Body\n", "0<:Body>"},
        {"{\"template\": \"{doc.title}:\"}", "a.jsonl",
         "{\"doc\":null}\n{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": "
         "\"z\"}]}}",
         "0<:>"},
        {"{\"template\": \"{doc.title}:\"}", "a.csv", "doc,x\n,1\n\"{\"\"title\"\":2}\",1\n",
         "0<:>"},
        {"{}", "a.jsonl", "{\"prompt\":null}", "failed(line 1: the row has no \"prompt\""},
        {"{}", "a.csv", "id,prompt\na,\n", "failed(line 2: the row has no \"prompt\""},
        {"{\"prompt_field\": \"text\"}", "a.jsonl", "{\"text\":null}", "\"text\" has no value"},
        {"{\"prompt_field\": \"text\"}", "a.csv", "id,text\na,\n", "\"text\" has no value"},
        {"{\"prompt_field\": \"text\"}", "a.jsonl", "{\"text\":\"\"}", "0<>"},
        {"{}", "a.csv",
         "prompt,messages\n,\"[{\"\"role\"\":\"\"user\"\",\"\"content\"\":\"\"Hi\"\"}]\"",
         "0<[{\"role\":\"user\",\"content\":\"Hi\"}]>"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void what_is_only_carried_fails_no_row(void **state)
{
    static const struct example examples[] = {
        {"{}", "a.jsonl", "{\"prompt\": \"NaN\", \"a\": NaN, \"b\": [Infinity, -Infinity, -1.0]}",
         "0<NaN>{\"a\":null,\"b\":[null,null,-1.0]}"},
        {"{}", "a.jsonl",
         "{\"prompt\": \"ok\", \"a\": \"\\ude00\\ud83d\\ud83d\\ude00 \\\\ud83d \\uD83D\"}",
         "0<ok>{\"a\":\"\\ufffd\\ufffd\\ud83d\\ude00 \\\\ud83d \\ufffd\"}"},
        {"{\"template\": \"{doc.a}\"}", "a.jsonl",
         "{\"doc\": {\"\\ud83d\": Infinity, \"a\": \"ok\"}}",
         "0<ok>{\"doc\":{\"\\ufffd\":null,\"a\":\"ok\"}}"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"x\": NaNs}", "invalid JSON"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"x\": \"\\ud83", "invalid JSON"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void damage_in_a_field_that_is_used_fails_its_row(void **state)
{
    static const struct example examples[] = {
        {"{}", "a.jsonl", "{\"prompt\": \"cut \\ud83d\"}",
         "failed(line 1: prompt: \\ud83d is half of a character"},
        {"{\"template\": \"{doc.a}\"}", "a.jsonl", "{\"doc\": {\"a\": \"\\ud83d\"}}",
         "failed(line 1: doc.a: \\ud83d is half"},
        {"{\"messages_field\": \"chat\"}", "a.jsonl", "{\"chat\": \"[\\ud83d]\"}",
         "failed(line 1: chat: \\ud83d is half"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"id\": -Infinity}",
         "id: -Infinity is not a finite number"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"settings\": {\"top_p\": Infinity}}",
         "settings: Infinity is not"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void a_job_names_its_messages_and_its_reference(void **state)
{
    static const struct example examples[] = {
        {"{\"messages_field\": \"chat\"}", "a.jsonl",
         "{\"prompt\": \"data\", \"chat\": [{\"role\":\"user\",\"content\":\"Hi\"}]}",
         "0<[{\"role\":\"user\",\"content\":\"Hi\"}]>{\"prompt\":\"data\",\"chat\":"},
        {"{\"messages_field\": \"messages\"}", "a.jsonl",
         "{\"prompt\": \"data\", \"messages\": [{\"role\":\"user\",\"content\":\"Hi\"}]}",
         "0<[{\"role\":\"user\",\"content\":\"Hi\"}]>"},
        {"{\"messages_field\": \"chat\"}", "a.csv",
         "Chat,x\n\"[{\"\"role\"\":\"\"user\"\",\"\"content\"\":\"\"Hi\"\"}]\",1\n",
         "0<[{\"role\":\"user\",\"content\":\"Hi\"}]>"},
        {"{\"messages_field\": \"chat\"}", "a.csv", "chat,x\n,1\n", "\"chat\" has no value"},
        {"{\"messages_field\": \"chat\"}", "a.jsonl", "{\"chat\": \"Hi\"}",
         "failed(line 1: chat: expected a list"},
        {"{\"reference_field\": \"label\"}", "a.jsonl",
         "{\"prompt\": \"a\"}\n{\"prompt\": \"b\", \"label\": 1}", "0<a>1<b>{\"label\":1} end"},
        {"{\"reference_field\": \"lable\"}", "a.jsonl", "{\"prompt\": \"a\", \"label\": 1}",
         "did you mean \"label\"?"},
        {"{\"reference_field\": \"id\"}", "a.jsonl", "{\"prompt\": \"a\", \"id\": \"x\"}",
         "x<a>{\"id\":\"x\"} end"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), false);
}

static void version_1_keeps_its_meaning(void **state)
{
    static const struct example examples[] = {
        {"{\"template\": \"{title}\"}", "a.jsonl", "{\"title\":null}", "\"title\" has no value"},
        {"{\"template\": \"{doc.title}\"}", "a.jsonl",
         "{\"doc\": {\"title\": \"T\", \"tags\": [[], [\"a\", 1.50], {\"k\": "
         "\"z\"}]}}\n{\"doc.title\": 1}",
         "failed(line 1: the row has no field"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"x\": NaN}", "failed(line 1: invalid JSON"},
        {"{}", "a.jsonl", "{\"prompt\": \"a\", \"x\": \"\\ud83d\"}", "failed(line 1: invalid JSON"},
        {"{}", "a.csv", "id,prompt\na,\n", "a<> end"},
    };
    expect(state, examples, ARRAY_LENGTH(examples), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_reach_nested_fields),
        cmocka_unit_test(the_longest_name_wins),
        cmocka_unit_test(an_empty_cell_means_what_a_null_does),
        cmocka_unit_test(what_is_only_carried_fails_no_row),
        cmocka_unit_test(damage_in_a_field_that_is_used_fails_its_row),
        cmocka_unit_test(a_job_names_its_messages_and_its_reference),
        cmocka_unit_test(version_1_keeps_its_meaning),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
