/* Prompts are cut into chunks, and form a tree. A row follows the paths of earlier rows for as many
 * chunks as it can, and the rest of it becomes a branch. Its key lists the turns that it took, so
 * that sorting by key walks the tree depth first.
 *
 * The daemon has no tokenizer. Equal bytes give equal tokens, but for a few at the end. */
#include "store/intake/item_order.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "store/items.h"

enum {
    /* One block of the KV cache in token ids, and about that in text. Less cannot be shared. */
    CHUNK_BYTES = 64
};

/* Where a row leaves an earlier one. It is big-endian, so that turns sort as bytes. */
struct turn {
    uint64_t inverse_depth; /* rows that stay longer with the earlier one come first */
    uint64_t start;
    uint64_t row;
};

struct item_order {
    struct database *database;
    struct item_order_options options;

    /* Of the rows so far, and of those that fill the first batches. */
    uint64_t item_count;
    uint64_t tokens;
    uint64_t opening_tokens;

    /* Of the row at hand. Each of `chunks` is a hash of the prompt up to that chunk's end. */
    uint64_t *chunks;
    size_t chunk_count;
    size_t chunk_capacity;
    struct buffer key;
};

struct item_order *item_order_begin(struct database *database,
                                    const struct item_order_options *options, struct error *error)
{
    /* Both are appended to. Only the small index of first chunks is written at random. */
    if (!database_run(database,
                      "CREATE TEMP TABLE branches (first_chunk INTEGER UNIQUE, turn BLOB,"
                      "  chunks BLOB);"
                      "CREATE TEMP TABLE waiting (key BLOB, row INTEGER, layout INTEGER,"
                      "  item_count INTEGER);",
                      error)) {
        return NULL;
    }

    struct item_order *order = memory_allocate(1, sizeof *order);
    order->database = database;
    order->options = *options;
    return order;
}

void item_order_free(struct item_order *order)
{
    if (order != NULL) {
        free(order->chunks);
        buffer_free(&order->key);
        free(order);
    }
}

static ProtobufCBinaryData input_of(const Sheaf__Row *row)
{
    if (row->messages_json != NULL) {
        return (ProtobufCBinaryData){strlen(row->messages_json), (uint8_t *)row->messages_json};
    }
    if (row->n_prompt_token_ids > 0) {
        size_t size = row->n_prompt_token_ids * sizeof *row->prompt_token_ids;
        return (ProtobufCBinaryData){size, (uint8_t *)row->prompt_token_ids};
    }
    return row->prompt;
}

static void cut_into_chunks(struct item_order *order, const Sheaf__Row *row)
{
    ProtobufCBinaryData input = input_of(row);
    order->chunk_count = order->options.ignores_prefixes ? 0 : input.len / CHUNK_BYTES;
    order->chunks = memory_grow(order->chunks, &order->chunk_capacity, order->chunk_count + 1,
                                sizeof *order->chunks);

    /* A template's variables can change all that it renders. */
    const char *variables = row->chat_template_kwargs_json;
    struct hash hash = variables ? hash_bytes(variables, strlen(variables)) : (struct hash){0};
    for (size_t i = 0; i < order->chunk_count; i++) {
        hash = hash_chain(hash, input.data + i * CHUNK_BYTES, CHUNK_BYTES);
        order->chunks[i] = hash.low;
    }
}

/* When the row should start, counted in the tokens that the job generates before it. While it runs,
 * the other slots generate as many tokens as it does, so it starts that much ahead of its place in
 * the file. The rows that fill the first batches start at once anyway, and stay where they are. */
static uint64_t plan_start(struct item_order *order, uint64_t item_count, uint64_t max_tokens)
{
    uint64_t place = order->tokens;
    order->tokens += item_count * max_tokens;

    if (order->item_count < order->options.slot_count) {
        order->item_count += item_count;
        order->opening_tokens = order->tokens;
        return place;
    }
    return place - size_min(order->options.slot_count * max_tokens, place - order->opening_tokens);
}

/* Follows the branch that begins with the row's chunk at `*depth` for as long as the two agree.
 * Without such a branch, the depth stays. */
static bool follow_branch(struct item_order *order, size_t *depth, struct error *error)
{
    struct query query = query_start(
        order->database, "SELECT turn, chunks FROM temp.branches WHERE first_chunk = ?");
    query_bind_number(&query, order->chunks[*depth]);

    if (query_next(&query)) {
        query_bytes(&query, 0, buffer_extend(&order->key, sizeof(struct turn)),
                    sizeof(struct turn));

        const char *chunk = sqlite3_column_blob(query.statement, 1);
        const char *end = chunk + sqlite3_column_bytes(query.statement, 1);
        while (chunk < end && *depth < order->chunk_count &&
               memcmp(chunk, &order->chunks[*depth], sizeof *order->chunks) == 0) {
            chunk += sizeof *order->chunks;
            ++*depth;
        }
    }
    return query_end(&query, error);
}

static bool add_branch(struct item_order *order, size_t depth, const struct turn *turn,
                       struct error *error)
{
    struct query query = query_start(order->database, "INSERT INTO temp.branches VALUES (?, ?, ?)");
    query_bind_number(&query, order->chunks[depth]);
    query_bind_bytes(&query, turn, sizeof *turn);
    query_bind_bytes(&query, &order->chunks[depth],
                     (order->chunk_count - depth) * sizeof *order->chunks);
    return query_execute(&query, error);
}

static bool make_key(struct item_order *order, const Sheaf__Row *row, uint64_t start,
                     struct error *error)
{
    cut_into_chunks(order, row);
    buffer_truncate(&order->key, 0);

    size_t depth = 0;
    for (bool goes_on = true; goes_on && depth < order->chunk_count;) {
        size_t before = depth;
        if (!follow_branch(order, &depth, error)) {
            return false;
        }
        goes_on = depth > before;
    }

    struct turn turn = {htobe64(UINT64_MAX - depth), htobe64(start), htobe64(row->index)};
    buffer_append(&order->key, &turn, sizeof turn);
    return depth == order->chunk_count || add_branch(order, depth, &turn, error);
}

bool item_order_add(struct item_order *order, const Sheaf__Row *row, struct item_layout layout,
                    uint64_t max_tokens, struct error *error)
{
    if (!make_key(order, row, plan_start(order, layout.item_count, max_tokens), error)) {
        return false;
    }

    struct query query =
        query_start(order->database, "INSERT INTO temp.waiting VALUES (?, ?, ?, ?)");
    query_bind_bytes(&query, order->key.data, order->key.size);
    query_bind_number(&query, row->index);
    query_bind_number(&query, layout.id);
    query_bind_number(&query, layout.item_count);
    return query_execute(&query, error);
}

bool item_order_end(struct item_order *order, struct progress *progress, struct error *error)
{
    struct query query = query_start(
        order->database, "SELECT row, layout, item_count FROM temp.waiting ORDER BY key");

    bool ok = true;
    while (ok && query_next(&query)) {
        struct item_layout layout = {query_number(&query, 1), query_number(&query, 2)};
        ok = items_append(order->database, query_number(&query, 0), layout, progress, error);
    }
    return query_end(&query, error) && ok &&
           database_run(order->database, "DROP TABLE temp.waiting; DROP TABLE temp.branches",
                        error);
}
