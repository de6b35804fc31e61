/* Checks a builder's nodes and turns them into terms. Every pass is linear in the builder's size,
 * so the limit on that also bounds the work. Counting distinct items has a limit of its own. */
#include "grammar/compiled.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "grammar/builder.h"
#include "grammar/factoring.h"
#include "grammar/text_count.h"

enum {
    HEIGHT_PENDING = GRAMMAR_MAX_DEPTH + 1,
    MAX_COUNTING_STEPS = 50000000,
};

struct facts {
    bool reachable;
    bool productive;  /* it matches some text */
    bool nullable;    /* it matches the empty text */
    bool lacks_items; /* it is a list that needs more distinct items than there are */
    uint32_t height;  /* of what is entered before a byte is matched; 0 until measured */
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
        return bytes_match ? 2 : UINT32_MAX;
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
        bool lacks_items = compiler->facts[id].lacks_items;
        needed[id] = lacks_items ? UINT32_MAX : children_needed(&builder->nodes[id], bytes_match);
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
    find_matching(compiler, false);

    for (grammar_node id = 0; id < compiler->builder->node_count; id++) {
        if (compiler->facts[id].reachable && !measure(compiler, id, 1, "", error)) {
            return false;
        }
    }
    return true;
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
    term_id list = TERM_NOTHING;
    term_id items = TERM_NOTHING;
    for (size_t i = 1; i < node->child_count; i++) {
        const struct node *member =
            &compiler->builder->nodes[node_child(compiler->builder, node, i)];
        if (child_term(compiler, node, i) != TERM_NOTHING) {
            term_id item = child_term(compiler, member, 0);
            items = terms_choice(terms, item, items);
            list =
                terms_union(terms, item, terms_union(terms, child_term(compiler, member, 1), list));
        }
    }

    list = terms_union(terms, child_term(compiler, node, 0), terms_union(terms, items, list));
    return terms_distinct(terms, list, TERM_NOTHING, node->low, node->high);
}

static term_id translate_node(const struct compiler *compiler, grammar_node id, struct terms *terms)
{
    const struct node *node = &compiler->builder->nodes[id];
    if (node->kind == NODE_BYTES) {
        return terms_bytes(terms, (uint8_t)node->low, (uint8_t)node->high, node->is_ignored);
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
    for (grammar_node id = 0; id < builder->node_count; id++) {
        compiler->facts[id].productive = false;
        compiler->facts[id].term = TERM_NOTHING;
    }
    find_matching(compiler, true);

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

/* Marks the lists that cannot have as many items as they need, and returns whether there were any.
 */
static bool find_short_lists(struct compiler *compiler, const struct terms *terms,
                             size_t *steps_left)
{
    struct automaton *automaton = NULL;
    bool has_found = false;
    for (grammar_node id = 0; id < compiler->builder->node_count; id++) {
        const struct node *node = &compiler->builder->nodes[id];
        struct facts *facts = &compiler->facts[id];
        if (node->kind != NODE_DISTINCT || node->low == 1 || facts->term == TERM_NOTHING) {
            continue;
        }

        automaton = automaton != NULL ? automaton : automaton_create(terms);
        term_id items = terms_distinct_items(terms, facts->term);
        facts->lacks_items = !text_count_reaches(automaton, items, node->low, steps_left);
        has_found |= facts->lacks_items;
    }

    if (automaton != NULL) {
        automaton_free(automaton);
    }
    return has_found;
}

/* A list that is dropped may leave another with fewer items. NULL after an error. */
static struct terms *translate_without_short_lists(struct compiler *compiler, grammar_node root,
                                                   struct error *error)
{
    size_t steps_left = MAX_COUNTING_STEPS;
    struct terms *terms = translate(compiler);
    while (find_short_lists(compiler, terms, &steps_left) && steps_left > 0) {
        terms_free(terms);
        terms = translate(compiler);
    }

    if (steps_left == 0) {
        error_set(error, ERROR_BAD_SETTING, "too many distinct items or keys are required");
    } else if (!compiler->facts[root].productive) {
        error_set(error, ERROR_BAD_SETTING, "no text can match it");
    } else {
        return terms;
    }
    terms_free(terms);
    return NULL;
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
    struct terms *terms = check(&compiler, root, error)
                              ? translate_without_short_lists(&compiler, root, error)
                              : NULL;
    struct grammar *grammar = NULL;
    if (terms != NULL) {
        grammar = memory_allocate(1, sizeof(*grammar));
        grammar->terms = terms;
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
