/* For each node and start, the recogniser finds the set of places where a match can end. The place
 * after the text's end stands for every longer text. */
#include "tests/grammar/recogniser.h"

#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/support/test.h"

static const struct code_range alphabet[] = {
    {'a', 'a'}, {'b', 'b'}, {'c', 'c'}, {'a', 'b'}, {'a', 'c'}, {0xE9, 0xE9}, {0x7FF, 0x800},
};

size_t sketch_encode(uint32_t code_point, char *out)
{
    if (code_point < 0x80) {
        out[0] = (char)code_point;
        return 1;
    }
    size_t size = 2 + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--) {
        out[i] = (char)(0x80 + code_point % 64);
        code_point /= 64;
    }
    out[0] = (char)((0xFF00U >> size) + code_point);
    return size;
}

static struct sketch_node random_node(size_t index, uint64_t *seed)
{
    struct sketch_node node = {.kind = SKETCH_RULE, .child_count = 1};
    if (index < SKETCH_RULES) {
        node.children[0] = SKETCH_NODES - 1 - test_random(seed) % 5;
        return node;
    }
    if (index < SKETCH_RULES + 4) {
        struct code_range range = alphabet[test_random(seed) % ARRAY_LENGTH(alphabet)];
        return (struct sketch_node){
            .kind = SKETCH_CHARACTERS, .low = range.first, .high = range.last};
    }

    node.kind = (enum sketch_kind)(SKETCH_SEQUENCE + test_random(seed) % 3);
    node.child_count = node.kind == SKETCH_REPEAT ? 1 : 2 + test_random(seed) % 2;
    for (size_t i = 0; i < node.child_count; i++) {
        node.children[i] = test_random(seed) % index;
    }
    node.low = test_random(seed) % 2 == 0 ? 0 : (uint32_t)(test_random(seed) % 8);
    node.high = node.low + (uint32_t)(test_random(seed) % 8);
    if (test_random(seed) % 3 == 0) {
        node.high = GRAMMAR_UNBOUNDED;
    }
    return node;
}

static bool is_productive(const struct sketch *sketch, const struct sketch_node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->child_count; i++) {
        count += sketch->nodes[node->children[i]].productive;
    }
    if (node->kind == SKETCH_REPEAT && node->low == 0) {
        return true;
    }
    return node->kind == SKETCH_CHOICE ? count > 0 : count == node->child_count;
}

struct sketch sketch_random(uint64_t *seed)
{
    struct sketch sketch;
    for (size_t i = 0; i < SKETCH_NODES; i++) {
        sketch.nodes[i] = random_node(i, seed);
    }
    for (size_t round = 0; round < SKETCH_NODES; round++) {
        for (size_t i = 0; i < SKETCH_NODES; i++) {
            sketch.nodes[i].productive = is_productive(&sketch, &sketch.nodes[i]);
        }
    }
    return sketch;
}

static grammar_node build_node(struct grammar_builder *builder, const struct sketch_node *node,
                               const grammar_node *built)
{
    grammar_node children[SKETCH_CHILDREN] = {0};
    for (size_t i = 0; i < node->child_count; i++) {
        children[i] = built[node->children[i]];
    }
    switch (node->kind) {
    case SKETCH_CHARACTERS:
        return grammar_characters(builder, &(struct code_range){node->low, node->high}, 1, false);
    case SKETCH_SEQUENCE:
        return grammar_sequence(builder, children, node->child_count);
    case SKETCH_CHOICE:
        return grammar_choice(builder, children, node->child_count);
    case SKETCH_REPEAT:
        return grammar_repeat(builder, children[0], node->low, node->high);
    default:
        return grammar_rule(builder, "rule");
    }
}

struct grammar *sketch_compile(const struct sketch *sketch, struct error *error)
{
    struct grammar_builder *builder = grammar_builder_create();
    grammar_node built[SKETCH_NODES] = {0};
    for (size_t i = 0; i < SKETCH_NODES; i++) {
        built[i] = build_node(builder, &sketch->nodes[i], built);
    }
    for (size_t i = 0; i < SKETCH_RULES; i++) {
        grammar_define(builder, built[i], built[sketch->nodes[i].children[0]]);
    }
    struct grammar *grammar = grammar_compile(builder, built[SKETCH_NODES - 1], error);
    grammar_builder_free(builder);
    return grammar;
}

struct parse {
    const struct sketch *sketch;
    const char *text;
    size_t size;
    uint64_t known[SKETCH_NODES];
    uint64_t ends[SKETCH_NODES][SKETCH_MAX_TEXT_BYTES + 2];
};

static uint64_t ends_from(struct parse *parse, size_t index, uint64_t starts);

static uint64_t character_ends(const struct parse *parse, const struct sketch_node *node,
                               size_t start)
{
    uint64_t ends = 0;
    for (uint32_t code_point = node->low; code_point <= node->high; code_point++) {
        char bytes[4];
        size_t size = sketch_encode(code_point, bytes);
        if (memcmp(bytes, parse->text + start, size_min(size, parse->size - start)) == 0) {
            ends |= 1ULL << size_min(start + size, parse->size + 1);
        }
    }
    return ends;
}

static uint64_t repeat_ends(struct parse *parse, const struct sketch_node *node, uint64_t places)
{
    uint64_t ends = node->low == 0 ? places : 0;
    for (uint32_t turns = 1; turns <= node->high; turns++) {
        places = ends_from(parse, node->children[0], places);
        if (turns >= node->low) {
            if ((places & ~ends) == 0) {
                break;
            }
            ends |= places;
        }
    }
    return ends;
}

static uint64_t node_ends(struct parse *parse, const struct sketch_node *node, size_t start)
{
    uint64_t here = 1ULL << start;
    if (start > parse->size) {
        return node->productive ? here : 0;
    }
    if (node->kind == SKETCH_CHARACTERS) {
        return character_ends(parse, node, start);
    }
    if (node->kind == SKETCH_REPEAT) {
        return repeat_ends(parse, node, here);
    }

    uint64_t ends = node->kind == SKETCH_SEQUENCE ? here : 0;
    for (size_t i = 0; i < node->child_count; i++) {
        if (node->kind == SKETCH_SEQUENCE) {
            ends = ends_from(parse, node->children[i], ends);
        } else {
            ends |= ends_from(parse, node->children[i], here);
        }
    }
    return ends;
}

static uint64_t ends_from(struct parse *parse, size_t index, uint64_t starts)
{
    uint64_t ends = 0;
    for (; starts != 0; starts &= starts - 1) {
        size_t start = (size_t)__builtin_ctzll(starts);
        if ((parse->known[index] >> start & 1) == 0) {
            parse->ends[index][start] = node_ends(parse, &parse->sketch->nodes[index], start);
            parse->known[index] |= 1ULL << start;
        }
        ends |= parse->ends[index][start];
    }
    return ends;
}

enum grammar_verdict sketch_match(const struct sketch *sketch, const char *text, size_t size)
{
    struct parse parse = {.sketch = sketch, .text = text, .size = size};
    uint64_t ends = ends_from(&parse, SKETCH_NODES - 1, 1) >> size;
    if (ends == 0) {
        return GRAMMAR_REJECTED;
    }
    return (ends & 1) != 0 ? GRAMMAR_ACCEPTED : GRAMMAR_PREFIX;
}
