#include "tests/fuzz/support/walk.h"

#include <assert.h>
#include <string.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "grammar/matcher.h"
#include "tests/grammar/verdict.h"

enum {
    BYTE_TOKENS = 256,
    VOCABULARY_SIZE = BYTE_TOKENS + 8,
    MASK_WORDS = VOCABULARY_SIZE / TOKEN_MASK_WORD_BITS + 1,
    MAX_TOKENS = 32,
    /* So that a large grammar empties the cache. */
    CACHE_BYTES = 256 << 10,
};

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    static const char *const words[VOCABULARY_SIZE - BYTE_TOKENS] = {
        "ab", "12", "\":", "\",", "\"}", "null", "\xc3\xa9", "\xf0\x9f",
    };
    static unsigned char bytes[BYTE_TOKENS];

    (void)vocabulary;
    if (id >= BYTE_TOKENS) {
        *size = strlen(words[id - BYTE_TOKENS]);
        return words[id - BYTE_TOKENS];
    }
    *size = 1;
    bytes[id] = (unsigned char)id;
    return (const char *)&bytes[id];
}

static const struct token_trie *shared_trie(void)
{
    static const struct vocabulary vocabulary = {.token_bytes = token_bytes};
    static struct token_trie *trie;
    if (!trie) {
        trie = token_trie_create(&vocabulary, VOCABULARY_SIZE);
    }
    return trie;
}

/* The first allowed token from a place that the mask and the step decide. */
static token_id draw(const uint32_t *mask, size_t step)
{
    struct hash hash = hash_chain_number(hash_bytes(mask, MASK_WORDS * sizeof *mask), step);
    for (size_t i = 0; i < VOCABULARY_SIZE; i++) {
        token_id id = (token_id)((hash.low % VOCABULARY_SIZE + i) % VOCABULARY_SIZE);
        if (token_mask_has(mask, id)) {
            return id;
        }
    }
    assert(!"the mask is empty");
}

bool walk_grammar(const struct grammar *grammar, struct buffer *text)
{
    struct matcher *matcher = matcher_create(grammar, shared_trie(), CACHE_BYTES);
    token_id ids[MAX_TOKENS];
    struct matcher_text place = {.ids = ids};
    uint32_t mask[MASK_WORDS];

    while (place.count < MAX_TOKENS && matcher_mask(matcher, &place, mask)) {
        token_id id = draw(mask, place.count);
        size_t size = 0;
        const char *bytes = token_bytes(NULL, id, &size);
        buffer_append(text, bytes, size);

        char forced = 0;
        size_t forced_count = matcher_forced_bytes(matcher, &place, &forced, 1);
        assert(forced_count == 0 || forced == bytes[0]);

        place.state = matcher_advance(matcher, &place, id);
        ids[place.count++] = id;
    }

    /* Every byte is a token, so a walk stops early only where it may end. */
    bool may_end = matcher_may_end(matcher, &place);
    assert(may_end || place.count == MAX_TOKENS);
    enum grammar_verdict verdict = grammar_match(grammar, buffer_string(text), text->size);
    assert(verdict == (may_end ? GRAMMAR_ACCEPTED : GRAMMAR_PREFIX));
    assert(!may_end || utf8_valid_prefix(buffer_string(text), text->size) == text->size);

    matcher_free(matcher);
    return may_end;
}

bool walk_and_free(struct grammar *grammar)
{
    if (!grammar) {
        return false;
    }

    struct buffer text = {0};
    walk_grammar(grammar, &text);
    buffer_free(&text);
    grammar_free(grammar);
    return true;
}
