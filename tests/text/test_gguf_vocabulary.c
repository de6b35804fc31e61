/* GGUF metadata whose results can be worked out on paper, and metadata that must be refused. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/support/test.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

/* JSON is written here with ' for ", and with @ for the start of most keys. */
static const char base_metadata[] =
    "{'@model': 'gpt2', '@pre': 'gpt-2', '@merges': ['a b'],"
    " '@tokens': ['a', 'b', 'ab', '<s>', '</s>', '<t>', '<|channel>'],"
    " '@token_type': [1, 1, 1, 3, 4, 4, 4], '@bos_token_id': 3, '@eos_token_id': 4}";

enum {
    END = -1 /* of a list of expected ids */
};

struct opened {
    struct checkpoint checkpoint;
    struct tokenizer_config config;
    struct tokenizer *tokenizer; /* NULL after an error */
    struct error error;
};

static json_t *parse(const char *text)
{
    struct buffer json = {0};
    for (; *text != '\0'; text++) {
        if (*text == '@') {
            buffer_append_string(&json, "tokenizer.ggml.");
        } else {
            buffer_append(&json, *text == '\'' ? "\"" : text, 1);
        }
    }

    json_t *value = json_loads(json.data, 0, NULL);
    assert_non_null(value);
    buffer_free(&json);
    return value;
}

/* A null among the changes removes its key. */
static void open_changed(const char *changes, struct opened *out)
{
    json_t *metadata = parse(base_metadata);
    json_t *patch = parse(changes);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value)) {
            json_object_del(metadata, key);
        } else {
            json_object_set(metadata, key, value);
        }
    }
    json_decref(patch);

    *out = (struct opened){.checkpoint.metadata = metadata};
    if (tokenizer_config_read(&out->checkpoint, &out->config, &out->error)) {
        out->tokenizer = tokenizer_open(&out->checkpoint, &out->config, &out->error);
    }
}

static void close_opened(struct opened *opened)
{
    tokenizer_free(opened->tokenizer);
    tokenizer_config_free(&opened->config);
    json_decref((json_t *)opened->checkpoint.metadata);
}

static void frames_a_prompt_as_the_flags_say(void **state)
{
    (void)state;
    static const struct {
        const char *changes;
        token_id ids[5];
    } cases[] = {
        {"{}", {2, 5, END}},
        {"{'@add_bos_token': true, '@add_eos_token': true}", {3, 2, 5, 4, END}},
        {"{'@pre': 'llama-bpe'}", {3, 2, 5, END}},
        {"{'@pre': 'llama-bpe', '@add_bos_token': false}", {2, 5, END}},
        {"{'@bos_token_id': 4294967295, '@eos_token_id': -1}", {2, 5, END}},
        {"{'@tokens': ['a', 'b', 'ab', '[PAD3]', '</s>', '<t>']}", {2, 5, END}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct opened opened;
        open_changed(cases[i].changes, &opened);
        struct token_list ids = {0};
        test_require(opened.tokenizer != NULL &&
                         tokenizer_encode_framed(opened.tokenizer, "ab<t>", 5, &ids, &opened.error),
                     &opened.error);

        assert_int_equal(cases[i].ids[ids.count], END);
        assert_memory_equal(ids.ids, cases[i].ids, ids.count * sizeof *ids.ids);
        token_list_free(&ids);
        close_opened(&opened);
    }
}

static void keeps_special_tokens_out_of_generated_text(void **state)
{
    (void)state;
    static const size_t expected_sizes[] = {1, 1, 2, 0, 0, 3, 0};
    struct opened opened;
    open_changed("{}", &opened);

    for (size_t id = 0; id < ARRAY_LENGTH(expected_sizes); id++) {
        size_t size = 0;
        tokenizer_token_bytes(opened.tokenizer, (token_id)id, &size);
        assert_int_equal(size, expected_sizes[id]);
    }
    close_opened(&opened);
}

static void chats_with_the_default_template(void **state)
{
    (void)state;
    struct opened opened;
    open_changed("{'tokenizer.chat_template': '{{bos_token + messages[0].content + eos_token}}',"
                 " 'tokenizer.chat_template.rag': 'other', 'tokenizer.chat_templates': ['rag']}",
                 &opened);
    struct chat_template *template =
        chat_template_load(&opened.checkpoint, &opened.config, &opened.error);
    json_t *messages = parse("[{'role': 'user', 'content': 'ab'}]");
    struct buffer text = {0};

    test_require(template != NULL &&
                     chat_template_render(template, messages, NULL, &text, &opened.error),
                 &opened.error);
    assert_string_equal(buffer_string(&text), "<s>ab</s>");

    buffer_free(&text);
    json_decref(messages);
    chat_template_free(template);
    close_opened(&opened);
}

static void names_the_cause_of_a_refusal(void **state)
{
    (void)state;
    static const struct {
        const char *changes;
        const char *cause;
    } cases[] = {
        {"{'@model': 't5'}", "\"t5\" is not supported"},
        {"{'@model': null}", "must name the kind"},
        {"{'@pre': 'falcon'}", "pre-tokenizer \"falcon\" is not supported"},
        {"{'@pre': null}", "does not name its pre-tokenizer"},
        {"{'@add_space_prefix': true}", "add_space_prefix is not supported"},
        {"{'@normalizer.lowercase': true}", "lowercase is not supported"},
        {"{'@tokens': null}", "must list the tokens"},
        {"{'@tokens': ['a', 1]}", "token 1 is not UTF-8"},
        {"{'@tokens': ['a', 'b', 'a', '<s>', '</s>']}", "tokens 0 and 2 are both"},
        {"{'@token_type': [1, 1]}", "token 2 has no type"},
        {"{'@merges': null}", "merges is missing"},
        {"{'@merges': ['b a']}", "merges[0]"},
        {"{'@eos_token_id': 7}", "from 0 to 6"},
        {"{'@add_bos_token': true, '@bos_token_id': null}", "bos_token_id is missing"},
        {"{'@add_bos_token': true, '@bos_token_id': -1}", "bos_token_id"},
        {"{'@model': 'llama', '@merges': null, '@scores': [0, 0]}", "token 2 has no finite"},
        {"{'@model': 'llama', '@merges': null, '@scores': [-9, -9, -9]}", "all are equal"},
        {"{}", "no chat template, in tokenizer.chat_template"},
        {"{'tokenizer.chat_templates': ['rag']}", "named \"default\""},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct opened opened;
        open_changed(cases[i].changes, &opened);
        if (opened.tokenizer != NULL) {
            assert_null(chat_template_load(&opened.checkpoint, &opened.config, &opened.error));
        }
        test_require_contains(opened.error.message, cases[i].cause);
        close_opened(&opened);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_a_prompt_as_the_flags_say),
        cmocka_unit_test(keeps_special_tokens_out_of_generated_text),
        cmocka_unit_test(chats_with_the_default_template),
        cmocka_unit_test(names_the_cause_of_a_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
