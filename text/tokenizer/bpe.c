#include "text/tokenizer/bpe.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/field.h"

enum {
    NO_SYMBOL = -1,
    POSITION_BITS = 32,
};

/* A symbol of a word. One that has joined its left neighbour has the id TOKEN_ABSENT. */
struct symbol {
    token_id id;
    int32_t previous;
    int32_t next;
};

/* A binary min-heap of candidate merges. Each has its rank above the position of its left symbol,
 * so that one comparison orders by both. */
struct heap {
    uint64_t *keys;
    size_t count;
    size_t capacity;
};

struct word {
    struct symbol *symbols;
    int32_t count;
    size_t capacity;
    struct heap candidates;
};

static void heap_push(struct heap *heap, uint64_t key)
{
    heap->keys = memory_grow(heap->keys, &heap->capacity, heap->count + 1, sizeof key);

    size_t hole = heap->count++;
    while (hole > 0 && heap->keys[(hole - 1) / 2] > key) {
        heap->keys[hole] = heap->keys[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap->keys[hole] = key;
}

static uint64_t heap_pop(struct heap *heap)
{
    uint64_t least = heap->keys[0];
    uint64_t last = heap->keys[--heap->count];

    size_t hole = 0;
    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        if (child + 1 < heap->count && heap->keys[child + 1] < heap->keys[child]) {
            child++;
        }
        if (last <= heap->keys[child]) {
            break;
        }
        heap->keys[hole] = heap->keys[child];
        hole = child;
    }
    heap->keys[hole] = last;
    return least;
}

static void add_symbol(struct word *word, token_id id)
{
    assert(word->count < INT32_MAX);
    int32_t position = word->count++;
    word->symbols =
        memory_grow(word->symbols, &word->capacity, (size_t)word->count, sizeof *word->symbols);

    word->symbols[position] = (struct symbol){id, .previous = NO_SYMBOL, .next = NO_SYMBOL};
    if (position > 0) {
        word->symbols[position].previous = position - 1;
        word->symbols[position - 1].next = position;
    }
}

/* False, adding nothing, unless every byte has a token. */
static bool add_bytes(const struct bpe *bpe, struct piece character, struct word *word)
{
    for (size_t i = 0; i < character.size; i++) {
        if (bpe->byte_ids[(uint8_t)character.bytes[i]] == TOKEN_ABSENT) {
            return false;
        }
    }

    for (size_t i = 0; i < character.size; i++) {
        add_symbol(word, bpe->byte_ids[(uint8_t)character.bytes[i]]);
    }
    return true;
}

static bool split_characters(const struct bpe *bpe, struct piece text, struct word *word,
                             struct error *error)
{
    word->count = 0;

    /* As in `tokenizers`, an unknown token waits, and byte tokens that follow it pass it. */
    bool unknown_waits = false;
    for (size_t end = 0; end < text.size;) {
        size_t start = end;
        utf8_next(text.bytes, &end);
        struct piece character = piece_slice(text, start, end);
        token_id id = token_table_find(&bpe->tokens, character);

        bool is_known = id != TOKEN_ABSENT;
        if (!is_known && (add_bytes(bpe, character, word) || !bpe->keep_unknown)) {
            continue;
        }
        if (!is_known && bpe->unknown_id == TOKEN_ABSENT) {
            return error_set(error, ERROR_BAD_INPUT,
                             "the text needs the \"unk_token\", which the vocabulary lacks");
        }

        if (unknown_waits && (is_known || !bpe->fuse_unknown)) {
            add_symbol(word, bpe->unknown_id);
        }
        if (is_known) {
            add_symbol(word, id);
        }
        unknown_waits = !is_known;
    }

    if (unknown_waits) {
        add_symbol(word, bpe->unknown_id);
    }
    return true;
}

/* The merge of the symbol at `position` with the next; NULL when there is none. */
static const struct merge *merge_at(const struct bpe *bpe, const struct word *word,
                                    int32_t position)
{
    if (position == NO_SYMBOL) {
        return NULL;
    }

    const struct symbol *left = &word->symbols[position];
    if (left->id == TOKEN_ABSENT || left->next == NO_SYMBOL) {
        return NULL;
    }
    return merge_table_find(&bpe->merges, left->id, word->symbols[left->next].id);
}

static void propose(const struct bpe *bpe, struct word *word, int32_t position)
{
    const struct merge *merge = merge_at(bpe, word, position);
    if (merge != NULL) {
        heap_push(&word->candidates, ((uint64_t)merge->rank << POSITION_BITS) | (uint32_t)position);
    }
}

static void join(struct word *word, int32_t position, token_id joined)
{
    struct symbol *left = &word->symbols[position];
    struct symbol *right = &word->symbols[left->next];

    left->id = joined;
    left->next = right->next;
    right->id = TOKEN_ABSENT;
    if (left->next != NO_SYMBOL) {
        word->symbols[left->next].previous = position;
    }
}

static void merge_all(const struct bpe *bpe, struct word *word)
{
    for (int32_t position = 0; position < word->count; position++) {
        propose(bpe, word, position);
    }

    while (word->candidates.count > 0) {
        uint64_t candidate = heap_pop(&word->candidates);
        int32_t position = (int32_t)(candidate & UINT32_MAX);

        /* A candidate is stale once either of its symbols has joined another. */
        const struct merge *merge = merge_at(bpe, word, position);
        if (merge != NULL && merge->rank == candidate >> POSITION_BITS) {
            join(word, position, merge->joined);
            propose(bpe, word, word->symbols[position].previous);
            propose(bpe, word, position);
        }
    }
}

static bool encode_word(const struct bpe *bpe, struct piece text, struct word *word,
                        struct token_list *out, struct error *error)
{
    if (bpe->ignore_merges) {
        token_id whole = token_table_find(&bpe->tokens, text);
        if (whole != TOKEN_ABSENT) {
            token_list_push(out, whole);
            return true;
        }
    }

    if (!split_characters(bpe, text, word, error)) {
        return false;
    }
    merge_all(bpe, word);

    for (int32_t position = 0; position < word->count; position++) {
        if (word->symbols[position].id != TOKEN_ABSENT) {
            token_list_push(out, word->symbols[position].id);
        }
    }
    return true;
}

bool bpe_encode(const struct bpe *bpe, const struct pieces *words, struct token_list *out,
                struct error *error)
{
    struct word word = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < words->count; i++) {
        ok = encode_word(bpe, pieces_get(words, i), &word, out, error);
    }

    free(word.symbols);
    free(word.candidates.keys);
    return ok;
}

static bool is_off(const json_t *option)
{
    return option == NULL || json_is_null(option) || json_is_false(option) ||
           (json_is_string(option) && json_string_length(option) == 0) ||
           (json_is_number(option) && json_number_value(option) == 0);
}

static bool check_supported(const json_t *model, struct error *error)
{
    static const char *const unsupported[] = {
        "dropout",
        "continuing_subword_prefix",
        "end_of_word_suffix",
    };

    /* Older files, GPT-2's among them, give no type. */
    struct piece type = {.bytes = "BPE"};
    if (!field_text(model, "type", &type, error)) {
        return false;
    }
    if (strcmp(type.bytes, "BPE") != 0) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not supported", type.bytes);
    }

    for (size_t i = 0; i < ARRAY_LENGTH(unsupported); i++) {
        if (!is_off(json_object_get(model, unsupported[i]))) {
            return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not supported", unsupported[i]);
        }
    }
    return true;
}

static void find_byte_ids(struct bpe *bpe, bool byte_fallback)
{
    for (size_t byte = 0; byte < ARRAY_LENGTH(bpe->byte_ids); byte++) {
        char name[sizeof "<0x00>"];
        snprintf(name, sizeof name, "<0x%02zX>", byte);
        struct piece spelling = {name, sizeof name - 1};
        bpe->byte_ids[byte] =
            byte_fallback ? token_table_find(&bpe->tokens, spelling) : TOKEN_ABSENT;
    }
}

bool bpe_load(struct bpe *bpe, const json_t *model, struct error *error)
{
    if (!json_is_object(model)) {
        return error_set(error, ERROR_BAD_INPUT, "expected an object");
    }

    struct piece unknown = {0};
    bool byte_fallback = false;
    if (!check_supported(model, error) || !field_text(model, "unk_token", &unknown, error) ||
        !field_flag(model, "byte_fallback", &byte_fallback, error) ||
        !field_flag(model, "fuse_unk", &bpe->fuse_unknown, error) ||
        !field_flag(model, "ignore_merges", &bpe->ignore_merges, error)) {
        return false;
    }

    if (!token_table_load(&bpe->tokens, json_object_get(model, "vocab"), error)) {
        return error_prefix(error, "vocab");
    }
    bpe->keep_unknown = unknown.bytes != NULL;
    bpe->unknown_id = bpe->keep_unknown ? token_table_find(&bpe->tokens, unknown) : TOKEN_ABSENT;
    find_byte_ids(bpe, byte_fallback);

    const json_t *merges = field_list(model, "merges", error);
    return merges != NULL && merge_table_load(&bpe->merges, merges, &bpe->tokens, error);
}

void bpe_free(struct bpe *bpe)
{
    token_table_free(&bpe->tokens);
    merge_table_free(&bpe->merges);
}
