#include "grammar/token_trie.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

struct spelling {
    const char *bytes;
    size_t size;
    token_id id;
};

static int compare_spellings(const void *left, const void *right)
{
    const struct spelling *a = left;
    const struct spelling *b = right;
    int order = memcmp(a->bytes, b->bytes, size_min(a->size, b->size));
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

static size_t shared_bytes(const struct spelling *a, const struct spelling *b)
{
    size_t size = 0;
    while (size < a->size && size < b->size && a->bytes[size] == b->bytes[size]) {
        size++;
    }
    return size;
}

/* Sorted spellings are already in preorder: each adds the nodes that the last one did not have. */
static void add_nodes(struct token_trie *trie, const struct spelling *sorted, uint32_t count)
{
    uint32_t *path = memory_allocate(trie->longest_bytes + 1, sizeof(*path));
    uint32_t node_count = 1;
    for (uint32_t i = 0; i < count; i++) {
        size_t shared = i == 0 ? 0 : shared_bytes(&sorted[i - 1], &sorted[i]);
        for (size_t depth = shared + 1; depth <= sorted[i].size; depth++) {
            path[depth] = node_count;
            trie->nodes[node_count++] = (struct token_trie_node){
                .first_token = i,
                .depth = (uint32_t)depth,
                .byte = (uint8_t)sorted[i].bytes[depth - 1],
            };
        }
        for (size_t depth = 1; depth <= sorted[i].size; depth++) {
            trie->nodes[path[depth]].end = node_count;
        }
        trie->tokens[i] = sorted[i].id;
    }
    trie->nodes[0].end = node_count;
    trie->nodes[node_count].first_token = count;
    free(path);
}

struct token_trie *token_trie_create(const struct vocabulary *vocabulary, size_t vocabulary_size)
{
    struct token_trie *trie = memory_allocate(1, sizeof(*trie));
    trie->vocabulary = vocabulary;
    trie->vocabulary_size = vocabulary_size;

    struct spelling *spellings = memory_allocate(vocabulary_size, sizeof(*spellings));
    uint32_t count = 0;
    for (token_id id = 0; (size_t)id < vocabulary_size; id++) {
        struct spelling spelling = {.id = id};
        spelling.bytes = vocabulary->token_bytes(vocabulary, id, &spelling.size);
        if (spelling.size > 0 && !token_list_contains(&vocabulary->eos_ids, id)) {
            spellings[count++] = spelling;
            trie->longest_bytes = (uint32_t)size_max(trie->longest_bytes, spelling.size);
        }
    }
    qsort(spellings, count, sizeof(*spellings), compare_spellings);

    size_t node_count = 1;
    for (size_t i = 0; i < count; i++) {
        size_t shared = i == 0 ? 0 : shared_bytes(&spellings[i - 1], &spellings[i]);
        node_count += spellings[i].size - shared;
    }
    trie->nodes = memory_allocate(node_count + 1, sizeof(*trie->nodes));
    trie->tokens = memory_allocate(count, sizeof(*trie->tokens));
    add_nodes(trie, spellings, count);

    free(spellings);
    return trie;
}

void token_trie_free(struct token_trie *trie)
{
    if (trie != NULL) {
        free(trie->nodes);
        free(trie->tokens);
        free(trie);
    }
}
