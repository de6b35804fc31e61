/* How models write calls to tools. A format is data, from which both the grammar of a reply and its
 * parser follow.
 *
 * The first four parts are patterns. In them $N is the tool's name, $A its arguments, $I an id that
 * the model makes up, and $| separates spellings of which any will do. A space stands for a little
 * white space, or none. The other parts are exact. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum tool_part {
    /* The calls are BEFORE CALL BETWEEN CALL ... AFTER. Without BETWEEN a reply has one at most. */
    TOOL_BEFORE,
    TOOL_CALL,
    TOOL_BETWEEN,
    TOOL_AFTER,

    /* Arguments are JSON. With QUOTE, keys are bare, and a string is unescaped between two. */
    TOOL_QUOTE,

    /* With these, each argument is KEY_OPEN name KEY_CLOSE value VALUE_CLOSE, where a string is
     * bare and any other value is JSON. */
    TOOL_KEY_OPEN,
    TOOL_KEY_CLOSE,
    TOOL_VALUE_CLOSE,

    /* Where text has markers too: before a reply without calls, and around text before calls. */
    TOOL_REPLY_OPEN,
    TOOL_PREFACE_OPEN,
    TOOL_PREFACE_CLOSE,

    TOOL_PART_COUNT,
};

struct tool_format {
    const char *name;
    const char *parts[TOOL_PART_COUNT]; /* NULL for those that it lacks */

    /* Calls never follow plain text. Otherwise the first word of a spelling opens them. */
    bool stands_alone;

    /* The model writes keys in alphabetical order. */
    bool sorts_keys;

    /* For templates that never write a call: words with which they ask for this format. */
    const char *instruction;
};

/* NULL past the last. */
const struct tool_format *tool_format_at(size_t index);

/* The size of the spelling with which a pattern starts. */
size_t tool_pattern_size(const char *pattern);

/* The spelling after that one, or NULL. */
const char *tool_pattern_next(const char *pattern);
