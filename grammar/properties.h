/* What Unicode says of characters: general categories and cases from utf8proc, and scripts from
 * PCRE2. Thread-safe.
 *
 * A later version of Unicode may give an unassigned code point any property. So, as in
 * characters.h, a class has two sizes, and only its `largest` holds those code points. */
#pragma once

#include <stdbool.h>

#include "base/range_set.h"

/* Adds the class that \p{name} stands for: a category such as "Lu" or "gc=Uppercase_Letter", or a
 * script such as "Han", "Script=Greek" or "scx=Hira". False if the name is none of these. */
bool properties_add_class(struct range_set *set, const char *name, bool largest);

/* Adds Python's \d, \s or \w, given as its letter. */
void properties_add_shorthand(struct range_set *set, char letter, bool largest);

/* Adds the upper and lower case of each member. The `largest` also has the rare letters that only
 * map to those, as the Kelvin sign does to k. */
void properties_add_other_cases(struct range_set *set, bool largest);
