#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/matcher.h"
#include "tests/grammar/recogniser.h"
#include "tests/support/test.h"

enum {
    TOKENS = 70,
    TOKEN_BYTES = 4,
    EOS = TOKENS - 1,
    MASK_WORDS = 3,
    THREADS = 4,
};

/* Every byte of the sketches' characters. */
static const char letters[] = "abc\xC3\xA9\xDF\xBF\xE0\xA0\x80";

struct toy_vocabulary {
    struct vocabulary base;
    token_id eos;
    char bytes[TOKENS][TOKEN_BYTES];
    size_t sizes[TOKENS];
};

static const char *toy_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct toy_vocabulary *toy = (const struct toy_vocabulary *)vocabulary;
    *size = toy->sizes[id];
    return toy->bytes[id];
}

/* Each letter alone, then random runs, of which some are empty and some are equal. */
static void fill_vocabulary(struct toy_vocabulary *toy, uint64_t *seed)
{
    toy->eos = EOS;
    toy->base = (struct vocabulary){{.ids = &toy->eos, .count = 1}, .token_bytes = toy_bytes};
    for (size_t id = 0; id < TOKENS; id++) {
        bool single = id < strlen(letters);
        size_t choices = id % 2 == 0 ? 3 : strlen(letters);
        toy->sizes[id] = single ? 1 : test_random(seed) % (TOKEN_BYTES + 1);
        for (size_t i = 0; i < toy->sizes[id]; i++) {
            toy->bytes[id][i] = letters[single ? id : test_random(seed) % choices];
        }
    }
}

struct walk {
    const struct sketch *sketch;
    const struct toy_vocabulary *toy;
    struct matcher *matcher;
    uint64_t seed;
    size_t masks;
    size_t mistakes;
};

static bool allows(const struct walk *walk, char *bytes, size_t size, token_id id)
{
    if (id == EOS) {
        return sketch_match(walk->sketch, bytes, size) == GRAMMAR_ACCEPTED;
    }
    size_t added = walk->toy->sizes[id];
    memcpy(bytes + size, walk->toy->bytes[id], added);
    return added > 0 && sketch_match(walk->sketch, bytes, size + added) != GRAMMAR_REJECTED;
}

static size_t forced_size(const struct walk *walk, char *bytes, size_t size)
{
    size_t forced = 0;
    for (; forced < TOKEN_BYTES && !allows(walk, bytes, size + forced, EOS); forced++) {
        size_t count = 0;
        char only = 0;
        for (token_id id = 0; letters[id] != '\0'; id++) {
            if (allows(walk, bytes, size + forced, id)) {
                only = letters[id];
                count++;
            }
        }
        if (count != 1) {
            break;
        }
        bytes[size + forced] = only;
    }
    return forced;
}

/* Checks all that the matcher says of a text. Lists the tokens that may follow, and counts them. */
static size_t check_text(struct walk *walk, const struct matcher_text *text, char *bytes,
                         size_t size, token_id *allowed)
{
    uint32_t mask[MASK_WORDS];
    bool may_go_on = matcher_mask(walk->matcher, text, mask);
    size_t count = 0;
    for (token_id id = 0; id < TOKENS; id++) {
        bool expected = allows(walk, bytes, size, id);
        walk->mistakes += token_mask_has(mask, id) != expected;
        if (expected && id != EOS) {
            allowed[count++] = id;
        }
    }

    bool may_end = matcher_may_end(walk->matcher, text);
    walk->mistakes += may_go_on != (count > 0) || may_end != token_mask_has(mask, EOS);
    walk->mistakes += !may_go_on && !may_end;

    char forced[TOKEN_BYTES];
    size_t forced_count = matcher_forced_bytes(walk->matcher, text, forced, sizeof(forced));
    walk->mistakes += forced_count != forced_size(walk, bytes, size) ||
                      memcmp(forced, bytes + size, forced_count) != 0;
    walk->masks++;
    return count;
}

static void *take_walk(void *argument)
{
    struct walk *walk = argument;
    char bytes[SKETCH_MAX_TEXT_BYTES];
    token_id ids[SKETCH_MAX_TEXT_BYTES];
    struct matcher_text text = {.ids = ids};

    for (size_t size = 0; size < SKETCH_MAX_TEXT_BYTES / 2;) {
        token_id allowed[TOKENS];
        size_t count = check_text(walk, &text, bytes, size, allowed);
        if (count == 0) {
            break;
        }

        /* Sometimes the state is left behind, for the matcher to catch up. */
        token_id id = allowed[test_random(&walk->seed) % count];
        if (test_random(&walk->seed) % 4 != 0) {
            text.state = matcher_advance(walk->matcher, &text, id);
        }
        ids[text.count++] = id;
        memcpy(bytes + size, walk->toy->bytes[id], walk->toy->sizes[id]);
        size += walk->toy->sizes[id];
    }
    return NULL;
}

/* Returns how many masks were checked. */
static size_t check_random_grammar(uint64_t seed, size_t cache_bytes, size_t thread_count)
{
    struct error error;
    struct sketch sketch = sketch_random(&seed);
    struct grammar *grammar = sketch_compile(&sketch, &error);
    if (grammar == NULL) {
        assert_true(strstr(error.message, "left-recursive") != NULL ||
                    !sketch.nodes[SKETCH_NODES - 1].productive);
        return 0;
    }

    struct toy_vocabulary toy;
    fill_vocabulary(&toy, &seed);
    struct token_trie *trie = token_trie_create(&toy.base, TOKENS);
    struct matcher *matcher = matcher_create(grammar, trie, cache_bytes);
    grammar_free(grammar);

    struct walk walks[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < thread_count; i++) {
        walks[i] = (struct walk){&sketch, &toy, matcher, .seed = test_random(&seed)};
        assert_int_equal(pthread_create(&threads[i], NULL, take_walk, &walks[i]), 0);
    }
    size_t masks = 0;
    size_t mistakes = 0;
    for (size_t i = 0; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        masks += walks[i].masks;
        mistakes += walks[i].mistakes;
    }
    assert_int_equal(mistakes, 0);

    matcher_free(matcher);
    token_trie_free(trie);
    return masks;
}

static void masks_equal_a_check_of_every_token(void **state)
{
    (void)state;
    size_t masks = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        masks += check_random_grammar(seed, MATCHER_CACHE_BYTES, 1);
    }
    assert_true(masks > 2000);
}

static void threads_share_a_cache_of_any_size(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 4000, MATCHER_CACHE_BYTES};
    size_t masks = 0;
    for (uint64_t seed = 1000; seed < 1150; seed++) {
        masks += check_random_grammar(seed, sizes[seed % ARRAY_LENGTH(sizes)], THREADS);
    }
    assert_true(masks > 1000);
}

static void applying_a_mask_keeps_only_its_scores(void **state)
{
    (void)state;
    const uint32_t mask[] = {UINT32_MAX, 0, 0x8421F00D, 0x15};
    float scores[101];
    for (size_t id = 0; id < ARRAY_LENGTH(scores); id++) {
        scores[id] = (float)id;
    }
    token_mask_apply(mask, scores, 100);
    for (token_id id = 0; id <= 100; id++) {
        assert_true(scores[id] == (token_mask_has(mask, id) ? (float)id : -INFINITY));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_equal_a_check_of_every_token),
        cmocka_unit_test(threads_share_a_cache_of_any_size),
        cmocka_unit_test(applying_a_mask_keeps_only_its_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
