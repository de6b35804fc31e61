/* Times token masks for scripts/benchmark/masks.py. The input is the vocabulary, as an array of
 * arrays of bytes whose last is end-of-sequence, then any number of {"schema" or "regex": TEXT,
 * "walks": [[ID]]}. Each starts from an empty cache, and is answered by a line of JSON: the
 * nanoseconds taken to compile, and for each walk to mask and take each token. A walk ends before a
 * token that is not allowed. The answer is null for a constraint that does not compile.
 *
 * With "wanders": true, such a token gives way to the next id that is allowed, and the answer has
 * the tokens taken in place of their times. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "grammar/matcher.h"
#include "grammar/regex.h"
#include "grammar/schema/schema.h"

struct listed_vocabulary {
    struct vocabulary base;
    struct buffer *tokens;
};

static const char *listed_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct buffer *token = &((const struct listed_vocabulary *)vocabulary)->tokens[id];
    *size = token->size;
    return token->data;
}

static struct buffer *read_tokens(const json_t *listing)
{
    struct buffer *tokens = memory_allocate(json_array_size(listing), sizeof(*tokens));
    for (size_t id = 0; id < json_array_size(listing); id++) {
        const json_t *bytes = json_array_get(listing, id);
        for (size_t i = 0; i < json_array_size(bytes); i++) {
            buffer_append_byte(&tokens[id], (char)json_integer_value(json_array_get(bytes, i)));
        }
    }
    return tokens;
}

static void follow(struct matcher *matcher, const json_t *walk, uint32_t *mask, json_t *times)
{
    token_id *ids = memory_allocate(json_array_size(walk), sizeof(*ids));
    for (struct matcher_text text = {.ids = ids}; text.count < json_array_size(walk);
         text.count++) {
        token_id id = (token_id)json_integer_value(json_array_get(walk, text.count));
        uint64_t start_ns = clock_now_ns();
        matcher_mask(matcher, &text, mask);
        text.state = matcher_advance(matcher, &text, id);
        uint64_t taken_ns = clock_now_ns() - start_ns;

        if (!token_mask_has(mask, id)) {
            break;
        }
        ids[text.count] = id;
        json_array_append_new(times, json_integer((json_int_t)taken_ns));
    }
    free(ids);
}

static void wander(struct matcher *matcher, const json_t *wishes, uint32_t *mask, token_id size,
                   json_t *taken)
{
    token_id *ids = memory_allocate(json_array_size(wishes), sizeof(*ids));
    struct matcher_text text = {.ids = ids};
    for (; text.count < json_array_size(wishes) && matcher_mask(matcher, &text, mask);
         text.count++) {
        token_id id = (token_id)json_integer_value(json_array_get(wishes, text.count));
        while (!token_mask_has(mask, id)) {
            id = (id + 1) % size;
        }
        text.state = matcher_advance(matcher, &text, id);
        ids[text.count] = id;
        json_array_append_new(taken, json_integer(id));
    }
    free(ids);
}

static json_t *answer(const struct token_trie *trie, const json_t *request)
{
    const json_t *regex = json_object_get(request, "regex");
    const json_t *text = regex != NULL ? regex : json_object_get(request, "schema");
    grammar_compiler *compile = regex != NULL ? regex_compile : schema_compile;

    uint64_t start_ns = clock_now_ns();
    struct error error;
    struct grammar *grammar = compile(json_string_value(text), json_string_length(text), &error);
    if (grammar == NULL) {
        return json_null();
    }
    struct matcher *matcher = matcher_create(grammar, trie, MATCHER_CACHE_BYTES);
    grammar_free(grammar);
    json_int_t compile_ns = (json_int_t)(clock_now_ns() - start_ns);

    uint32_t *mask = memory_allocate(token_mask_words(trie->vocabulary_size), sizeof(*mask));
    const json_t *walks = json_object_get(request, "walks");
    json_t *times = json_array();
    for (size_t i = 0; i < json_array_size(walks); i++) {
        json_t *steps = json_array();
        if (json_is_true(json_object_get(request, "wanders"))) {
            wander(matcher, json_array_get(walks, i), mask, (token_id)trie->vocabulary_size, steps);
        } else {
            follow(matcher, json_array_get(walks, i), mask, steps);
        }
        json_array_append_new(times, steps);
    }

    free(mask);
    matcher_free(matcher);
    return json_pack("{sI so}", "compile", compile_ns, "walks", times);
}

int main(void)
{
    json_t *listing = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    size_t count = json_array_size(listing);
    token_id eos = (token_id)count - 1;
    struct listed_vocabulary vocabulary = {
        .base = {.eos_ids = {.ids = &eos, .count = 1}, .token_bytes = listed_bytes},
        .tokens = read_tokens(listing),
    };
    json_decref(listing);
    struct token_trie *trie = token_trie_create(&vocabulary.base, count);

    json_t *request = NULL;
    while ((request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)) != NULL) {
        json_t *reply = answer(trie, request);
        json_dumpf(reply, stdout, JSON_ENCODE_ANY);
        putchar('\n');
        fflush(stdout);
        json_decref(reply);
        json_decref(request);
    }

    token_trie_free(trie);
    for (size_t id = 0; id < count; id++) {
        buffer_free(&vocabulary.tokens[id]);
    }
    free(vocabulary.tokens);
    return EXIT_SUCCESS;
}
