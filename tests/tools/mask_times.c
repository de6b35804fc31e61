/* Times token masks for scripts/benchmark/masks.py. The input is the vocabulary, as an array of
 * arrays of bytes whose last is end-of-sequence, then any number of {"schema": TEXT, "walks":
 * [[ID]]}. Each is answered by the CPU seconds taken to compile, and to mask and take every token,
 * starting from an empty cache. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/json.h"
#include "base/memory.h"
#include "grammar/matcher.h"
#include "grammar/schema/schema.h"

struct listed_vocabulary {
    struct vocabulary base;
    struct buffer *tokens;
};

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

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

/* False if a mask leaves out the walk's token. */
static bool follow(struct matcher *matcher, const json_t *walk, uint32_t *mask)
{
    token_id *ids = memory_allocate(json_array_size(walk), sizeof(*ids));
    struct matcher_text text = {.ids = ids};
    bool allowed = true;
    for (; allowed && text.count < json_array_size(walk); text.count++) {
        token_id id = (token_id)json_integer_value(json_array_get(walk, text.count));
        matcher_mask(matcher, &text, mask);
        allowed = token_mask_has(mask, id);
        text.state = matcher_advance(matcher, &text, id);
        ids[text.count] = id;
    }
    free(ids);
    return allowed;
}

static bool answer(const struct token_trie *trie, const json_t *request, struct error *error)
{
    const json_t *schema = json_object_get(request, "schema");
    const json_t *walks = json_object_get(request, "walks");

    double start = thread_seconds();
    struct grammar *grammar =
        schema_compile(json_string_value(schema), json_string_length(schema), error);
    if (grammar == NULL) {
        return false;
    }
    struct matcher *matcher = matcher_create(grammar, trie, MATCHER_CACHE_BYTES);
    uint32_t *mask = memory_allocate(token_mask_words(trie->vocabulary_size), sizeof(*mask));
    double compiled = thread_seconds();

    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(walks); i++) {
        ok = follow(matcher, json_array_get(walks, i), mask) ||
             error_set(error, ERROR_BAD_INPUT, "walk %zu is not allowed", i);
    }
    printf("%.9f %.9f\n", compiled - start, thread_seconds() - compiled);

    free(mask);
    matcher_free(matcher);
    grammar_free(grammar);
    return ok;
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

    struct error error = {0};
    bool ok = true;
    json_t *request = NULL;
    while (ok && (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)) != NULL) {
        ok = answer(trie, request, &error);
        json_decref(request);
    }
    fputs(error.message, stderr);

    token_trie_free(trie);
    for (size_t id = 0; id < count; id++) {
        buffer_free(&vocabulary.tokens[id]);
    }
    free(vocabulary.tokens);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
