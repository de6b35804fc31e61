/* The short cuts that masks take for plain text, counts and distinct items, against a check of
 * every token. */
#include <assert.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "grammar/automaton.h"
#include "grammar/compiled.h"
#include "grammar/gbnf.h"
#include "grammar/matcher.h"
#include "grammar/regex.h"
#include "grammar/schema/schema.h"
#include "tests/grammar/verdict.h"
#include "tests/support/test.h"

enum {
    TOKENS = 96,
    EOS = TOKENS - 1,
    WALKS = 3,
    WALK_TOKENS = 12,

    LIST_WALKS = 30,
    LIST_WALK_TOKENS = 100,
    LIST_CACHE_BYTES = 100000,
};

/* Plain characters of every size come first. */
static const char *const pieces[] = {"a", "b", " ",  ",",  "é",  "日",   "😀",
                                     "[", "]", "\"", "\\", "\n", "\xC3", "\xA9"};
static const size_t plain_piece_count = 7;

struct toy_vocabulary {
    struct vocabulary base;
    token_id eos;
    struct buffer tokens[TOKENS];
};

static const char *toy_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct buffer *token = &((const struct toy_vocabulary *)vocabulary)->tokens[id];
    *size = token->size;
    return token->data;
}

/* Each piece alone, then plain runs that are short or long, of which some end in other pieces. */
static void fill_vocabulary(struct toy_vocabulary *toy, uint64_t *seed)
{
    toy->eos = EOS;
    toy->base = (struct vocabulary){{.ids = &toy->eos, .count = 1}, .token_bytes = toy_bytes};
    for (size_t id = 0; id < ARRAY_LENGTH(pieces); id++) {
        buffer_append_string(&toy->tokens[id], pieces[id]);
    }

    for (size_t id = ARRAY_LENGTH(pieces); id < EOS; id++) {
        size_t plain_count = 1 + test_random(seed) % (id % 4 == 0 ? 30 : 5);
        size_t count = plain_count + (id % 3 == 0 ? 2 : 0);
        size_t kinds = id % 8 == 0 ? 2 : plain_piece_count;
        for (size_t i = 0; i < count; i++) {
            size_t piece = test_random(seed) % (i < plain_count ? kinds : ARRAY_LENGTH(pieces));
            buffer_append_string(&toy->tokens[id], pieces[piece]);
        }
    }
}

static bool allows(const struct grammar *grammar, struct buffer *text, const struct buffer *token)
{
    buffer_append(text, token->data, token->size);
    bool allowed = grammar_match(grammar, text->data, text->size) != GRAMMAR_REJECTED;
    buffer_truncate(text, text->size - token->size);
    return allowed;
}

static void check_walk(const struct grammar *grammar, struct matcher *matcher,
                       const struct toy_vocabulary *toy, uint64_t *seed)
{
    token_id ids[WALK_TOKENS];
    struct buffer bytes = {0};
    for (struct matcher_text text = {.ids = ids}; text.count < WALK_TOKENS; text.count++) {
        uint32_t mask[TOKENS / TOKEN_MASK_WORD_BITS];
        matcher_mask(matcher, &text, mask);

        token_id allowed[TOKENS];
        size_t count = 0;
        for (token_id id = 0; id < EOS; id++) {
            assert_int_equal(token_mask_has(mask, id), allows(grammar, &bytes, &toy->tokens[id]));
            allowed[count] = id;
            count += token_mask_has(mask, id);
        }
        if (count == 0) {
            break;
        }

        token_id id = allowed[test_random(seed) % count];
        buffer_append(&bytes, toy->tokens[id].data, toy->tokens[id].size);
        ids[text.count] = id;
    }
    buffer_free(&bytes);
}

static void free_text_is_masked_as_every_token_is_judged(void **state)
{
    (void)state;
    static const struct {
        grammar_compiler *compile;
        const char *text;
    } cases[] = {
        {regex_compile, ".*"},
        {regex_compile, ".{3,40}"},
        {regex_compile, ".{0,9}ab"},
        {regex_compile, "(..)*\""},
        {regex_compile, ".{2}(\".{30})+"},
        {regex_compile, "a.{0,3}|.{0,6}"},
        {regex_compile, "[^😀]{0,30}"},
        {regex_compile, ".{0,4}[a😀]"},
        {regex_compile, "([ab]{1,26}[ ,\"]){2,30}"},
        {gbnf_compile, "root ::= . . . . . . . . . . \"a\""},
        {schema_compile, "{\"type\": \"string\", \"minLength\": 28, \"maxLength\": 45}"},
        {schema_compile,
         "{\"type\": \"array\", \"items\": {\"type\": \"string\", \"maxLength\": 7}}"},
    };

    uint64_t seed = 1;
    struct toy_vocabulary toy = {0};
    fill_vocabulary(&toy, &seed);
    struct token_trie *trie = token_trie_create(&toy.base, TOKENS);

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        struct grammar *grammar = cases[i].compile(cases[i].text, strlen(cases[i].text), &error);
        test_require(grammar != NULL, &error);

        struct matcher *matcher = matcher_create(grammar, trie, MATCHER_CACHE_BYTES);
        for (size_t walk = 0; walk < WALKS; walk++) {
            check_walk(grammar, matcher, &toy, &seed);
        }
        matcher_free(matcher);
        grammar_free(grammar);
    }

    token_trie_free(trie);
    for (size_t id = 0; id < TOKENS; id++) {
        buffer_free(&toy.tokens[id]);
    }
}

/* Tokens of up to six pieces, so that some span several items. */
static void fill_list_vocabulary(struct toy_vocabulary *toy, uint64_t *seed)
{
    static const char *const list_pieces[] = {
        "\"", ",", "a", "b",     "1",     "0",      ".",   " ",   "[",  "]",
        "{",  "}", ":", "\",\"", "\"a\"", "\"a\":", "],[", "},{", "1,",
    };

    toy->eos = EOS;
    toy->base = (struct vocabulary){{.ids = &toy->eos, .count = 1}, .token_bytes = toy_bytes};
    for (size_t id = 0; id < ARRAY_LENGTH(list_pieces); id++) {
        buffer_append_string(&toy->tokens[id], list_pieces[id]);
    }
    for (size_t id = ARRAY_LENGTH(list_pieces); id < EOS; id++) {
        for (size_t count = 2 + test_random(seed) % (id % 4 == 0 ? 5 : 2); count > 0; count--) {
            size_t piece = test_random(seed) % ARRAY_LENGTH(list_pieces);
            buffer_append_string(&toy->tokens[id], list_pieces[piece]);
        }
    }
}

static bool has_equal_items(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        for (size_t j = 0; j < i; j++) {
            if (json_equal(json_array_get(list, i), json_array_get(list, j))) {
                return true;
            }
        }
    }
    return false;
}

/* A walk never meets a dead end, and one that ends has no item or key twice. Returns whether it
 * ended. */
static bool check_list_walk(const struct grammar *grammar, struct matcher *matcher,
                            const struct toy_vocabulary *toy, uint64_t *seed)
{
    token_id ids[LIST_WALK_TOKENS];
    struct buffer bytes = {0};
    struct automaton *judge = automaton_create(grammar->terms);
    term_id rest = grammar->root;

    struct matcher_text text = {.ids = ids};
    for (; text.count < LIST_WALK_TOKENS && !matcher_may_end(matcher, &text); text.count++) {
        uint32_t mask[TOKENS / TOKEN_MASK_WORD_BITS];
        assert_true(matcher_mask(matcher, &text, mask));
        for (token_id id = 0; id < EOS; id++) {
            term_id next = automaton_read(judge, rest, toy->tokens[id].data, toy->tokens[id].size);
            assert_int_equal(token_mask_has(mask, id), next != TERM_NOTHING);
        }

        token_id id = EOS;
        while (id == EOS || !token_mask_has(mask, id)) {
            id = (token_id)(test_random(seed) % EOS);
        }
        rest = automaton_read(judge, rest, toy->tokens[id].data, toy->tokens[id].size);
        buffer_append(&bytes, toy->tokens[id].data, toy->tokens[id].size);
        text.state = matcher_advance(matcher, &text, id);
        ids[text.count] = id;
    }

    bool has_ended = matcher_may_end(matcher, &text);
    if (has_ended) {
        size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
        json_t *value = json_loadb(bytes.data, bytes.size, flags, NULL);
        assert_non_null(value);
        assert_false(has_equal_items(value));
        json_decref(value);
    }
    automaton_free(judge);
    buffer_free(&bytes);
    return has_ended;
}

#define UNIQUE(least, items)                                                                       \
    "{\"type\": \"array\", \"uniqueItems\": true, \"minItems\": " #least ", \"items\": " items "}"
#define SHORT_WORD "{\"type\": \"string\", \"pattern\": \"^[ab]{0,2}$\"}"
#define BIT "{\"enum\": [0, 1, 1.0]}"

static void distinct_items_are_masked_as_every_token_is_judged(void **state)
{
    (void)state;
    static const char *const schemas[] = {
        UNIQUE(7, SHORT_WORD),
        UNIQUE(3, "{\"type\": \"string\", \"maxLength\": 2}"),
        UNIQUE(3, "{\"type\": \"number\"}"),
        UNIQUE(1, BIT),
        UNIQUE(5, UNIQUE(0, BIT)),
        UNIQUE(3, "{\"type\": \"object\", \"properties\": {\"a\": " BIT ", \"b\": " BIT "}}"),
        "{\"anyOf\": [" UNIQUE(2, SHORT_WORD) ", " UNIQUE(3, "{\"enum\": [\"a\", 0, 1]}") "]}",
        "{\"type\": \"object\", \"minProperties\": 4, \"propertyNames\": " SHORT_WORD
        ", \"additionalProperties\": " UNIQUE(0, BIT) "}",
    };

    uint64_t seed = 1;
    struct toy_vocabulary toy = {0};
    fill_list_vocabulary(&toy, &seed);
    struct token_trie *trie = token_trie_create(&toy.base, TOKENS);

    for (size_t i = 0; i < ARRAY_LENGTH(schemas); i++) {
        struct error error;
        struct grammar *grammar = schema_compile(schemas[i], strlen(schemas[i]), &error);
        test_require(grammar != NULL, &error);
        assert(grammar != NULL);

        /* The cache is small enough to be emptied on the way. */
        struct matcher *matcher = matcher_create(grammar, trie, LIST_CACHE_BYTES);
        size_t ended_count = 0;
        for (size_t walk = 0; walk < LIST_WALKS; walk++) {
            ended_count += check_list_walk(grammar, matcher, &toy, &seed);
        }
        assert_true(ended_count > LIST_WALKS / 2);
        matcher_free(matcher);
        grammar_free(grammar);
    }

    token_trie_free(trie);
    for (size_t id = 0; id < TOKENS; id++) {
        buffer_free(&toy.tokens[id]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_text_is_masked_as_every_token_is_judged),
        cmocka_unit_test(distinct_items_are_masked_as_every_token_is_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
