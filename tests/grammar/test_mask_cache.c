/* The short cuts that masks take for plain text and for counts, against a check of every token. */
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_text_is_masked_as_every_token_is_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
