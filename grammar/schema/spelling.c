/* Where the pattern does not imply the bounds on length, the grammar is their product: for each
 * place in the pattern, one node for each count of characters that may have come before it. */
#include "grammar/schema/spelling.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_PRODUCT_NODES = 150000
};

struct product {
    struct schema_translation *translation;
    size_t counts;  /* how many are told apart, from 0 */
    bool saturates; /* whether the last count stands for all greater ones too */
};

static grammar_node spell(struct schema_translation *translation, const struct regex_node *node)
{
    if (!schema_spend(translation, 1)) {
        return GRAMMAR_NOTHING;
    }
    if (node->kind == REGEX_CHARACTER) {
        return schema_characters(translation, &node->characters);
    }
    if (node->kind == REGEX_REPEAT) {
        return grammar_repeat(translation->builder, spell(translation, node->children[0]),
                              node->least, node->most);
    }

    grammar_node *children = memory_allocate(node->child_count, sizeof *children);
    for (size_t i = 0; i < node->child_count; i++) {
        children[i] = spell(translation, node->children[i]);
    }

    grammar_node spelled =
        node->kind == REGEX_CHOICE
            ? grammar_choice(translation->builder, children, node->child_count)
            : grammar_sequence(translation->builder, children, node->child_count);
    free(children);
    return spelled;
}

static bool product_grow(struct product *product)
{
    return schema_spend(product->translation, product->counts);
}

static grammar_node *tails_copy(const struct product *product, const grammar_node *tails)
{
    return memory_copy(tails, product->counts * sizeof *tails);
}

static void tails_merge(struct product *product, grammar_node *tails, const grammar_node *others)
{
    for (size_t count = 0; count < product->counts; count++) {
        tails[count] = CHOICE(product->translation->builder, tails[count], others[count]);
    }
}

/* tails[count] is the rest of a string that has `count` characters so far. This puts `node` in
 * front of every one. */
static void prepend(struct product *product, const struct regex_node *node, grammar_node *tails);

static void prepend_character(struct product *product, const struct regex_node *node,
                              grammar_node *tails)
{
    grammar_node character = spell(product->translation, node);
    grammar_node beyond = product->saturates ? tails[product->counts - 1] : GRAMMAR_NOTHING;

    for (size_t count = 0; count < product->counts; count++) {
        grammar_node next = count + 1 < product->counts ? tails[count + 1] : beyond;
        tails[count] = SEQUENCE(product->translation->builder, character, next);
    }
}

static void prepend_choice(struct product *product, const struct regex_node *node,
                           grammar_node *tails)
{
    grammar_node *after = tails_copy(product, tails);
    for (size_t count = 0; count < product->counts; count++) {
        tails[count] = GRAMMAR_NOTHING;
    }

    for (size_t i = 0; i < node->child_count && product_grow(product); i++) {
        grammar_node *branch = tails_copy(product, after);
        prepend(product, node->children[i], branch);
        tails_merge(product, tails, branch);
        free(branch);
    }
    free(after);
}

static void prepend_loop(struct product *product, const struct regex_node *body,
                         grammar_node *tails)
{
    struct grammar_builder *builder = product->translation->builder;
    grammar_node *after = tails_copy(product, tails);
    for (size_t count = 0; count < product->counts; count++) {
        tails[count] = grammar_rule(builder, "pattern");
    }

    grammar_node *again = tails_copy(product, tails);
    prepend(product, body, again);
    for (size_t count = 0; count < product->counts; count++) {
        grammar_define(builder, tails[count], CHOICE(builder, after[count], again[count]));
    }
    free(again);
    free(after);
}

static void prepend_repeat(struct product *product, const struct regex_node *node,
                           grammar_node *tails)
{
    const struct regex_node *body = node->children[0];
    if (node->most == GRAMMAR_UNBOUNDED) {
        prepend_loop(product, body, tails);
    } else {
        grammar_node *after = tails_copy(product, tails);
        for (uint32_t i = node->least; i < node->most && product_grow(product); i++) {
            prepend(product, body, tails);
            tails_merge(product, tails, after);
        }
        free(after);
    }

    for (uint32_t i = 0; i < node->least && !product->translation->has_failed; i++) {
        prepend(product, body, tails);
    }
}

static void prepend(struct product *product, const struct regex_node *node, grammar_node *tails)
{
    if (!product_grow(product)) {
        return;
    }

    if (node->kind == REGEX_CHARACTER) {
        prepend_character(product, node, tails);
    } else if (node->kind == REGEX_CHOICE) {
        prepend_choice(product, node, tails);
    } else if (node->kind == REGEX_REPEAT) {
        prepend_repeat(product, node, tails);
    } else {
        for (size_t i = node->child_count; i > 0; i--) {
            prepend(product, node->children[i - 1], tails);
        }
    }
}

/* How often `prepend` grows the product; infinite if it cannot make one. */
static double count_parts(const struct regex_node *node)
{
    double inner = 0;
    for (size_t i = 0; i < node->child_count; i++) {
        inner += count_parts(node->children[i]) + (node->kind == REGEX_CHOICE);
    }

    if (node->kind != REGEX_REPEAT) {
        return 1 + inner;
    }
    if (node->most != GRAMMAR_UNBOUNDED) {
        return node->most == 0 ? 1 : 1 + node->most * inner + (node->most - node->least);
    }
    return regex_lengths(node->children[0]).least > 0 ? 1 + (node->least + 1) * inner : INFINITY;
}

bool schema_spell(struct schema_translation *translation, const struct regex_node *tree,
                  struct schema_counts lengths, bool may_multiply, grammar_node *out)
{
    struct regex_lengths own = regex_lengths(tree);
    if (lengths.least <= own.least && own.most <= lengths.most) {
        *out = spell(translation, tree);
        return true;
    }

    struct product product = {.translation = translation, .saturates = own.most <= lengths.most};
    product.counts = (size_t)(product.saturates ? lengths.least : lengths.most) + 1;
    if (!may_multiply || count_parts(tree) * (double)product.counts > MAX_PRODUCT_NODES) {
        return false;
    }

    grammar_node *tails = memory_allocate(product.counts, sizeof *tails);
    for (size_t count = 0; count < product.counts; count++) {
        tails[count] = count >= lengths.least ? GRAMMAR_EMPTY : GRAMMAR_NOTHING;
    }

    prepend(&product, tree, tails);
    *out = tails[0];
    free(tails);
    return true;
}
