#include "text/tokenizer/added_tokens.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/unicode.h"

enum {
    ROOT = 0,
    NORMALIZED_ROOT = 1,
    NO_NODE = 0, /* a root is nobody's child or sibling */
};

/* The contents form a trie, in which each node's children are a linked list. A second trie holds
 * what the normalizer makes of the `normalized` ones. */
struct trie_node {
    char byte;
    size_t first_child;
    size_t next_sibling;
    struct added_token *token; /* the one that ends here, or NULL */
};

static size_t find_child(const struct added_tokens *added, size_t parent, char byte)
{
    size_t child = added->nodes[parent].first_child;
    while (child != NO_NODE && added->nodes[child].byte != byte) {
        child = added->nodes[child].next_sibling;
    }
    return child;
}

static size_t add_node(struct added_tokens *added, struct trie_node node)
{
    added->nodes =
        memory_grow(added->nodes, &added->node_capacity, added->node_count + 1, sizeof node);
    added->nodes[added->node_count] = node;
    return added->node_count++;
}

/* The node at which `content` ends, made if need be. */
static struct trie_node *add_path(struct added_tokens *added, size_t root, struct piece content)
{
    size_t node = root;
    for (size_t i = 0; i < content.size; i++) {
        size_t child = find_child(added, node, content.bytes[i]);
        if (child == NO_NODE) {
            size_t sibling = added->nodes[node].first_child;
            child = add_node(added, (struct trie_node){content.bytes[i], .next_sibling = sibling});
            added->nodes[node].first_child = child;
        }
        node = child;
    }
    return &added->nodes[node];
}

static bool read_token(const json_t *entry, struct added_token *token, struct piece *content,
                       struct error *error)
{
    *content = field_piece(json_object_get(entry, "content"));
    if (content->bytes == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "expected an object with a \"content\" string");
    }
    if (!field_flag(entry, "special", &token->special, error)) {
        return false;
    }

    token->normalized = !token->special;
    return field_flag(entry, "normalized", &token->normalized, error) &&
           field_flag(entry, "single_word", &token->single_word, error) &&
           field_flag(entry, "lstrip", &token->lstrip, error) &&
           field_flag(entry, "rstrip", &token->rstrip, error);
}

static void add_token(struct added_tokens *added, struct added_token token, struct piece content,
                      const struct token_table *vocabulary, token_id *next_id)
{
    struct trie_node *node = add_path(added, ROOT, content);
    if (node->token != NULL) {
        /* A repeated token keeps its id, and takes its last options. */
        token.id = node->token->id;
        *node->token = token;
        return;
    }

    token.id = token_table_find(vocabulary, content);
    if (token.id == TOKEN_ABSENT) {
        token.id = (*next_id)++;
    }

    node->token = &added->tokens[added->contents.count];
    *node->token = token;
    pieces_push(&added->contents, content);
}

static bool add_normalized(struct added_tokens *added, const struct tokenizer_stage *normalizer,
                           struct error *error)
{
    struct pieces text = {0};
    struct pieces spare = {0};

    bool ok = true;
    for (size_t i = 0; ok && i < added->contents.count; i++) {
        struct piece content = pieces_get(&added->contents, i);
        if (!added->tokens[i].normalized) {
            pieces_push(&added->spellings, content);
            continue;
        }

        pieces_clear(&text);
        pieces_push(&text, content);
        ok = stage_apply(normalizer, TEXT_START, &text, &spare, error);
        pieces_push(&added->spellings, pieces_get(&text, 0));

        struct trie_node *node = add_path(added, NORMALIZED_ROOT, pieces_get(&text, 0));
        if (node->token == NULL) {
            node->token = &added->tokens[i];
        }
    }

    pieces_free(&text);
    pieces_free(&spare);
    return ok;
}

bool added_tokens_load(struct added_tokens *added, const json_t *root,
                       const struct token_table *vocabulary,
                       const struct tokenizer_stage *normalizer, struct error *error)
{
    while (added->node_count <= NORMALIZED_ROOT) {
        add_node(added, (struct trie_node){0});
    }

    const json_t *entries = field_list(root, "added_tokens", error);
    if (entries == NULL) {
        return false;
    }
    added->tokens = memory_allocate(json_array_size(entries), sizeof *added->tokens);

    token_id next_id = (token_id)vocabulary->token_count;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct added_token token = {0};
        struct piece content;
        if (!read_token(json_array_get(entries, i), &token, &content, error)) {
            return error_prefix(error, "added_tokens[%zu]", i);
        }
        if (content.size > 0) {
            add_token(added, token, content, vocabulary, &next_id);
            added->starts_special[(unsigned char)content.bytes[0]] |= token.special;
        }
    }
    return add_normalized(added, normalizer, error);
}

void added_tokens_free(struct added_tokens *added)
{
    free(added->tokens);
    free(added->nodes);
    pieces_free(&added->contents);
    pieces_free(&added->spellings);
    *added = (struct added_tokens){0};
}

/* Which tokens a search may find. */
struct sought {
    size_t root;
    bool (*accepts)(const struct added_token *token);
};

static bool is_any(const struct added_token *token)
{
    (void)token;
    return true;
}

static bool is_special(const struct added_token *token)
{
    return token->special;
}

static bool is_unnormalized(const struct added_token *token)
{
    return !token->normalized;
}

/* The longest token that begins at `start`, and where it ends; NULL when there is none. */
static const struct added_token *longest_at(const struct added_tokens *added, struct sought sought,
                                            struct piece text, size_t start, size_t *end)
{
    const struct added_token *longest = NULL;
    size_t node = sought.root;
    for (size_t i = start; i < text.size; i++) {
        node = find_child(added, node, text.bytes[i]);
        if (node == NO_NODE) {
            break;
        }

        const struct added_token *token = added->nodes[node].token;
        if (token != NULL && sought.accepts(token)) {
            longest = token;
            *end = i + 1;
        }
    }
    return longest;
}

const struct added_token *added_tokens_match(const struct added_tokens *added, struct piece text,
                                             bool only_special, size_t *size)
{
    struct sought sought = {ROOT, only_special ? is_special : is_any};
    return longest_at(added, sought, text, 0, size);
}

static bool touches_word(struct piece text, size_t start, size_t end)
{
    const struct unicode_class *word = &unicode_word_characters;
    return (start > 0 && unicode_class_contains(word, utf8_previous(text.bytes, &start))) ||
           (end < text.size && unicode_class_contains(word, utf8_next(text.bytes, &end)));
}

static size_t skip_spaces_left(struct piece text, size_t start, size_t floor)
{
    size_t probe = start;
    while (probe > floor &&
           unicode_class_contains(&unicode_spaces, utf8_previous(text.bytes, &probe))) {
        start = probe;
    }
    return start;
}

static size_t skip_spaces_right(struct piece text, size_t end)
{
    size_t probe = end;
    while (probe < text.size &&
           unicode_class_contains(&unicode_spaces, utf8_next(text.bytes, &probe))) {
        end = probe;
    }
    return end;
}

/* The next token and its extent, with the white space that it swallows; NULL when there is none.
 * As in `tokenizers`, the search resumes at the end of the token itself, not of that space. */
static const struct added_token *find_next(struct added_scan *scan, size_t *start, size_t *end)
{
    struct sought sought = scan->normalized ? (struct sought){NORMALIZED_ROOT, is_any}
                                            : (struct sought){ROOT, is_unnormalized};
    while (scan->searched < scan->text.size) {
        *start = scan->searched;
        const struct added_token *token = longest_at(scan->added, sought, scan->text, *start, end);
        scan->searched = token != NULL ? *end : *start + 1;
        if (token == NULL || (token->single_word && touches_word(scan->text, *start, *end))) {
            continue;
        }

        if (token->lstrip) {
            *start = skip_spaces_left(scan->text, size_max(*start, scan->consumed), scan->consumed);
        }
        if (token->rstrip) {
            *end = skip_spaces_right(scan->text, size_max(*end, scan->consumed));
        }
        if (*start < *end) {
            return token;
        }
    }
    return NULL;
}

bool added_scan_next(struct added_scan *scan, struct piece *plain, token_id *id)
{
    size_t start = 0;
    size_t end = 0;
    const struct added_token *token = find_next(scan, &start, &end);
    if (token == NULL) {
        start = scan->text.size;
        end = scan->text.size;
    }

    *plain = piece_slice(scan->text, scan->consumed, size_max(start, scan->consumed));
    *id = token != NULL ? token->id : TOKEN_ABSENT;
    scan->consumed = end;
    return token != NULL || plain->size > 0;
}
