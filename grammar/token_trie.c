#include "grammar/token_trie.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "grammar/plain_text.h"
#include "grammar/token_mask.h"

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
static void add_nodes(struct token_tree *tree, const struct spelling *sorted, uint32_t count)
{
    uint32_t *path = memory_allocate(tree->longest_bytes + 1, sizeof(*path));
    uint32_t node_count = 1;
    for (uint32_t i = 0; i < count; i++) {
        size_t shared = i == 0 ? 0 : shared_bytes(&sorted[i - 1], &sorted[i]);
        for (size_t depth = shared + 1; depth <= sorted[i].size; depth++) {
            path[depth] = node_count;
            tree->nodes[node_count++] = (struct token_trie_node){
                .first_token = i,
                .depth = (uint32_t)depth,
                .byte = (uint8_t)sorted[i].bytes[depth - 1],
            };
        }
        for (size_t depth = 1; depth <= sorted[i].size; depth++) {
            tree->nodes[path[depth]].end = node_count;
        }
        tree->tokens[i] = sorted[i].id;
    }
    tree->nodes[0].end = node_count;
    tree->nodes[node_count].first_token = count;
    free(path);
}

static void build_tree(struct token_tree *tree, struct spelling *spellings, uint32_t count)
{
    qsort(spellings, count, sizeof(*spellings), compare_spellings);

    size_t node_count = 1;
    for (size_t i = 0; i < count; i++) {
        size_t shared = i == 0 ? 0 : shared_bytes(&spellings[i - 1], &spellings[i]);
        node_count += spellings[i].size - shared;
        tree->longest_bytes = (uint32_t)size_max(tree->longest_bytes, spellings[i].size);
    }
    tree->nodes = memory_allocate(node_count + 1, sizeof(*tree->nodes));
    tree->tokens = memory_allocate(count, sizeof(*tree->tokens));
    add_nodes(tree, spellings, count);
}

static void build_plain_masks(struct token_trie *trie, const struct spelling *plain, size_t count)
{
    size_t word_count = token_mask_words(trie->vocabulary_size);
    for (size_t length = 0; length <= TOKEN_TRIE_SHORT_BYTES; length++) {
        trie->plain_masks[length] = memory_allocate(word_count, sizeof(uint32_t));
    }
    for (size_t i = 0; i < count; i++) {
        token_mask_add(trie->plain_masks[utf8_count(plain[i].bytes, plain[i].size)], plain[i].id);
    }
    for (size_t length = 1; length <= TOKEN_TRIE_SHORT_BYTES; length++) {
        token_mask_add_all(trie->plain_masks[length], trie->plain_masks[length - 1], word_count);
    }
}

static enum token_tree_kind tree_of(const struct spelling *spelling)
{
    if (spelling->size > TOKEN_TRIE_SHORT_BYTES) {
        return TOKEN_TREE_LONG;
    }
    return plain_text_is(spelling->bytes, spelling->size) ? TOKEN_TREE_PLAIN : TOKEN_TREE_SHORT;
}

struct token_trie *token_trie_create(const struct vocabulary *vocabulary, size_t vocabulary_size)
{
    struct token_trie *trie = memory_allocate(1, sizeof(*trie));
    trie->vocabulary = vocabulary;
    trie->vocabulary_size = vocabulary_size;

    struct spelling *spellings[TOKEN_TREE_COUNT];
    uint32_t counts[TOKEN_TREE_COUNT] = {0};
    for (size_t kind = 0; kind < TOKEN_TREE_COUNT; kind++) {
        spellings[kind] = memory_allocate(vocabulary_size, sizeof(struct spelling));
    }
    for (token_id id = 0; (size_t)id < vocabulary_size; id++) {
        struct spelling spelling = {.id = id};
        spelling.bytes = vocabulary->token_bytes(vocabulary, id, &spelling.size);
        if (spelling.size > 0 && !token_list_contains(&vocabulary->eos_ids, id)) {
            enum token_tree_kind kind = tree_of(&spelling);
            spellings[kind][counts[kind]++] = spelling;
        }
    }

    build_plain_masks(trie, spellings[TOKEN_TREE_PLAIN], counts[TOKEN_TREE_PLAIN]);
    for (size_t kind = 0; kind < TOKEN_TREE_COUNT; kind++) {
        build_tree(&trie->trees[kind], spellings[kind], counts[kind]);
        free(spellings[kind]);
    }
    return trie;
}

void token_trie_free(struct token_trie *trie)
{
    if (trie == NULL) {
        return;
    }

    for (size_t kind = 0; kind < TOKEN_TREE_COUNT; kind++) {
        free(trie->trees[kind].nodes);
        free(trie->trees[kind].tokens);
    }
    for (size_t length = 0; length <= TOKEN_TRIE_SHORT_BYTES; length++) {
        free(trie->plain_masks[length]);
    }
    free(trie);
}
