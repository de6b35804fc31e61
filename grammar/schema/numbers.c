/* A bounded number is written without an exponent. Those whose whole parts have one width are then
 * a range of fixed-point numerals, and comparing them goes digit by digit.
 *
 * A fraction has at most 15 digits in all. Each such decimal reads as its own double, so rounding
 * never carries one on to an exclusive bound. */
#include "grammar/schema/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "grammar/automaton.h"
#include "grammar/compiled.h"
#include "grammar/schema/canonical.h"
#include "grammar/schema/multiples.h"

enum {
    MAX_WHOLE_DIGITS = 18, /* so that every integer fits in 64 bits */
    MAX_FRACTION_DIGITS = 18,
    MAX_EXPONENT_DIGITS = 2, /* so that every number is a finite double */
    NUMERAL_BYTES = 24,
    WIDTH_STEPS = 20,
};

struct bound {
    long double value;
    bool is_exclusive;
};

struct interval {
    struct bound low;
    struct bound high;
};

/* The numerals from `low` to `high`, of which the first `whole` digits come before the point. */
struct numerals {
    struct grammar_builder *builder;
    char low[NUMERAL_BYTES];
    char high[NUMERAL_BYTES];
    unsigned whole;
    unsigned width;
};

long double schema_number_value(const json_t *number)
{
    if (json_is_integer(number)) {
        return (long double)json_integer_value(number);
    }
    return json_real_value(number);
}

static bool is_above(long double number, struct bound low)
{
    return low.is_exclusive ? number > low.value : number >= low.value;
}

static struct bound negated(struct bound bound)
{
    return (struct bound){-bound.value, bound.is_exclusive};
}

/* The tightest lower bound that two keywords give, once multiplied by `sign`. */
static struct bound tightest(const struct schema_set *set, const char *inclusive,
                             const char *exclusive, int sign)
{
    struct bound bound = {-INFINITY, false};
    for (size_t i = 0; i < 2 * set->count; i++) {
        bool is_exclusive = i % 2 == 1;
        const json_t *value =
            json_object_get(set->parts[i / 2], is_exclusive ? exclusive : inclusive);
        if (value != NULL && is_above(sign * schema_number_value(value), bound)) {
            bound = (struct bound){sign * schema_number_value(value), is_exclusive};
        }
    }
    return bound;
}

static struct interval interval_of(const struct schema_set *set)
{
    return (struct interval){tightest(set, "minimum", "exclusiveMinimum", 1),
                             negated(tightest(set, "maximum", "exclusiveMaximum", -1))};
}

bool schema_number_fits(const struct schema_set *set, long double number)
{
    struct interval interval = interval_of(set);
    return is_above(number, interval.low) && is_above(-number, negated(interval.high));
}

static uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    for (unsigned i = 0; i < exponent; i++) {
        power *= 10;
    }
    return power;
}

/* The first numeral in `range` that reads as above `low` when divided by `scale`; else the end. */
static uint64_t first_above(struct range range, uint64_t scale, struct bound low)
{
    while (range.begin < range.end) {
        uint64_t middle = range.begin + (range.end - range.begin) / 2;

        /* Both operands are exact, so the quotient rounds as a parser would. */
        long double value = scale == 1 ? (long double)middle : (double)middle / (double)scale;
        if (is_above(value, low)) {
            range.end = middle;
        } else {
            range.begin = middle + 1;
        }
    }
    return range.begin;
}

static grammar_node digits(struct grammar_builder *builder, unsigned least, unsigned most)
{
    return grammar_repeat(builder, grammar_byte_range(builder, '0', '9'), least, most);
}

static grammar_node optional_fraction(struct grammar_builder *builder, unsigned most_digits)
{
    grammar_node fraction =
        SEQUENCE(builder, grammar_string(builder, "."), digits(builder, 1, most_digits));
    return CHOICE(builder, GRAMMAR_EMPTY, fraction);
}

/* The digits from `at` on, when neither end of the range limits them. */
static grammar_node free_rest(const struct numerals *numerals, unsigned at)
{
    if (at > numerals->whole) {
        return digits(numerals->builder, 0, numerals->width - at);
    }

    unsigned missing = numerals->whole - at;
    return SEQUENCE(numerals->builder, digits(numerals->builder, missing, missing),
                    optional_fraction(numerals->builder, numerals->width - numerals->whole));
}

/* The digits from `at` on, after some that equal those of the range's low or high end, or both. */
static grammar_node rest(const struct numerals *numerals, unsigned at, bool on_low, bool on_high)
{
    on_low = on_low && strspn(numerals->low + at, "0") < numerals->width - at;
    on_high = on_high && strspn(numerals->high + at, "9") < numerals->width - at;
    if (!on_low && !on_high) {
        return free_rest(numerals, at);
    }

    struct grammar_builder *builder = numerals->builder;
    uint8_t first = on_low ? (uint8_t)numerals->low[at] : '0';
    uint8_t last = on_high ? (uint8_t)numerals->high[at] : '9';

    grammar_node branches[3];
    size_t count = 0;
    branches[count++] = SEQUENCE(builder, grammar_byte_range(builder, first, first),
                                 rest(numerals, at + 1, on_low, on_high && first == last));
    if (first < last) {
        branches[count++] = SEQUENCE(builder, grammar_byte_range(builder, last, last),
                                     rest(numerals, at + 1, false, on_high));
    }
    if (first + 1 < last) {
        branches[count++] = SEQUENCE(builder, grammar_byte_range(builder, first + 1, last - 1),
                                     free_rest(numerals, at + 1));
    }

    grammar_node point = at == numerals->whole ? grammar_string(builder, ".") : GRAMMAR_EMPTY;
    grammar_node more = SEQUENCE(builder, point, grammar_choice(builder, branches, count));

    /* Stopping is the same as going on with zeros. */
    bool may_stop = at >= numerals->whole && !on_low;
    return may_stop ? CHOICE(builder, more, GRAMMAR_EMPTY) : more;
}

/* The unsigned numbers in the interval that have `whole` digits before the point. */
static grammar_node of_width(struct grammar_builder *builder, struct interval interval,
                             unsigned whole, bool integers_only)
{
    unsigned width = integers_only || whole > DBL_DIG ? whole : DBL_DIG;
    uint64_t scale = power_of_ten(width - whole);
    struct range all = {whole == 1 ? 0 : power_of_ten(width - 1), power_of_ten(width)};

    struct bound beyond = {interval.high.value, !interval.high.is_exclusive};
    struct range range = {first_above(all, scale, interval.low), first_above(all, scale, beyond)};
    if (range.begin >= range.end) {
        return GRAMMAR_NOTHING;
    }

    struct numerals numerals = {.builder = builder, .whole = whole, .width = width};
    snprintf(numerals.low, NUMERAL_BYTES, "%0*" PRIu64, (int)width, range.begin);
    snprintf(numerals.high, NUMERAL_BYTES, "%0*" PRIu64, (int)width, range.end - 1);
    return rest(&numerals, 0, true, true);
}

static grammar_node magnitudes(struct grammar_builder *builder, struct interval interval,
                               bool integers_only)
{
    grammar_node widths[MAX_WHOLE_DIGITS];
    for (unsigned i = 0; i < MAX_WHOLE_DIGITS; i++) {
        widths[i] = of_width(builder, interval, i + 1, integers_only);
    }
    return grammar_choice(builder, widths, MAX_WHOLE_DIGITS);
}

static grammar_node unbounded(struct grammar_builder *builder, bool integers_only)
{
    grammar_node minus = grammar_string(builder, "-");
    grammar_node sign = CHOICE(builder, GRAMMAR_EMPTY, minus);
    grammar_node positive = SEQUENCE(builder, grammar_byte_range(builder, '1', '9'),
                                     digits(builder, 0, MAX_WHOLE_DIGITS - 1));
    grammar_node zero = grammar_string(builder, "0");
    if (integers_only) {
        return CHOICE(builder, zero, SEQUENCE(builder, sign, positive));
    }

    grammar_node letter =
        CHOICE(builder, grammar_string(builder, "e"), grammar_string(builder, "E"));
    grammar_node exponent =
        SEQUENCE(builder, letter, CHOICE(builder, sign, grammar_string(builder, "+")),
                 digits(builder, 1, MAX_EXPONENT_DIGITS));

    return SEQUENCE(builder, sign, CHOICE(builder, zero, positive),
                    optional_fraction(builder, MAX_FRACTION_DIGITS),
                    CHOICE(builder, GRAMMAR_EMPTY, exponent));
}

static grammar_node bounded(struct grammar_builder *builder, struct interval interval,
                            bool integers_only)
{
    /* Zero is written without a sign. */
    struct interval mirrored = {negated(interval.high), negated(interval.low)};
    if (mirrored.low.value <= 0) {
        mirrored.low = (struct bound){0, true};
    }

    grammar_node positive = magnitudes(builder, interval, integers_only);
    grammar_node negative = magnitudes(builder, mirrored, integers_only);
    return CHOICE(builder, positive, SEQUENCE(builder, grammar_string(builder, "-"), negative));
}

/* Adds a state for each derivative of a grammar of numerals. */
static void add_derivatives(const struct grammar *grammar, struct language *language)
{
    struct automaton *automaton = automaton_create(grammar->terms);
    struct term_list terms = {0};
    struct number_map numbers = {0}; /* by term: its state, from 1 */
    term_list_push(&terms, grammar->root);
    number_map_set(&numbers, grammar->root, 1);

    for (size_t state = 0; state < terms.count; state++) {
        language_add_state(language, automaton->terms->all[terms.ids[state]].nullable);
        for (uint32_t byte = '-'; byte <= '9'; byte++) {
            term_id next = automaton_step(automaton, terms.ids[state], (uint8_t)byte);
            if (number_map_get(&numbers, next) == 0) {
                term_list_push(&terms, next);
                number_map_set(&numbers, next, terms.count);
            }
            language_add_edge(language, byte, byte, (uint32_t)number_map_get(&numbers, next) - 1);
        }
    }

    number_map_free(&numbers);
    free(terms.ids);
    automaton_free(automaton);
}

static const struct language *language_within(struct schema_translation *translation,
                                              struct interval interval, bool integers_only)
{
    struct language *language = language_start(translation);
    struct grammar_builder *builder = grammar_builder_create();
    struct grammar *grammar = NULL;
    struct error no_numbers;
    if (schema_spend(translation, (size_t)MAX_WHOLE_DIGITS * WIDTH_STEPS)) {
        grammar = grammar_compile(builder, bounded(builder, interval, integers_only), &no_numbers);
    }

    if (grammar != NULL) {
        add_derivatives(grammar, language);
    } else {
        language_add_state(language, false);
    }
    grammar_free(grammar);
    grammar_builder_free(builder);
    return language_minimize(translation, language_finish(translation, language));
}

static const struct language *without_values(struct schema_translation *translation,
                                             const struct language *language, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (json_is_number(json_array_get(values, i))) {
            struct bound only = {schema_number_value(json_array_get(values, i)), false};
            const struct language *spellings =
                language_within(translation, (struct interval){only, only}, false);
            language = language_combine(translation, language, LANGUAGE_FIRST_ONLY, spellings);
        }
    }
    return language;
}

static const struct language *number_language(struct schema_translation *translation,
                                              const struct schema_set *set, unsigned kinds)
{
    struct interval interval = interval_of(set);
    const struct language *language =
        language_within(translation, interval, kinds == SCHEMA_INTEGER);

    struct schema_span span = {(double)interval.low.value, (double)interval.high.value, kinds};
    language = schema_multiples(translation, set, span, language);
    for (size_t i = 0; i < set->count; i++) {
        const json_t *ruled_out = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        language = without_values(translation, language, ruled_out);
    }
    return language_minimize(translation, language);
}

static bool has_only_bounds(const struct schema_set *set, unsigned kinds)
{
    return kinds != SCHEMA_FRACTION && schema_set_find(set, "multipleOf") == NULL &&
           schema_set_find(set, KEYWORD_NOT_MULTIPLE_OF) == NULL &&
           schema_set_find(set, KEYWORD_NOT_ENUM) == NULL;
}

/* What decides the numbers of a set, to free(). */
static char *describe(const struct schema_set *set, struct interval interval, unsigned kinds)
{
    static const char *const keywords[] = {"multipleOf", KEYWORD_NOT_MULTIPLE_OF, KEYWORD_NOT_ENUM};

    struct buffer key = {0};
    buffer_append_format(&key, "numbers %u %La %d %La %d", kinds, interval.low.value,
                         interval.low.is_exclusive, interval.high.value,
                         interval.high.is_exclusive);
    for (size_t i = 0; i < set->count; i++) {
        for (size_t j = 0; j < ARRAY_LENGTH(keywords); j++) {
            const json_t *value = json_object_get(set->parts[i], keywords[j]);
            if (value != NULL) {
                buffer_append_format(&key, " %s ", keywords[j]);
                json_append(&key, value);
            }
        }
    }
    return buffer_take(&key);
}

static grammar_node make_number(struct schema_translation *translation,
                                const struct schema_set *set, unsigned kinds)
{
    bool has_one_spelling = kinds == SCHEMA_INTEGER && has_only_bounds(set, kinds);
    if (translation->text.is_canonical && !has_one_spelling) {
        return schema_canonical_numbers(translation, number_language(translation, set, kinds),
                                        kinds != SCHEMA_INTEGER);
    }
    if (!has_only_bounds(set, kinds)) {
        return language_node(translation, number_language(translation, set, kinds));
    }

    struct interval interval = interval_of(set);
    if (isinf(interval.low.value) && isinf(interval.high.value)) {
        return unbounded(translation->builder, kinds == SCHEMA_INTEGER);
    }
    schema_spend(translation, (size_t)MAX_WHOLE_DIGITS * WIDTH_STEPS);
    return bounded(translation->builder, interval, kinds == SCHEMA_INTEGER);
}

grammar_node schema_number(struct schema_translation *translation, const struct schema_set *set,
                           unsigned kinds)
{
    char *key = describe(set, interval_of(set), kinds);
    grammar_node node = schema_recall_node(translation, key);
    if (node == GRAMMAR_NOTHING) {
        node = make_number(translation, set, kinds);
        schema_remember_node(translation, key, node);
    }
    free(key);
    return node;
}
