#include "grammar/tools/free_text.h"

#include <assert.h>
#include <string.h>

#include "grammar/schema/text.h"
#include "grammar/tools/syntax.h"

/* One unit of text that is none of a few bytes. */
typedef grammar_node unit_builder(struct grammar_builder *builder, const char *excluded);

static grammar_node other_byte(struct grammar_builder *builder, const char *excluded)
{
    grammar_node node = grammar_byte_range(builder, TOOL_OTHER_MARK, TOOL_OTHER_MARK);
    int first = 1;
    for (int byte = 1; byte <= TOOL_FIRST_MARK; byte++) {
        if (byte != TOOL_FIRST_MARK && !strchr(excluded, byte)) {
            continue;
        }
        if (first < byte) {
            node = CHOICE(builder, node,
                          grammar_byte_range(builder, (uint8_t)first, (uint8_t)(byte - 1)));
        }
        first = byte + 1;
    }
    return node;
}

static grammar_node other_character(struct grammar_builder *builder, const char *excluded)
{
    struct code_range ranges[TOOL_MAX_OPENINGS + 2] = {0};
    for (size_t i = 0; excluded[i] != '\0'; i++) {
        ranges[i] = (struct code_range){(uint8_t)excluded[i], (uint8_t)excluded[i]};
    }
    return grammar_characters(builder, ranges, strlen(excluded) + 1, true);
}

static bool has_mark(const char *text)
{
    while (*text != '\0' && !tool_is_mark(*text)) {
        text++;
    }
    return *text != '\0';
}

/* An automaton whose state is the start of an ending with which the text so far ends. */
struct avoider {
    struct grammar_builder *builder;
    unit_builder *other;
    const char *endings[TOOL_MAX_OPENINGS];
    size_t count;

    grammar_node clear; /* what may follow where no ending has begun */
    grammar_node begun; /* and after their first byte */
};

/* What may follow the first `size` bytes, at least one, of that ending. */
static grammar_node after(const struct avoider *avoider, const char *ending, size_t size)
{
    struct grammar_builder *builder = avoider->builder;
    char taken[TOOL_MAX_OPENINGS + 2] = {ending[0]};
    grammar_node node = SEQUENCE(builder, grammar_literal(builder, ending, 1), avoider->begun);

    for (size_t i = 0; i < avoider->count; i++) {
        const char *other = avoider->endings[i];
        if (strncmp(other, ending, size) != 0) {
            continue;
        }
        if (other[size] == '\0') {
            return GRAMMAR_NOTHING;
        }
        if (!strchr(taken, other[size])) {
            taken[strlen(taken)] = other[size];
            grammar_node next = grammar_literal(builder, other + size, 1);
            node = CHOICE(builder, node, SEQUENCE(builder, next, after(avoider, other, size + 1)));
        }
    }

    grammar_node unit = avoider->other(builder, taken);
    return CHOICE(builder, GRAMMAR_EMPTY, node, SEQUENCE(builder, unit, avoider->clear));
}

/* The text holds no mark, so an ending with one needs no care. */
static void add_ending(struct avoider *avoider, const char *ending)
{
    assert(avoider->count < TOOL_MAX_OPENINGS);
    if (!has_mark(ending)) {
        avoider->endings[avoider->count++] = ending;
    }
}

static grammar_node build(struct avoider *avoider, bool may_be_empty)
{
    struct grammar_builder *builder = avoider->builder;
    if (avoider->count == 0) {
        return grammar_repeat(builder, avoider->other(builder, ""), !may_be_empty,
                              GRAMMAR_UNBOUNDED);
    }

    avoider->clear = grammar_rule(builder, "text");
    avoider->begun = grammar_rule(builder, "text");
    const char first[] = {avoider->endings[0][0], '\0'};
    grammar_node not_empty =
        CHOICE(builder, SEQUENCE(builder, avoider->other(builder, first), avoider->clear),
               SEQUENCE(builder, grammar_string(builder, first), avoider->begun));

    grammar_define(builder, avoider->clear, CHOICE(builder, GRAMMAR_EMPTY, not_empty));
    grammar_define(builder, avoider->begun, after(avoider, avoider->endings[0], 1));
    return may_be_empty ? avoider->clear : not_empty;
}

grammar_node free_text_of_reply(struct grammar_builder *builder, char *const *endings, size_t count)
{
    struct avoider avoider = {.builder = builder, .other = other_byte};
    for (size_t i = 0; i < count; i++) {
        add_ending(&avoider, endings[i]);
    }
    return build(&avoider, true);
}

grammar_node free_text_not_starting(struct grammar_builder *builder, char first)
{
    grammar_node start = other_byte(builder, (const char[]){first, '\0'});
    return CHOICE(builder, GRAMMAR_EMPTY,
                  SEQUENCE(builder, start, free_text_of_reply(builder, NULL, 0)));
}

grammar_node free_text_of_string(struct grammar_builder *builder, const char *ending,
                                 bool may_be_empty)
{
    struct avoider avoider = {.builder = builder, .other = other_character};
    add_ending(&avoider, ending);
    return build(&avoider, may_be_empty);
}
