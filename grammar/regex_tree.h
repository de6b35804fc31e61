/* The syntax tree of a regular expression, read as Python's `re` reads it.
 *
 * Whatever the tree matches, Python matches too. The converse holds for ASCII text: \d, \w, \s and
 * their negations leave out characters whose class depends on the dialect or the Unicode version.
 */
#pragma once

#include "base/range_set.h"
#include "grammar/grammar.h"

enum regex_scope {
    REGEX_WHOLE,  /* as re.fullmatch */
    REGEX_SEARCH, /* as re.search: any text may stand at an end that has no anchor */
};

enum regex_kind {
    REGEX_CHARACTER, /* one of `characters` */
    REGEX_SEQUENCE,  /* every child in turn; the empty text when there is none */
    REGEX_CHOICE,    /* any one child */
    REGEX_REPEAT,    /* the only child, from `least` to `most` times */
    REGEX_START,     /* the anchors, which a finished tree no longer holds */
    REGEX_END,
};

struct regex_node {
    enum regex_kind kind;
    size_t offset_bytes;         /* where it stands in the pattern */
    struct range_set characters; /* code points, never surrogates; may be empty */
    uint32_t least;
    uint32_t most; /* may be GRAMMAR_UNBOUNDED */
    struct regex_node **children;
    size_t child_count;
    size_t child_capacity;
};

/* The tree of the whole texts that satisfy the pattern. Bad syntax, a feature that is not
 * supported, or a pattern past a limit is ERROR_BAD_SETTING, and the message gives the place. */
struct regex_node *regex_parse(const char *pattern, size_t size, enum regex_scope scope,
                               struct error *error);

/* Accepts NULL. */
void regex_free(struct regex_node *node);

/* In code points. Both saturate at GRAMMAR_UNBOUNDED. */
struct regex_lengths {
    uint32_t least;
    uint32_t most;
};

/* No match is shorter or longer than these. */
struct regex_lengths regex_lengths(const struct regex_node *node);

/* A node without children. */
struct regex_node *regex_node_new(enum regex_kind kind, size_t offset_bytes);

/* Takes `child`, and puts it last. */
void regex_node_add(struct regex_node *parent, struct regex_node *child);
