#include "text/tokenizer/merge_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"

#define GOLDEN_RATIO_64 UINT64_C(0x9E3779B97F4A7C15)
#define HEADER_LINE "#version"

/* The slot that holds the pair, or the empty one where it belongs. */
static struct merge *find_slot(const struct merge_table *table, token_id left, token_id right)
{
    uint64_t pair = (uint64_t)left * TOKEN_ID_LIMIT + (uint64_t)right;
    size_t index = (pair * GOLDEN_RATIO_64) >> 32;
    for (;; index++) {
        struct merge *slot = &table->slots[index & table->slot_mask];
        if (slot->rank == 0 || (slot->left == left && slot->right == right)) {
            return slot;
        }
    }
}

const struct merge *merge_table_find(const struct merge_table *table, token_id left, token_id right)
{
    const struct merge *slot = find_slot(table, left, right);
    return slot->rank != 0 ? slot : NULL;
}

static bool read_pair(const json_t *entry, struct piece *left, struct piece *right)
{
    if (json_is_string(entry)) {
        struct piece line = field_piece(entry);
        const char *space = memchr(line.bytes, ' ', line.size);
        if (space == NULL) {
            return false;
        }

        *left = piece_slice(line, 0, (size_t)(space - line.bytes));
        *right = piece_slice(line, left->size + 1, line.size);
        return memchr(right->bytes, ' ', right->size) == NULL;
    }

    *left = field_piece(json_array_get(entry, 0));
    *right = field_piece(json_array_get(entry, 1));
    return json_array_size(entry) == 2 && left->bytes != NULL && right->bytes != NULL;
}

static bool look_up(const struct token_table *tokens, struct piece spelling, token_id *id,
                    struct error *error)
{
    *id = token_table_find(tokens, spelling);
    if (*id == TOKEN_ABSENT) {
        return error_set(error, ERROR_BAD_INPUT, "\"%.*s\" is not in the vocabulary",
                         (int)spelling.size, spelling.bytes);
    }
    return true;
}

static bool read_merge(const json_t *entry, const struct token_table *tokens, struct buffer *joined,
                       struct merge *merge, struct error *error)
{
    struct piece left;
    struct piece right;
    if (!read_pair(entry, &left, &right)) {
        return error_set(error, ERROR_BAD_INPUT, "expected \"a b\" or [\"a\", \"b\"]");
    }

    buffer_truncate(joined, 0);
    buffer_append(joined, left.bytes, left.size);
    buffer_append(joined, right.bytes, right.size);

    return look_up(tokens, left, &merge->left, error) &&
           look_up(tokens, right, &merge->right, error) &&
           look_up(tokens, (struct piece){joined->data, joined->size}, &merge->joined, error);
}

/* Files converted from merges.txt may keep its first line. */
static bool is_header(const json_t *entry)
{
    const char *line = json_string_value(entry);
    return line != NULL && strncmp(line, HEADER_LINE, strlen(HEADER_LINE)) == 0;
}

bool merge_table_load(struct merge_table *table, const json_t *merges,
                      const struct token_table *tokens, struct error *error)
{
    size_t slot_count = 1;
    while (slot_count <= 2 * json_array_size(merges)) {
        slot_count *= 2;
    }
    table->slots = memory_allocate(slot_count, sizeof *table->slots);
    table->slot_mask = slot_count - 1;

    struct buffer joined = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(merges); i++) {
        const json_t *entry = json_array_get(merges, i);
        if (is_header(entry)) {
            continue;
        }

        struct merge merge = {.rank = (uint32_t)i + 1};
        if (read_merge(entry, tokens, &joined, &merge, error)) {
            /* A repeated pair takes its last rank, as in `tokenizers`. */
            *find_slot(table, merge.left, merge.right) = merge;
        } else {
            ok = error_prefix(error, "merges[%zu]", i);
        }
    }

    buffer_free(&joined);
    return ok;
}

void merge_table_free(struct merge_table *table)
{
    free(table->slots);
    *table = (struct merge_table){0};
}
