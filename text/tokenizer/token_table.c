#include "text/tokenizer/token_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

/* The slot that holds the spelling, or the empty one where it belongs. */
static size_t find_slot(const struct token_table *table, struct piece spelling)
{
    size_t slot = hash_bytes(spelling.bytes, spelling.size).low & table->slot_mask;
    while (table->slots[slot] != TOKEN_ABSENT) {
        struct piece held = pieces_get(&table->spellings, (size_t)table->slots[slot]);
        if (held.size == spelling.size && memcmp(held.bytes, spelling.bytes, held.size) == 0) {
            break;
        }
        slot = (slot + 1) & table->slot_mask;
    }
    return slot;
}

token_id token_table_find(const struct token_table *table, struct piece spelling)
{
    return table->slots[find_slot(table, spelling)];
}

static void create_slots(struct token_table *table)
{
    size_t count = 1;
    while (count <= 2 * table->token_count) {
        count *= 2;
    }

    table->slot_mask = count - 1;
    table->slots = memory_allocate(count, sizeof *table->slots);
    for (size_t i = 0; i < count; i++) {
        table->slots[i] = TOKEN_ABSENT;
    }
}

/* Checks every id, and finds one more than the highest. */
static bool count_ids(json_t *vocab, size_t *id_count, struct error *error)
{
    for (void *entry = json_object_iter(vocab); entry != NULL;
         entry = json_object_iter_next(vocab, entry)) {
        const json_t *value = json_object_iter_value(entry);
        json_int_t id = json_integer_value(value);
        if (!json_is_integer(value) || id < 0 || id >= TOKEN_ID_LIMIT) {
            return error_set(error, ERROR_BAD_INPUT,
                             "the id of \"%.100s\" must be a whole number from 0 to %d",
                             json_object_iter_key(entry), TOKEN_ID_LIMIT - 1);
        }
        if ((size_t)id >= *id_count) {
            *id_count = (size_t)id + 1;
        }
    }
    return true;
}

static bool order_by_id(json_t *vocab, struct piece *by_id, struct error *error)
{
    for (void *entry = json_object_iter(vocab); entry != NULL;
         entry = json_object_iter_next(vocab, entry)) {
        const char *key = json_object_iter_key(entry);
        json_int_t id = json_integer_value(json_object_iter_value(entry));
        if (by_id[id].bytes != NULL) {
            return error_set(error, ERROR_BAD_INPUT, "\"%.100s\" and \"%.100s\" share the id %d",
                             by_id[id].bytes, key, (int)id);
        }
        by_id[id] = (struct piece){key, json_object_iter_key_len(entry)};
    }
    return true;
}

bool token_table_load(struct token_table *table, json_t *vocab, struct error *error)
{
    table->token_count = json_object_size(vocab);
    if (table->token_count == 0) {
        return error_set(error, ERROR_BAD_INPUT, "expected an object of tokens and their ids");
    }

    size_t id_count = 0;
    if (!count_ids(vocab, &id_count, error)) {
        return false;
    }

    create_slots(table);
    struct piece *by_id = memory_allocate(id_count, sizeof *by_id);
    bool ok = order_by_id(vocab, by_id, error);
    for (size_t id = 0; ok && id < id_count; id++) {
        pieces_push(&table->spellings, by_id[id]);
        if (by_id[id].bytes != NULL) {
            table->slots[find_slot(table, by_id[id])] = (token_id)id;
        }
    }

    free(by_id);
    return ok;
}

void token_table_free(struct token_table *table)
{
    pieces_free(&table->spellings);
    free(table->slots);
    *table = (struct token_table){0};
}
