/* multipleOf, and its negation. */
#pragma once

#include "grammar/schema/language.h"

/* The bounds and the kinds of the numbers that are wanted. */
struct schema_span {
    double low;
    double high;
    unsigned kinds;
};

/* Those of the numerals, which have no exponents, that the set's divisors allow. If the span has
 * only fractions, none of them is whole. */
const struct language *schema_multiples(struct schema_translation *translation,
                                        const struct schema_set *set, struct schema_span span,
                                        const struct language *numerals);

/* Whether the set's divisors allow a number. */
bool schema_multiple_fits(const struct schema_set *set, const json_t *number);
