#include "text/tokenizer/gguf/scores.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/field.h"

enum {
    TOKEN_LIMIT_BYTES = 256,
    MERGE_LIMIT = 1 << 22,
};

struct scored_token {
    double score;
    size_t id;
};

static int compare_best_first(const void *left, const void *right)
{
    const struct scored_token *a = left;
    const struct scored_token *b = right;
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    return (a->id > b->id) - (a->id < b->id);
}

/* Lists the normal tokens, best first. */
static bool rank_tokens(const struct gguf_tokens *tokens, struct scored_token *ranked,
                        size_t *count, struct error *error)
{
    const json_t *scores = json_object_get(tokens->metadata, GGUF_KEY("scores"));
    for (size_t id = 0; id < json_array_size(tokens->spellings); id++) {
        const json_t *score = json_array_get(scores, id);
        if (!gguf_tokens_is_normal(tokens, id)) {
            continue;
        }
        if (!json_is_number(score)) {
            return error_set(error, ERROR_BAD_INPUT, "token %zu has no finite score", id);
        }
        ranked[(*count)++] = (struct scored_token){json_number_value(score), id};
    }

    qsort(ranked, *count, sizeof *ranked, compare_best_first);
    if (*count > 1 && ranked[0].score == ranked[*count - 1].score) {
        return error_set(error, ERROR_BAD_INPUT,
                         "all are equal, so the order of the merges is lost; convert the model "
                         "again with its tokenizer.model");
    }
    return true;
}

/* The normal token with this spelling, or NULL. */
static json_t *find_normal(const struct gguf_tokens *tokens, const json_t *vocab,
                           struct piece spelling)
{
    const json_t *found = json_object_getn(vocab, spelling.bytes, spelling.size);
    size_t id = (size_t)json_integer_value(found);
    bool is_normal = found != NULL && gguf_tokens_is_normal(tokens, id);
    return is_normal ? json_array_get(tokens->spellings, id) : NULL;
}

static bool add_merges(const struct gguf_tokens *tokens, const json_t *vocab, size_t id,
                       json_t *merges, struct error *error)
{
    struct piece whole = field_piece(json_array_get(tokens->spellings, id));
    if (whole.size > TOKEN_LIMIT_BYTES) {
        return error_set(error, ERROR_BAD_INPUT, "token %zu is over the limit of %d bytes", id,
                         TOKEN_LIMIT_BYTES);
    }

    for (size_t cut = 1; cut < whole.size; cut++) {
        if (utf8_is_continuation(whole.bytes[cut])) {
            continue;
        }

        json_t *left = find_normal(tokens, vocab, piece_slice(whole, 0, cut));
        json_t *right = find_normal(tokens, vocab, piece_slice(whole, cut, whole.size));
        if (left != NULL && right != NULL) {
            json_array_append_new(merges, json_pack("[OO]", left, right));
        }
    }

    return json_array_size(merges) <= MERGE_LIMIT ||
           error_set(error, ERROR_BAD_INPUT, "they make more than %d merges", MERGE_LIMIT);
}

json_t *gguf_scores_to_merges(const struct gguf_tokens *tokens, const json_t *vocab,
                              struct error *error)
{
    struct scored_token *ranked =
        memory_allocate(json_array_size(tokens->spellings), sizeof *ranked);
    size_t count = 0;
    json_t *merges = json_array();

    bool ok = rank_tokens(tokens, ranked, &count, error);
    for (size_t i = 0; ok && i < count; i++) {
        ok = add_merges(tokens, vocab, ranked[i].id, merges, error);
    }
    free(ranked);

    if (!ok) {
        error_prefix(error, GGUF_KEY("scores"));
        json_decref(merges);
        return NULL;
    }
    return merges;
}
