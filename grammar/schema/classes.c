#include "grammar/schema/classes.h"

#include <stdlib.h>

#include "grammar/characters.h"

enum {
    /* Characters fall into groups: each letter with its capital, each digit, the rest of ASCII, and
     * the others by their last four bits, or together where only some of them are allowed. */
    LETTER_GROUPS = 26,
    ASCII_GROUPS = LETTER_GROUPS + 10 + 1,
    GROUPS = ASCII_GROUPS + 16,
};

/* The texts that begin with `node`, which leads to `state`. */
struct beginning {
    grammar_node node;
    uint32_t state;
};

struct beginnings {
    struct beginning *all;
    size_t count;
    size_t capacity;
};

void schema_classes_add(struct schema_classes *classes, grammar_node node)
{
    if (node != GRAMMAR_NOTHING) {
        classes->nodes =
            memory_grow(classes->nodes, &classes->capacity, classes->count + 1, sizeof node);
        classes->nodes[classes->count++] = node;
    }
}

static unsigned group_of(uint32_t ascii)
{
    if (ascii >= '0' && ascii <= '9') {
        return LETTER_GROUPS + ascii - '0';
    }
    uint32_t small = ascii | ('a' - 'A');
    return small >= 'a' && small <= 'z' ? small - 'a' : ASCII_GROUPS - 1;
}

/* Any character beyond ASCII whose last four bits are these. */
static grammar_node ending_in(struct schema_translation *translation, uint8_t bits)
{
    struct grammar_builder *builder = translation->builder;
    char key[] = {'b', 'i', 't', 's', (char)('a' + bits), '\0'};
    grammar_node node = schema_recall_node(translation, key);
    if (node != GRAMMAR_NOTHING) {
        return node;
    }

    /* The well-formed sequences of UTF-8, without their last byte. */
    static const uint8_t leads[][3][2] = {
        {{0xC2, 0xDF}},
        {{0xE0, 0xE0}, {0xA0, 0xBF}},
        {{0xE1, 0xEC}, {0x80, 0xBF}},
        {{0xED, 0xED}, {0x80, 0x9F}},
        {{0xEE, 0xEF}, {0x80, 0xBF}},
        {{0xF0, 0xF0}, {0x90, 0xBF}, {0x80, 0xBF}},
        {{0xF1, 0xF3}, {0x80, 0xBF}, {0x80, 0xBF}},
        {{0xF4, 0xF4}, {0x80, 0x8F}, {0x80, 0xBF}},
    };
    grammar_node lead = GRAMMAR_NOTHING;
    for (size_t i = 0; i < ARRAY_LENGTH(leads); i++) {
        grammar_node bytes = GRAMMAR_EMPTY;
        for (size_t j = 0; j < ARRAY_LENGTH(leads[i]) && leads[i][j][0] != 0; j++) {
            bytes = SEQUENCE(builder, bytes,
                             grammar_byte_range(builder, leads[i][j][0], leads[i][j][1]));
        }
        lead = CHOICE(builder, lead, bytes);
    }

    grammar_node last = GRAMMAR_NOTHING;
    for (uint8_t byte = 0x80 | bits; byte <= 0xBF; byte += 16) {
        last = CHOICE(builder, last, grammar_byte_range(builder, byte, byte));
    }
    node = SEQUENCE(builder, lead, last);
    schema_remember_node(translation, key, node);
    return node;
}

/* Appends a longer beginning for each group of the characters, all of which lead to `target`. */
static void extend_by(struct schema_translation *translation, grammar_node start,
                      struct range_set *characters, uint32_t target, struct beginnings *list)
{
    struct range_set groups[ASCII_GROUPS] = {0};
    grammar_node nodes[GROUPS] = {GRAMMAR_NOTHING};
    for (uint32_t ascii = 0; ascii < 0x80; ascii++) {
        if (range_set_contains(characters, ascii)) {
            characters_add(&groups[group_of(ascii)], ascii, ascii);
        }
    }
    for (size_t i = 0; i < ASCII_GROUPS; i++) {
        nodes[i] = groups[i].count > 0 ? schema_characters(translation, &groups[i]) : nodes[i];
        range_set_free(&groups[i]);
    }

    range_set_remove(characters, (struct range){0, 0x80});
    struct range_set beyond_ascii = {0};
    characters_add(&beyond_ascii, 0x80, GRAMMAR_MAX_CODE_POINT);
    if (range_set_size(characters) == range_set_size(&beyond_ascii)) {
        for (size_t i = ASCII_GROUPS; i < GROUPS; i++) {
            nodes[i] = ending_in(translation, (uint8_t)(i - ASCII_GROUPS));
        }
    } else if (characters->count > 0) {
        nodes[ASCII_GROUPS] = schema_characters(translation, characters);
    }
    range_set_free(&beyond_ascii);

    list->all = memory_grow(list->all, &list->capacity, list->count + GROUPS, sizeof *list->all);
    for (size_t i = 0; i < GROUPS; i++) {
        if (nodes[i] != GRAMMAR_NOTHING) {
            list->all[list->count++] =
                (struct beginning){SEQUENCE(translation->builder, start, nodes[i]), target};
        }
    }
}

static void extend(struct schema_translation *translation, const struct language *language,
                   struct beginning beginning, struct beginnings *list)
{
    const struct language_edge *edges = language_edges(language, beginning.state);
    size_t count = language->states[beginning.state].edge_count;
    struct number_map done = {0};

    for (size_t i = 0; i < count && schema_spend(translation, 1); i++) {
        if (number_map_set(&done, edges[i].target, 1) != 0) {
            continue;
        }
        struct range_set characters = {0};
        for (size_t j = i; j < count; j++) {
            if (edges[j].target == edges[i].target) {
                characters_add(&characters, edges[j].first, edges[j].last);
            }
        }
        extend_by(translation, beginning.node, &characters, edges[i].target, list);
        range_set_free(&characters);
    }
    number_map_free(&done);
}

void schema_classes_of_language(struct schema_translation *translation,
                                const struct language *language, size_t most, grammar_node before,
                                grammar_node after, struct schema_classes *out)
{
    struct grammar_builder *builder = translation->builder;
    struct beginnings list = {memory_allocate(1, sizeof *list.all), 1, 1};
    list.all[0] = (struct beginning){before, 0};

    /* The shortest beginning is replaced by the longer ones, and by itself as a whole text. */
    size_t next = 0;
    size_t whole_count = 0;
    for (; next < list.count && whole_count + list.count - next < most &&
           schema_spend(translation, 1);
         next++) {
        struct beginning beginning = list.all[next];
        if (language->states[beginning.state].accepts) {
            schema_classes_add(out, SEQUENCE(builder, beginning.node, after));
            whole_count++;
        }
        extend(translation, language, beginning, &list);
    }

    grammar_node *rests = language_nodes(translation, language);
    for (; next < list.count; next++) {
        schema_classes_add(
            out, SEQUENCE(builder, list.all[next].node, rests[list.all[next].state], after));
    }
    free(rests);
    free(list.all);
}
