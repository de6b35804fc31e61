/* A vocabulary's tokens, arranged by their bytes. Immutable, and shared between threads and
 * constraints. Building one takes some milliseconds, so do it once for a vocabulary.
 *
 * The tokens are divided among three trees. Nearly all are plain, and free text allows those
 * together, with no walk. Only the few long ones can tell large counts of a repeat apart. */
#pragma once

#include <stdint.h>

#include "grammar/vocabulary.h"

enum {
    TOKEN_TRIE_SHORT_BYTES = 24
};

enum token_tree_kind {
    TOKEN_TREE_PLAIN, /* short, and plain text as plain_text.h defines it */
    TOKEN_TREE_SHORT, /* the other short ones */
    TOKEN_TREE_LONG,
    TOKEN_TREE_COUNT,
};

/* Nodes are stored in preorder; node 0 is the root. */
struct token_trie_node {
    uint32_t end;         /* the first node that is not below this one */
    uint32_t first_token; /* its tokens run from here to the next node's `first_token` */
    uint32_t depth;
    uint8_t byte;
};

struct token_tree {
    struct token_trie_node *nodes; /* [nodes[0].end + 1]; the last only closes a run of tokens */
    token_id *tokens;
    uint32_t longest_bytes;
};

struct token_trie {
    const struct vocabulary *vocabulary;
    size_t vocabulary_size;
    struct token_tree trees[TOKEN_TREE_COUNT];

    /* For each count, the mask of the plain tree's tokens with at most so many characters. */
    uint32_t *plain_masks[TOKEN_TRIE_SHORT_BYTES + 1];
};

/* Holds the ids below `vocabulary_size`, except end-of-sequence tokens and those without bytes.
 * The vocabulary must outlive it. */
struct token_trie *token_trie_create(const struct vocabulary *vocabulary, size_t vocabulary_size);

/* Accepts NULL. */
void token_trie_free(struct token_trie *trie);
