/* An automaton finds multiples by keeping the remainder of the digits so far.
 *
 * Numbers are decimal, as in the specification, so 19.99 is a multiple of 0.01. For a divisor with
 * too many remainders, the multiples nearest to zero are listed. */
#include "grammar/schema/multiples.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    MAX_PLACES = 9,
    MAX_MODULUS = 5000,
    MAX_REMAINDER_STATES = 400,
    LISTED_MULTIPLES = 2000,
    FEWEST_LISTED_UNITS = 1000, /* a list must reach this far, or to the bounds */
};

static const double largest_numeral = 1e15;

/* `units` divided by ten to the power of `places`. No units means that it has too many digits. */
struct decimal {
    uint64_t units;
    unsigned places;
};

static uint64_t power(uint64_t base, unsigned exponent)
{
    uint64_t result = 1;
    for (unsigned i = 0; i < exponent; i++) {
        result *= base;
    }
    return result;
}

static struct decimal decimal_of(double number)
{
    for (unsigned places = 0; places <= MAX_PLACES; places++) {
        double scale = (double)power(10, places);
        double units = round(number * scale);
        if (units < largest_numeral && units / scale == number) {
            return (struct decimal){(uint64_t)units, places};
        }
    }
    return (struct decimal){0};
}

/* False too where the divisor has too many digits to tell. */
static bool divides_as_wanted(const json_t *divisor, const json_t *number, bool is_wanted)
{
    if (divisor == NULL) {
        return true;
    }
    if (json_is_integer(divisor) && json_is_integer(number)) {
        return (json_integer_value(number) % json_integer_value(divisor) == 0) == is_wanted;
    }

    double value = fabs(json_number_value(number));
    struct decimal unit = decimal_of(json_number_value(divisor));
    double scale = (double)power(10, unit.places);
    double units = round(value * scale);
    if (unit.units == 0 || units >= largest_numeral) {
        return false;
    }
    return (units / scale == value && fmod(units, (double)unit.units) == 0) == is_wanted;
}

bool schema_multiple_fits(const struct schema_set *set, const json_t *number)
{
    for (size_t i = 0; i < set->count; i++) {
        const json_t *wanted = json_object_get(set->parts[i], "multipleOf");
        const json_t *unwanted = json_object_get(set->parts[i], KEYWORD_NOT_MULTIPLE_OF);
        if (!divides_as_wanted(wanted, number, true) ||
            !divides_as_wanted(unwanted, number, false)) {
            return false;
        }
    }
    return true;
}

/* All the multiples; NULL if that takes too many states. A state is a remainder in one phase:
 * before the point, or after it and some digits. */
static const struct language *by_remainder(struct schema_translation *translation,
                                           struct decimal divisor)
{
    if (divisor.units == 0 || divisor.units > MAX_MODULUS) {
        return NULL;
    }

    struct language *language = language_start(translation);
    uint32_t modulus = (uint32_t)divisor.units;
    for (uint32_t phase = 0; phase <= divisor.places + 1; phase++) {
        unsigned missing = phase == 0 ? divisor.places : divisor.places + 1 - phase;
        uint32_t next_phase = phase == 0 ? 0 : phase + 1;

        for (uint32_t remainder = 0; remainder < modulus; remainder++) {
            language_add_state(language, remainder * power(10, missing) % modulus == 0);
            if (phase == 0) {
                language_add_edge(language, '-', '-', 0);
                language_add_edge(language, '.', '.', modulus + remainder);
            } else if (missing == 0) {
                language_add_edge(language, '0', '0', phase * modulus + remainder);
                continue;
            }
            for (uint32_t digit = 0; digit < 10; digit++) {
                language_add_edge(language, '0' + digit, '0' + digit,
                                  next_phase * modulus + (remainder * 10 + digit) % modulus);
            }
        }
    }

    const struct language *small =
        language_minimize(translation, language_finish(translation, language));
    return small->state_count <= MAX_REMAINDER_STATES ? small : NULL;
}

/* Appends the numeral with all its places, and without each zero at its end. */
static void append_spellings(json_t *words, struct decimal number)
{
    uint64_t scale = power(10, number.places);
    char text[48];
    size_t size = (size_t)snprintf(text, sizeof text, "%" PRIu64 ".%0*" PRIu64,
                                   number.units / scale, (int)number.places, number.units % scale);

    for (; text[size - 1] == '0'; size--) {
        json_array_append_new(words, json_stringn_nocheck(text, size));
    }
    json_array_append_new(words, json_stringn_nocheck(text, size - (text[size - 1] == '.')));
}

/* The language, with or without a minus before it. */
static const struct language *with_sign(struct schema_translation *translation,
                                        const struct language *plain)
{
    struct language *language = language_start(translation);
    for (size_t state = 0; state < plain->state_count; state++) {
        language_add_state(language, plain->states[state].accepts);
        if (state == 0) {
            language_add_edge(language, '-', '-', 0);
        }
        for (size_t i = 0; i < plain->states[state].edge_count; i++) {
            struct language_edge edge = language_edges(plain, state)[i];
            language_add_edge(language, edge.first, edge.last, edge.target);
        }
    }
    return language_finish(translation, language);
}

static double nearest_to_zero(struct schema_span span)
{
    return fmax(0, fmax(span.low, -span.high));
}

static double farthest_from_zero(struct schema_span span)
{
    return fmax(-span.low, span.high);
}

static const struct language *by_list(struct schema_translation *translation, double divisor,
                                      struct schema_span span)
{
    struct decimal unit = decimal_of(divisor);
    double scale = (double)power(10, unit.places);
    double first = floor(nearest_to_zero(span) / divisor);
    json_t *words = json_array();

    for (unsigned i = 0; i <= LISTED_MULTIPLES && schema_spend(translation, 1); i++) {
        double units = (first + i) * (double)unit.units;
        if (units >= largest_numeral || units / scale > farthest_from_zero(span)) {
            break;
        }
        append_spellings(words, (struct decimal){(uint64_t)units, unit.places});
    }

    const struct language *listed = language_of_words(translation, words);
    json_decref(words);
    return with_sign(translation, language_minimize(translation, listed));
}

static const struct language *multiples_of(struct schema_translation *translation,
                                           const json_t *schema, struct schema_span span)
{
    double divisor = json_number_value(json_object_get(schema, "multipleOf"));
    struct decimal unit = decimal_of(divisor);
    const struct language *all = by_remainder(translation, unit);
    if (all != NULL) {
        return all;
    }

    double needed = fmin(farthest_from_zero(span) - nearest_to_zero(span), FEWEST_LISTED_UNITS);
    if (unit.units == 0 || LISTED_MULTIPLES * divisor < needed) {
        schema_refuse(translation, schema, "multipleOf",
                      "this divisor is supported only between bounds that are at most %d of its "
                      "multiples apart, and with at most %d decimal places",
                      LISTED_MULTIPLES, MAX_PLACES);
    }

    schema_narrow(translation, schema, "multipleOf");
    return by_list(translation, divisor, span);
}

static const struct language *without_multiples(struct schema_translation *translation,
                                                const struct language *numerals,
                                                const json_t *schema, double divisor)
{
    const struct language *multiples = by_remainder(translation, decimal_of(divisor));
    if (multiples == NULL) {
        schema_narrow(translation, schema, "not");
        multiples = numerals;
    }
    return language_combine(translation, numerals, LANGUAGE_FIRST_ONLY, multiples);
}

const struct language *schema_multiples(struct schema_translation *translation,
                                        const struct schema_set *set, struct schema_span span,
                                        const struct language *numerals)
{
    if (span.kinds == SCHEMA_FRACTION) {
        numerals = without_multiples(translation, numerals, NULL, 1);
    }

    /* Longer numerals are rounded when they are read or divided. */
    if (schema_set_find(set, "multipleOf") != NULL ||
        schema_set_find(set, KEYWORD_NOT_MULTIPLE_OF) != NULL) {
        struct schema_counts lengths = {1, DBL_DIG};
        numerals = language_combine(translation, numerals, LANGUAGE_BOTH,
                                    language_of_lengths(translation, lengths));
    }

    for (size_t i = 0; i < set->count; i++) {
        const json_t *part = set->parts[i];
        if (json_object_get(part, "multipleOf") != NULL) {
            numerals = language_combine(translation, numerals, LANGUAGE_BOTH,
                                        multiples_of(translation, part, span));
        }
        const json_t *unwanted = json_object_get(part, KEYWORD_NOT_MULTIPLE_OF);
        if (unwanted != NULL) {
            numerals = without_multiples(translation, numerals, part, json_number_value(unwanted));
        }
    }
    return numerals;
}
