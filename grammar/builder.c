#include "grammar/builder.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static bool has_room(struct grammar_builder *builder, size_t child_count)
{
    if (builder->node_count + builder->child_count + child_count >= GRAMMAR_MAX_SIZE) {
        builder->too_large = true;
    }
    return !builder->too_large;
}

static grammar_node add_node(struct grammar_builder *builder, struct node node,
                             const grammar_node *children, size_t count)
{
    if (!has_room(builder, count)) {
        return GRAMMAR_NOTHING;
    }

    node.first_child = (uint32_t)builder->child_count;
    node.child_count = (uint32_t)count;
    builder->children = memory_grow(builder->children, &builder->child_capacity,
                                    builder->child_count + count + 1, sizeof(grammar_node));
    for (size_t i = 0; i < count; i++) {
        assert(children[i] < builder->node_count);
        builder->children[builder->child_count++] = children[i];
    }

    builder->nodes =
        memory_grow(builder->nodes, &builder->node_capacity, builder->node_count + 1, sizeof(node));
    builder->nodes[builder->node_count] = node;
    return (grammar_node)builder->node_count++;
}

struct grammar_builder *grammar_builder_create(void)
{
    struct grammar_builder *builder = memory_allocate(1, sizeof(*builder));
    add_node(builder, (struct node){.kind = NODE_CHOICE}, NULL, 0);   /* GRAMMAR_NOTHING */
    add_node(builder, (struct node){.kind = NODE_SEQUENCE}, NULL, 0); /* GRAMMAR_EMPTY */
    return builder;
}

void grammar_builder_free(struct grammar_builder *builder)
{
    if (builder == NULL) {
        return;
    }
    for (size_t i = 0; i < builder->node_count; i++) {
        free(builder->nodes[i].name);
    }
    free(builder->nodes);
    free(builder->children);
    free(builder);
}

bool grammar_builder_check(const struct grammar_builder *builder, struct error *error)
{
    if (builder->too_large) {
        return error_set(error, ERROR_BAD_SETTING, "too large: the limit is %d symbols",
                         GRAMMAR_MAX_SIZE);
    }
    if (builder->excessive_count != 0) {
        return error_set(error, ERROR_BAD_SETTING, "a repetition count of %u: the limit is %d",
                         builder->excessive_count, GRAMMAR_MAX_COUNT);
    }
    return true;
}

grammar_node grammar_byte_range(struct grammar_builder *builder, uint8_t first, uint8_t last)
{
    assert(first <= last);
    struct node node = {.kind = NODE_BYTES, .low = first, .high = last};
    if (first != last) {
        return add_node(builder, node, NULL, 0);
    }

    if (builder->single_bytes[first] == GRAMMAR_NOTHING) {
        builder->single_bytes[first] = add_node(builder, node, NULL, 0);
    }
    return builder->single_bytes[first];
}

grammar_node grammar_literal(struct grammar_builder *builder, const char *bytes, size_t size)
{
    if (!has_room(builder, size)) {
        return GRAMMAR_NOTHING;
    }

    grammar_node *nodes = memory_allocate(size, sizeof(*nodes));
    for (size_t i = 0; i < size; i++) {
        nodes[i] = grammar_byte_range(builder, (uint8_t)bytes[i], (uint8_t)bytes[i]);
    }
    grammar_node literal = grammar_sequence(builder, nodes, size);
    free(nodes);
    return literal;
}

grammar_node grammar_string(struct grammar_builder *builder, const char *text)
{
    return grammar_literal(builder, text, strlen(text));
}

grammar_node grammar_sequence(struct grammar_builder *builder, const grammar_node *nodes,
                              size_t count)
{
    if (count <= 1) {
        return count == 0 ? GRAMMAR_EMPTY : nodes[0];
    }
    return add_node(builder, (struct node){.kind = NODE_SEQUENCE}, nodes, count);
}

grammar_node grammar_choice(struct grammar_builder *builder, const grammar_node *nodes,
                            size_t count)
{
    if (count <= 1) {
        return count == 0 ? GRAMMAR_NOTHING : nodes[0];
    }
    return add_node(builder, (struct node){.kind = NODE_CHOICE}, nodes, count);
}

grammar_node grammar_repeat(struct grammar_builder *builder, grammar_node node, uint32_t min,
                            uint32_t max)
{
    size_t largest = max == GRAMMAR_UNBOUNDED ? min : size_max(min, max);
    if (largest > GRAMMAR_MAX_COUNT) {
        builder->excessive_count = (uint32_t)largest;
        return GRAMMAR_NOTHING;
    }
    if (min > max) {
        return GRAMMAR_NOTHING;
    }
    if (max == 0) {
        return GRAMMAR_EMPTY;
    }
    return add_node(builder, (struct node){.kind = NODE_REPEAT, .low = min, .high = max}, &node, 1);
}

grammar_node grammar_distinct(struct grammar_builder *builder, const struct grammar_member *members,
                              size_t count, grammar_node separator, uint32_t min, uint32_t max)
{
    struct node node = {.kind = NODE_DISTINCT, .low = min > 1 ? min : 1, .high = max};
    if (node.low > max || count == 0) {
        return GRAMMAR_NOTHING;
    }

    grammar_node *children = memory_allocate(count + 1, sizeof(*children));
    children[0] = separator;
    for (size_t i = 0; i < count; i++) {
        const grammar_node parts[] = {members[i].item, members[i].after};
        children[i + 1] = grammar_sequence(builder, parts, ARRAY_LENGTH(parts));
    }
    grammar_node distinct = add_node(builder, node, children, count + 1);
    free(children);
    return distinct;
}

grammar_node grammar_ignored_byte(struct grammar_builder *builder, char byte)
{
    struct node node = {
        .kind = NODE_BYTES, .low = (uint8_t)byte, .high = (uint8_t)byte, .is_ignored = true};
    return add_node(builder, node, NULL, 0);
}

grammar_node grammar_rule(struct grammar_builder *builder, const char *name)
{
    /* The placeholder keeps a child's place for the body. */
    grammar_node placeholder = GRAMMAR_NOTHING;
    grammar_node rule = add_node(builder, (struct node){.kind = NODE_RULE}, &placeholder, 1);
    if (rule != GRAMMAR_NOTHING) {
        builder->nodes[rule].child_count = 0;
        builder->nodes[rule].name = memory_copy_string(name);
    }
    return rule;
}

void grammar_define(struct grammar_builder *builder, grammar_node rule, grammar_node body)
{
    if (builder->too_large) {
        return;
    }

    assert(rule < builder->node_count && body < builder->node_count);
    struct node *node = &builder->nodes[rule];
    assert(node->kind == NODE_RULE && node->child_count == 0);
    builder->children[node->first_child] = body;
    node->child_count = 1;
}
