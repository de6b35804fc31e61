#include "grammar/tools/free_text.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/schema/text.h"
#include "grammar/tools/syntax.h"

/* One unit of text that is neither of two bytes, which may be NUL. */
typedef grammar_node unit_builder(struct grammar_builder *builder, uint8_t a, uint8_t b);

static grammar_node other_byte(struct grammar_builder *builder, uint8_t a, uint8_t b)
{
    grammar_node node = grammar_byte_range(builder, TOOL_OTHER_MARK, TOOL_OTHER_MARK);
    unsigned first = 1;
    for (unsigned byte = 1; byte <= TOOL_FIRST_MARK; byte++) {
        if (byte != a && byte != b && byte != TOOL_FIRST_MARK) {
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

static grammar_node other_character(struct grammar_builder *builder, uint8_t a, uint8_t b)
{
    const struct code_range ranges[] = {{0, 0}, {a, a}, {b, b}};
    return grammar_characters(builder, ranges, ARRAY_LENGTH(ranges), true);
}

static bool has_mark(const char *text)
{
    while (*text != '\0' && !tool_is_mark(*text)) {
        text++;
    }
    return *text != '\0';
}

/* Rule i is what may follow text that ends with the first i bytes of the ending. */
static grammar_node avoiding(struct grammar_builder *builder, unit_builder *other,
                             const char *ending, bool may_be_empty)
{
    size_t size = strlen(ending);
    if (size == 0 || has_mark(ending)) {
        return grammar_repeat(builder, other(builder, 0, 0), !may_be_empty, GRAMMAR_UNBOUNDED);
    }

    grammar_node *rules = memory_allocate(size + 1, sizeof *rules);
    for (size_t i = 0; i < size; i++) {
        rules[i] = grammar_rule(builder, "text");
    }
    rules[size] = GRAMMAR_NOTHING;

    grammar_node restart = SEQUENCE(builder, grammar_literal(builder, ending, 1), rules[1]);
    grammar_node not_empty = GRAMMAR_NOTHING;
    for (size_t i = size; i-- > 0;) {
        grammar_node unit = other(builder, (uint8_t)ending[0], (uint8_t)ending[i]);
        grammar_node next = grammar_literal(builder, ending + i, 1);
        not_empty = CHOICE(builder, SEQUENCE(builder, unit, rules[0]), restart,
                           i > 0 ? SEQUENCE(builder, next, rules[i + 1]) : GRAMMAR_NOTHING);
        grammar_define(builder, rules[i], CHOICE(builder, GRAMMAR_EMPTY, not_empty));
    }

    grammar_node text = may_be_empty ? rules[0] : not_empty;
    free(rules);
    return text;
}

grammar_node free_text_of_reply(struct grammar_builder *builder, const char *ending)
{
    return avoiding(builder, other_byte, ending, true);
}

grammar_node free_text_not_starting(struct grammar_builder *builder, char first)
{
    grammar_node rest = free_text_of_reply(builder, "");
    return CHOICE(builder, GRAMMAR_EMPTY,
                  SEQUENCE(builder, other_byte(builder, (uint8_t)first, 0), rest));
}

grammar_node free_text_of_string(struct grammar_builder *builder, const char *ending,
                                 bool may_be_empty)
{
    return avoiding(builder, other_character, ending, may_be_empty);
}
