/* Checks a builder's nodes and turns them into terms. Every pass is linear in the builder's size,
 * so the limit on that also bounds the work. */
#include "grammar/compiled.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "grammar/builder.h"
#include "grammar/factoring.h"

enum {
    HEIGHT_PENDING = GRAMMAR_MAX_DEPTH + 1
};

struct facts {
    bool reachable;
    bool productive; /* it matches some text */
    bool nullable;   /* it matches the empty text */
    uint32_t height; /* of what is entered before a byte is matched; 0 until measured */
    uint32_t first_use;
    term_id term;
};

/* One link of a node's list of parents. Link 0 ends a list. */
struct use {
    grammar_node parent;
    uint32_t next;
};

struct compiler {
    const struct grammar_builder *builder;
    struct facts *facts; /* [nodes] */
    struct use *uses;    /* [children + 1] */
    grammar_node *queue; /* [nodes] */
};

/* Finds the nodes that the root leads to, and their parents. */
static bool explore(struct compiler *compiler, grammar_node root, struct error *error)
{
    size_t queued = 0;
    uint32_t use_count = 1;
    compiler->queue[queued++] = root;
    compiler->facts[root].reachable = true;

    for (size_t next = 0; next < queued; next++) {
        grammar_node parent = compiler->queue[next];
        const struct node *node = &compiler->builder->nodes[parent];
        if (node->kind == NODE_RULE && node->child_count == 0) {
            return error_set(error, ERROR_BAD_SETTING, "rule \"%s\" is not defined", node->name);
        }

        for (size_t i = 0; i < node->child_count; i++) {
            grammar_node child = node_child(compiler->builder, node, i);
            struct facts *facts = &compiler->facts[child];
            compiler->uses[use_count] = (struct use){.parent = parent, .next = facts->first_use};
            facts->first_use = use_count++;
            if (!facts->reachable) {
                facts->reachable = true;
                compiler->queue[queued++] = child;
            }
        }
    }
    return true;
}

/* How many of its children must match for the node to. */
static uint32_t children_needed(const struct node *node, bool bytes_match)
{
    switch (node->kind) {
    case NODE_BYTES:
        return bytes_match ? 0 : 1;
    case NODE_SEQUENCE:
        return node->child_count;
    case NODE_REPEAT:
        return node->low == 0 ? 0 : 1;
    case NODE_DISTINCT:
        return bytes_match ? node->low + 1 : UINT32_MAX;
    default:
        return 1;
    }
}

/* Finds the productive nodes if `bytes_match`, and otherwise the nullable ones. */
static void find_matching(struct compiler *compiler, bool bytes_match)
{
    const struct grammar_builder *builder = compiler->builder;
    uint32_t *needed = memory_allocate(builder->node_count, sizeof(*needed));
    size_t queued = 0;
    for (grammar_node id = 0; id < builder->node_count; id++) {
        needed[id] = children_needed(&builder->nodes[id], bytes_match);
        if (needed[id] == 0) {
            compiler->queue[queued++] = id;
        }
    }

    for (size_t next = 0; next < queued; next++) {
        struct facts *facts = &compiler->facts[compiler->queue[next]];
        if (bytes_match) {
            facts->productive = true;
        } else {
            facts->nullable = true;
        }
        for (uint32_t use = facts->first_use; use != 0; use = compiler->uses[use].next) {
            grammar_node parent = compiler->uses[use].parent;
            if (needed[parent] > 0 && --needed[parent] == 0) {
                compiler->queue[queued++] = parent;
            }
        }
    }
    free(needed);
}

static bool refuse_depth(struct error *error)
{
    return error_set(error, ERROR_BAD_SETTING, "nested too deeply: the limit is %d levels",
                     GRAMMAR_MAX_DEPTH);
}

/* `rule` is the innermost one entered, which any cycle found must pass through. */
static bool measure(struct compiler *compiler, grammar_node id, size_t depth, const char *rule,
                    struct error *error)
{
    const struct node *node = &compiler->builder->nodes[id];
    struct facts *facts = &compiler->facts[id];
    if (node->kind == NODE_RULE) {
        rule = node->name;
    }
    if (facts->height == HEIGHT_PENDING) {
        return error_set(error, ERROR_BAD_SETTING,
                         "rule \"%s\" is left-recursive: it reaches itself before any text", rule);
    }
    if (facts->height != 0) {
        return true;
    }
    if (depth > GRAMMAR_MAX_DEPTH) {
        return refuse_depth(error);
    }

    facts->height = HEIGHT_PENDING;
    size_t tallest = 0;
    for (size_t i = 0; i < node->child_count; i++) {
        grammar_node child = node_child(compiler->builder, node, i);
        if (!measure(compiler, child, depth + 1, rule, error)) {
            return false;
        }
        tallest = size_max(tallest, compiler->facts[child].height);
        if (node->kind == NODE_SEQUENCE && !compiler->facts[child].nullable) {
            break;
        }
    }
    facts->height = (uint32_t)tallest + 1;
    return facts->height <= GRAMMAR_MAX_DEPTH || refuse_depth(error);
}

static bool check(struct compiler *compiler, grammar_node root, struct error *error)
{
    if (!explore(compiler, root, error)) {
        return false;
    }
    find_matching(compiler, true);
    find_matching(compiler, false);

    for (grammar_node id = 0; id < compiler->builder->node_count; id++) {
        if (compiler->facts[id].reachable && !measure(compiler, id, 1, "", error)) {
            return false;
        }
    }
    return compiler->facts[root].productive ||
           error_set(error, ERROR_BAD_SETTING, "no text can match it");
}

static term_id child_term(const struct compiler *compiler, const struct node *node, size_t index)
{
    return compiler->facts[node_child(compiler->builder, node, index)].term;
}

static term_id translate_choice(const struct compiler *compiler, const struct node *node,
                                struct terms *terms)
{
    term_id *branches = memory_allocate(node->child_count, sizeof *branches);
    for (size_t i = 0; i < node->child_count; i++) {
        branches[i] = child_term(compiler, node, i);
    }

    term_id choice = factoring_choice(terms, branches, node->child_count);
    free(branches);
    return choice;
}

static term_id translate_distinct(const struct compiler *compiler, const struct node *node,
                                  struct terms *terms)
{
    /* A rule of its own keeps each child one member of the list, whatever its term is. */
    term_id list = TERM_NOTHING;
    uint32_t count = 0;
    for (size_t i = node->child_count; i > 0; i--) {
        term_id child = child_term(compiler, node, i - 1);
        if (child != TERM_NOTHING) {
            term_id member = terms_rule(terms, terms->all[child].nullable);
            terms_define(terms, member, child);
            list = terms_union(terms, member, list);
            count++;
        }
    }
    return terms_distinct(terms, list, TERM_NOTHING, node->low,
                          (uint32_t)size_min(node->high, count - 1));
}

static term_id translate_node(const struct compiler *compiler, grammar_node id, struct terms *terms)
{
    const struct node *node = &compiler->builder->nodes[id];
    if (node->kind == NODE_BYTES) {
        return terms_bytes(terms, (uint8_t)node->low, (uint8_t)node->high);
    }
    if (node->kind == NODE_REPEAT) {
        return terms_repeat(terms, child_term(compiler, node, 0), node->low, node->high);
    }
    if (node->kind == NODE_DISTINCT) {
        return translate_distinct(compiler, node, terms);
    }
    if (node->kind == NODE_RULE) {
        return terms_rule(terms, compiler->facts[id].nullable);
    }
    if (node->kind == NODE_CHOICE) {
        return translate_choice(compiler, node, terms);
    }

    term_id rest = TERM_EMPTY;
    for (size_t i = node->child_count; i > 0; i--) {
        rest = terms_sequence(terms, child_term(compiler, node, i - 1), rest);
    }
    return rest;
}

/* A node that is not productive stays TERM_NOTHING, which is what removes dead ends. */
static struct terms *translate(struct compiler *compiler)
{
    const struct grammar_builder *builder = compiler->builder;
    struct terms *terms = terms_create();
    for (grammar_node id = 0; id < builder->node_count; id++) {
        if (compiler->facts[id].reachable && compiler->facts[id].productive) {
            compiler->facts[id].term = translate_node(compiler, id, terms);
        }
    }

    for (grammar_node id = 0; id < builder->node_count; id++) {
        const struct node *node = &builder->nodes[id];
        if (node->kind == NODE_RULE && compiler->facts[id].term != TERM_NOTHING) {
            terms_define(terms, compiler->facts[id].term, child_term(compiler, node, 0));
        }
    }
    return terms;
}

static struct compiler compiler_create(const struct grammar_builder *builder)
{
    return (struct compiler){
        .builder = builder,
        .facts = memory_allocate(builder->node_count, sizeof(struct facts)),
        .uses = memory_allocate(builder->child_count + 1, sizeof(struct use)),
        .queue = memory_allocate(builder->node_count, sizeof(grammar_node)),
    };
}

static void compiler_free(struct compiler *compiler)
{
    free(compiler->facts);
    free(compiler->uses);
    free(compiler->queue);
}

bool grammar_has_text(const struct grammar_builder *builder, grammar_node node)
{
    struct compiler compiler = compiler_create(builder);
    struct error undefined_rule;
    if (explore(&compiler, node, &undefined_rule)) {
        find_matching(&compiler, true);
    }

    bool has_text = compiler.facts[node].productive;
    compiler_free(&compiler);
    return has_text;
}

struct grammar *grammar_compile(const struct grammar_builder *builder, grammar_node root,
                                struct error *error)
{
    if (!grammar_builder_check(builder, error)) {
        return NULL;
    }
    assert(root < builder->node_count);

    struct compiler compiler = compiler_create(builder);
    struct grammar *grammar = NULL;
    if (check(&compiler, root, error)) {
        grammar = memory_allocate(1, sizeof(*grammar));
        grammar->terms = translate(&compiler);
        grammar->root = compiler.facts[root].term;
    }

    compiler_free(&compiler);
    return grammar;
}

void grammar_free(struct grammar *grammar)
{
    if (grammar != NULL) {
        terms_free(grammar->terms);
        free(grammar);
    }
}
