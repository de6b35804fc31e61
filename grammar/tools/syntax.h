/* A format of calls as one tokenizer spells it.
 *
 * Its markers may be special tokens, which add nothing to text. So grammars and parsers read marked
 * text, in which a special token is one byte that UTF-8 never uses. Ordinary tokens that spell such
 * a marker stay ordinary text. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "grammar/tools/format.h"

enum {
    TOOL_FIRST_MARK = 0xF5, /* stands for the first of `markers`, and so on */
    TOOL_OTHER_MARK = 0xFF, /* any other special token */

    TOOL_MAX_OPENINGS = 4,
};

/* Immutable, and shared between threads. */
struct tool_syntax {
    size_t format_index;
    const struct tool_format *format;
    json_t *markers; /* the spellings of the special tokens that the format uses */

    char *parts[TOOL_PART_COUNT]; /* the format's, as marked text */

    /* The first word of each spelling with which calls begin. */
    char *openings[TOOL_MAX_OPENINGS];
    size_t opening_count;
};

/* `markers` is copied, and may be NULL. */
struct tool_syntax *tool_syntax_create(size_t format_index, const json_t *markers);

/* Accepts NULL. */
void tool_syntax_free(struct tool_syntax *syntax);

/* The byte of the special token that is spelled so. */
uint8_t tool_syntax_mark(const struct tool_syntax *syntax, const char *spelling, size_t size);

/* The first place in marked text where an opening is, or NULL. */
const char *tool_syntax_find_opening(const struct tool_syntax *syntax, const char *text);

static inline bool tool_is_mark(char byte)
{
    return (uint8_t)byte >= TOOL_FIRST_MARK;
}

/* Whether the byte stands for one of the format's own special tokens. */
static inline bool tool_is_marker(char byte)
{
    return tool_is_mark(byte) && (uint8_t)byte != TOOL_OTHER_MARK;
}
