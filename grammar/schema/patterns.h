/* The languages of regular expressions. Dialects disagree about some texts, such as "é" for \w, so
 * a text may be neither a sure match nor a sure miss. */
#pragma once

#include "grammar/regex_tree.h"
#include "grammar/schema/language.h"

struct schema_pattern {
    const char *text;
    const json_t *schema; /* where errors point */
    const char *keyword;
};

/* NULL, and the translation fails, if it cannot be read. */
struct regex_node *schema_pattern_parse(struct schema_translation *translation,
                                        struct schema_pattern pattern);

const struct language *schema_pattern_matches(struct schema_translation *translation,
                                              struct schema_pattern pattern);

const struct language *schema_pattern_misses(struct schema_translation *translation,
                                             struct schema_pattern pattern);
