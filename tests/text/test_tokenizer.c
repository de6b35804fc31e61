/* Small tokenizers whose results can be worked out on paper, and files that must be refused. */
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "tests/support/test.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/tokenizer.h"

/* JSON is written here with ' for ". In the byte alphabet, Ġ is the space and Ã is 0xC3. */
static const char base_file[] =
    "{'added_tokens': [{'content': '<s>', 'special': true}, {'content': '<x y>'}],"
    " 'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': false},"
    " 'decoder': {'type': 'ByteLevel'},"
    " 'model': {'vocab': {'a': 0, 'b': 1, 'c': 2, 'Ġ': 3, 'bc': 4, 'ab': 5, 'aa': 6, 'Ġa': 7,"
    "                     'abc': 8, 'Ã': 9},"
    "           'merges': ['b c', 'a b', 'a a', 'Ġ a']}}";

enum {
    START = 10,
    PLAIN_ADDED = 11,
    END = -1, /* of a list of expected ids */
};

static json_t *parse(const char *text)
{
    char *copy = memory_copy_string(text);
    for (char *quote = strchr(copy, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }

    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    free(copy);
    return value;
}

static struct tokenizer *load_text(const char *folder, const char *text, struct error *error)
{
    char *path = memory_format("%s/tokenizer.json", folder);
    test_require(file_replace(path, text, strlen(text), error), error);
    struct tokenizer *tokenizer = tokenizer_load(path, NULL, error);
    free(path);
    return tokenizer;
}

/* The text of the base file, with the fields of `changes` merged in. */
static char *changed_file(const char *changes)
{
    json_t *root = parse(base_file);
    json_t *patch = parse(changes);
    json_object_update_recursive(root, patch);

    char *text = json_to_text(root);
    json_decref(patch);
    json_decref(root);
    return text;
}

static struct tokenizer *try_load(const char *folder, const char *changes, struct error *error)
{
    char *text = changed_file(changes);
    struct tokenizer *tokenizer = load_text(folder, text, error);
    free(text);
    return tokenizer;
}

static struct tokenizer *load(const char *folder, const char *changes)
{
    struct error error;
    struct tokenizer *tokenizer = try_load(folder, changes, &error);
    test_require(tokenizer != NULL, &error);
    return tokenizer;
}

static void require_ids(const struct token_list *list, const token_id *expected)
{
    for (size_t i = 0; i < list->count; i++) {
        assert_int_equal(list->ids[i], expected[i]);
    }
    assert_int_equal(expected[list->count], END);
}

static void encodes_worked_examples(void **state)
{
    static const struct {
        const char *changes;
        const char *text;
        token_id ids[6];
    } cases[] = {
        {"{}", "", {END}},
        {"{}", "abc", {0, 4, END}},
        {"{}", "aaa", {6, 0, END}},
        {"{}", "a a", {0, 7, END}},
        {"{}", "a?b", {0, 1, END}},
        {"{}", "a<s><x y>b", {0, START, PLAIN_ADDED, 1, END}},
        {"{'model': {'merges': [['a', 'b'], ['ab', 'c']]}}", "abc", {8, END}},
        {"{'model': {'merges': ['#version: 0.2', 'a b']}}", "abc", {5, 2, END}},
        {"{'model': {'ignore_merges': true}}", "abc", {8, END}},
        {"{'model': {'unk_token': 'c'}}", "azza", {0, 2, 2, 0, END}},
        {"{'model': {'unk_token': 'c', 'fuse_unk': true}}", "azza", {0, 2, 0, END}},
        {"{'pre_tokenizer': {'add_prefix_space': true}}", "a<s> a", {7, START, 7, END}},
        {"{'added_tokens': [{'content': 'ca'}, {'content': 'cab'}]}", "cabca", {11, 10, END}},
        {"{'added_tokens': [{'content': '#', 'lstrip': true}]}", "a  # ", {0, 10, 3, END}},
        {"{'added_tokens': [{'content': '#', 'rstrip': true}]}", " #  a", {3, 10, 0, END}},
        {"{'added_tokens': [{'content': 'cc', 'single_word': true}]}",
         "cc cca",
         {10, 3, 2, 2, 0, END}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct tokenizer *tokenizer = load(*state, cases[i].changes);
        struct token_list ids = {0};
        struct error error;
        const char *text = cases[i].text;

        test_require(tokenizer_encode(tokenizer, text, strlen(text), &ids, &error), &error);
        require_ids(&ids, cases[i].ids);
        token_list_free(&ids);
        tokenizer_free(tokenizer);
    }
}

static void keeps_the_frame_apart(void **state)
{
    struct tokenizer *tokenizer = load(
        *state, "{'post_processor': {'type': 'TemplateProcessing', 'single': ["
                "  {'SpecialToken': {'id': 's'}}, {'Sequence': {}}, {'SpecialToken': {'id': 'e'}}],"
                "  'special_tokens': {'s': {'ids': [10]}, 'e': {'ids': [2, 1]}}}}");
    require_ids(&tokenizer_frame(tokenizer)->before, (token_id[]){START, END});
    require_ids(&tokenizer_frame(tokenizer)->after, (token_id[]){2, 1, END});

    struct token_list ids = {0};
    struct error error;
    test_require(tokenizer_encode(tokenizer, "a", 1, &ids, &error), &error);
    test_require(tokenizer_encode_framed(tokenizer, "ab", 2, &ids, &error), &error);
    require_ids(&ids, (token_id[]){0, START, 5, 2, 1, END});

    token_list_free(&ids);
    tokenizer_free(tokenizer);
}

static void leading_tokens_that_are_spelled_out_come_once(void **state)
{
    struct tokenizer *tokenizer =
        load(*state, "{'post_processor': {'type': 'TemplateProcessing', 'single': ["
                     "  {'SpecialToken': {'id': 's'}}, {'Sequence': {}}],"
                     "  'special_tokens': {'s': {'ids': [10, 0]}}}}");
    static const struct {
        const char *text;
        token_id ids[6];
    } cases[] = {
        {"<s>a", {START, 0, END}},
        {"<s>a<s>b", {START, 0, START, 1, END}},
        {"<s>a<s>a", {START, 0, START, 0, END}},
        {"<s>", {START, 0, START, END}},
        {"<s>b", {START, 0, START, 1, END}},
        {"b<s>a", {START, 0, 1, START, 0, END}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct token_list ids = {0};
        struct error error;
        const char *text = cases[i].text;
        test_require(tokenizer_encode_framed(tokenizer, text, strlen(text), &ids, &error), &error);
        require_ids(&ids, cases[i].ids);
        token_list_free(&ids);
    }
    tokenizer_free(tokenizer);
}

static void failure_keeps_the_list(void **state)
{
    struct tokenizer *tokenizer = load(*state, "{'model': {'unk_token': 'missing'}}");
    struct token_list ids = {0};
    struct error error;
    token_list_push(&ids, 2);

    assert_false(tokenizer_encode(tokenizer, "ab\xED\xA0\x80", 5, &ids, &error));
    test_require_contains(error.message, "invalid UTF-8 at byte 3");
    assert_false(tokenizer_encode_framed(tokenizer, "a<s>z", 5, &ids, &error));
    test_require_contains(error.message, "unk_token");

    size_t size = TOKENIZER_TEXT_LIMIT_BYTES + 1;
    char *huge = memory_map(size, &error);
    assert_false(tokenizer_encode(tokenizer, huge, size, &ids, &error));
    assert_int_equal(error.code, ERROR_PROMPT_TOO_LONG);
    require_ids(&ids, (token_id[]){2, END});

    memory_unmap(huge, size);
    token_list_free(&ids);
    tokenizer_free(tokenizer);
}

static void gives_the_bytes_of_tokens(void **state)
{
    static const struct {
        token_id id;
        const char *bytes;
    } cases[] = {{7, " a"}, {9, "\xC3"}, {START, ""}, {PLAIN_ADDED, "<x y>"}, {12, ""}, {-1, ""}};

    struct tokenizer *tokenizer = load(*state, "{}");
    assert_int_equal(tokenizer_size(tokenizer), 12);

    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        size_t size = 0;
        const char *bytes = tokenizer_token_bytes(tokenizer, cases[i].id, &size);
        assert_int_equal(size, strlen(cases[i].bytes));
        assert_memory_equal(bytes, cases[i].bytes, size);
        tokenizer_decode(tokenizer, &cases[i].id, 1, &text);
    }
    assert_string_equal(buffer_string(&text), " a\xC3<s><x y>");

    buffer_free(&text);
    tokenizer_free(tokenizer);
}

static void generated_text_keeps_its_own_spaces(void **state)
{
    static const char *const prefixers[] = {
        "'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Prepend', 'prepend': 'Ġ'},"
        " {'type': 'Replace', 'pattern': {'String': ' '}, 'content': 'Ġ'}]}, 'pre_tokenizer': null",
        "'pre_tokenizer': {'type': 'Metaspace', 'replacement': 'Ġ', 'add_prefix_space': true}",
    };

    for (size_t i = 0; i < ARRAY_LENGTH(prefixers); i++) {
        char *changes = memory_format(
            "{%s, 'added_tokens': [],"
            " 'model': {'byte_fallback': true, 'vocab': {'<0xC3>': 10, '<0xA9>': 11}},"
            " 'decoder': {'type': 'Sequence', 'decoders': ["
            "  {'type': 'Replace', 'pattern': {'String': 'Ġ'}, 'content': ' '},"
            "  {'type': 'ByteFallback'}, {'type': 'Fuse'},"
            "  {'type': 'Strip', 'content': ' ', 'start': 1, 'stop': 0}]}}",
            prefixers[i]);
        struct tokenizer *tokenizer = load(*state, changes);

        struct token_list ids = {0};
        struct error error;
        test_require(tokenizer_encode(tokenizer, "a", 1, &ids, &error), &error);
        test_require(tokenizer_encode_continuation(tokenizer, "a aé", 5, &ids, &error), &error);
        require_ids(&ids, (token_id[]){7, 0, 7, 10, 11, END});

        struct buffer text = {0};
        for (size_t t = 0; t < ids.count; t++) {
            size_t size = 0;
            const char *bytes = tokenizer_token_bytes(tokenizer, ids.ids[t], &size);
            buffer_append(&text, bytes, size);
        }
        assert_string_equal(buffer_string(&text), " aa aé");

        buffer_free(&text);
        token_list_free(&ids);
        tokenizer_free(tokenizer);
        free(changes);
    }
}

static void reads_nul_in_keys(void **state)
{
    static const char file[] =
        "{\"decoder\": {\"type\": \"Fuse\"}, \"model\": {\"merges\": [\"\\u0000 \\u0000\"],"
        " \"vocab\": {\"\\u0000\": 0, \"\\uFDD0\": 1, \"\\u0000\\u0000\" : 2}}}";
    struct error error;
    struct tokenizer *tokenizer = load_text(*state, file, &error);
    test_require(tokenizer != NULL, &error);

    struct token_list ids = {0};
    test_require(tokenizer_encode(tokenizer, "\0\0\0\xEF\xB7\x90", 6, &ids, &error), &error);
    require_ids(&ids, (token_id[]){2, 0, 1, END});

    token_list_free(&ids);
    tokenizer_free(tokenizer);
}

static struct hash hash_of(const char *folder, const char *changes)
{
    struct tokenizer *tokenizer = load(folder, changes);
    struct hash hash = tokenizer_vocabulary_hash(tokenizer);
    tokenizer_free(tokenizer);
    return hash;
}

static void hash_follows_the_meaning_of_ids(void **state)
{
    struct hash base = hash_of(*state, "{}");
    assert_true(hash_equal(base, hash_of(*state, "{'model': {'merges': [['a', 'b']]}}")));
    assert_false(hash_equal(base, hash_of(*state, "{'model': {'vocab': {'a': 1, 'b': 0}}}")));
    assert_false(hash_equal(base, hash_of(*state, "{'added_tokens': [{'content': '<s>'}]}")));
}

static void refuses_bad_files_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"{'model': 3}", "model: expected an object"},
        {"{'model': {'type': 'Unigram'}}", "model: \"Unigram\" is not supported"},
        {"{'model': {'dropout': 0.1}}", "\"dropout\" is not supported"},
        {"{'normalizer': {'type': 'Prepend'}}", "Prepend: \"prepend\" must be a string"},
        {"{'normalizer': {'type': 'Replace', 'content': '', 'pattern': {'String': ''}}}",
         "Replace: \"pattern\" must hold"},
        {"{'pre_tokenizer': {'type': 'Split', 'behavior': 'Kept'}}", "the behavior \"Kept\""},
        {"{'pre_tokenizer': {'type': 'Split', 'behavior': 'Removed', 'pattern': {'Regex': 'a*'}}}",
         "matches empty text"},
        {"{'normalizer': {'type': 'Replace', 'content': '', 'pattern': {'Regex': '\\\\p{Han}+'}}}",
         "\\p{Han} in a pattern is not supported"},
        {"{'pre_tokenizer': {'type': 'Metaspace', 'replacement': 'ab'}}", "one character"},
        {"{'decoder': {'type': 'Metaspace', 'replacement': '_', 'prepend_scheme': 'last'}}",
         "the prepend_scheme \"last\""},
        {"{'decoder': {'type': 'Replace', 'pattern': {'Regex': 'a'}}}", "\"Regex\" is not"},
        {"{'decoder': {'type': 'Strip', 'content': ' ', 'start': 0, 'stop': 1}}", "\"stop\""},
        {"{'model': {'end_of_word_suffix': '</w>'}}", "\"end_of_word_suffix\" is not supported"},
        {"{'model': {'ignore_merges': 1}}", "\"ignore_merges\" must be true or false"},
        {"{'model': {'vocab': []}}", "vocab: expected an object"},
        {"{'model': {'vocab': {'z': -1}}}", "the id of \"z\""},
        {"{'model': {'vocab': {'z': 4000000000}}}", "the id of \"z\""},
        {"{'model': {'vocab': {'z': 1}}}", "\"b\" and \"z\" share the id 1"},
        {"{'model': {'merges': null}}", "\"merges\" must be a list"},
        {"{'model': {'merges': ['a b', 'a b c']}}", "merges[1]: expected"},
        {"{'model': {'merges': [['a', 2]]}}", "merges[0]: expected"},
        {"{'model': {'merges': ['c a']}}", "\"ca\" is not in the vocabulary"},
        {"{'normalizer': {'type': 'Lowercase'}}", "normalizer: \"Lowercase\" is not supported"},
        {"{'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'Whitespace'}]}}",
         "pre_tokenizer: \"Whitespace\" is not supported"},
        {"{'pre_tokenizer': {'use_regex': 'no'}}", "ByteLevel: \"use_regex\" must be"},
        {"{'decoder': {'type': 'CTC'}}", "decoder: \"CTC\" is not supported"},
        {"{'decoder': null}", "decoder: one is needed"},
        {"{'added_tokens': [{'id': 3}]}", "added_tokens[0]: expected"},
        {"{'post_processor': {'type': 'BertProcessing'}}", "\"BertProcessing\" is not supported"},
        {"{'post_processor': {'type': 'TemplateProcessing', 'single': []}}", "exactly once"},
        {"{'post_processor': {'type': 'TemplateProcessing', 'special_tokens': {'s': {'ids': [12]}},"
         " 'single': [{'SpecialToken': {'id': 's'}}]}}",
         "\"s\" has an id outside the vocabulary"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        assert_null(try_load(*state, cases[i][0], &error));
        assert_int_equal(error.code, ERROR_BAD_INPUT);
        test_require_contains(error.message, "tokenizer.json: ");
        test_require_contains(error.message, cases[i][1]);
    }
}

static void survives_damaged_files(void **state)
{
    static const char replacements[] = "0123456789 abc\"{}[],:";
    uint64_t seed = 1;

    for (int round = 0; round < 500; round++) {
        char *text = changed_file("{}");
        size_t place = test_random(&seed) % strlen(text);
        text[place] = replacements[test_random(&seed) % sizeof replacements];

        struct error error;
        struct tokenizer *tokenizer = load_text(*state, text, &error);
        struct token_list ids = {0};
        if (tokenizer == NULL) {
            assert_int_equal(error.code, ERROR_BAD_INPUT);
        } else {
            test_require(tokenizer_encode(tokenizer, "abc a<s>", 8, &ids, &error), &error);
        }
        for (size_t i = 0; i < ids.count; i++) {
            assert_in_range(ids.ids[i], 0, tokenizer_size(tokenizer) - 1);
        }

        token_list_free(&ids);
        tokenizer_free(tokenizer);
        free(text);
    }
}

struct encoding_thread {
    pthread_t thread;
    const struct tokenizer *tokenizer;
    struct token_list ids;
};

enum {
    THREAD_ROUNDS = 2000
};

static void *encode_repeatedly(void *argument)
{
    struct encoding_thread *self = argument;
    struct error error;
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        tokenizer_encode(self->tokenizer, "abc a<s>", 8, &self->ids, &error);
    }
    return NULL;
}

static void threads_share_a_tokenizer(void **state)
{
    static const token_id expected[] = {0, 4, 7, START};
    struct tokenizer *tokenizer = load(*state, "{}");

    struct encoding_thread threads[3];
    for (size_t t = 0; t < ARRAY_LENGTH(threads); t++) {
        threads[t] = (struct encoding_thread){.tokenizer = tokenizer};
        assert_int_equal(pthread_create(&threads[t].thread, NULL, encode_repeatedly, &threads[t]),
                         0);
    }

    for (size_t t = 0; t < ARRAY_LENGTH(threads); t++) {
        pthread_join(threads[t].thread, NULL);
        assert_int_equal(threads[t].ids.count, THREAD_ROUNDS * ARRAY_LENGTH(expected));
        for (size_t i = 0; i < threads[t].ids.count; i++) {
            assert_int_equal(threads[t].ids.ids[i], expected[i % ARRAY_LENGTH(expected)]);
        }
        token_list_free(&threads[t].ids);
    }
    tokenizer_free(tokenizer);
}

static void patterns_keep_what_lies_between_matches(void **state)
{
    (void)state;
    struct error error;
    assert_null(pattern_compile("(", &error));
    assert_null(pattern_compile("[\\S]", &error));

    struct pattern *pattern = pattern_compile("[\\[\\p{N}]+", &error);
    struct pieces pieces = {0};
    test_require(pattern_split(pattern, (struct piece){"ab[12c", 6}, &pieces, &error), &error);
    assert_int_equal(pieces.count, 3);
    assert_memory_equal(pieces.ends, ((size_t[]){2, 5, 6}), 3 * sizeof(size_t));

    pieces_free(&pieces);
    pattern_free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodes_worked_examples),
        cmocka_unit_test(keeps_the_frame_apart),
        cmocka_unit_test(leading_tokens_that_are_spelled_out_come_once),
        cmocka_unit_test(failure_keeps_the_list),
        cmocka_unit_test(gives_the_bytes_of_tokens),
        cmocka_unit_test(generated_text_keeps_its_own_spaces),
        cmocka_unit_test(reads_nul_in_keys),
        cmocka_unit_test(hash_follows_the_meaning_of_ids),
        cmocka_unit_test(refuses_bad_files_by_name),
        cmocka_unit_test(survives_damaged_files),
        cmocka_unit_test(threads_share_a_tokenizer),
        cmocka_unit_test(patterns_keep_what_lies_between_matches),
    };
    return cmocka_run_group_tests(tests, test_folder_setup, test_folder_teardown);
}
