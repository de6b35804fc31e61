/* DRY, "don't repeat yourself": penalise a token that would lengthen a repeat, by an amount that
 * grows exponentially with the repeat's length, as llama.cpp does. Breakers are found in the text
 * of the tokens, so it does not matter how one is split among them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "decoding/rules/rule.h"

/* The places of its settings. */
enum {
    MULTIPLIER,
    BASE,
    ALLOWED_LENGTH,
    LAST_N,
    BREAKERS,
};

/* It keeps a score finite, so that a token which nothing can replace is still taken. */
static const double largest_penalty = 1e30;

static const char *const usual_breakers[] = {"\n", ":", "\"", "*"};

static const struct setting_condition with_dry = {.text = "dry_multiplier",
                                                  .changed = "dry_multiplier"};

static const struct setting settings[] = {
    {
        .name = "dry_multiplier",
        .placeholder = "M",
        .help = "DRY's penalty on a token that would lengthen a repeat; 0 is off",
        .baseline = "0",
        .type = &setting_type_real,
        .highest = 100,
    },
    {
        .name = "dry_base",
        .placeholder = "B",
        .help = "multiply that penalty by B for each further token of the repeat",
        .baseline = "1.75",
        .needs = &with_dry,
        .type = &setting_type_real,
        .lowest = 1,
        .highest = 100,
    },
    {
        .name = "dry_allowed_length",
        .placeholder = "N",
        .help = "the longest repeat that DRY lets pass, in tokens",
        .baseline = "2",
        .needs = &with_dry,
        .type = &setting_type_integer,
        .lowest = 1,
        .highest = 1024,
    },
    {
        .name = "dry_penalty_last_n",
        .placeholder = "N",
        .help = "look for repeats in the last N tokens only",
        .needs = &with_dry,
        .type = &setting_type_integer,
        .lowest = 1,
        .highest = SETTINGS_MAX_TOKENS,
    },
    {
        .name = "dry_sequence_breakers",
        .placeholder = "TEXT",
        .help = "a repeat never reaches across this text; none alone means no breakers",
        .default_text = "newline, colon, double quote and asterisk",
        .needs = &with_dry,
        .type = &setting_type_texts,
        .highest = 64,
    },
};

struct dry {
    const struct vocabulary *vocabulary;
    struct text_list breakers;

    /* Scratch. For each distance, how many of the last tokens equal those so far before them. */
    size_t *lengths;
    size_t length_capacity;
};

static void add_breaker(struct text_list *list, const char *text, size_t size)
{
    buffer_append(&list->texts[list->count++], text, size);
}

static bool prepare(const struct rule_context *context, void **data, struct error *error)
{
    (void)error;
    const struct text_list *given = &context->values[BREAKERS].texts;
    struct dry *dry = memory_allocate(1, sizeof *dry);
    dry->vocabulary = context->request->vocabulary;
    dry->breakers.texts = memory_allocate(size_max(given->count, ARRAY_LENGTH(usual_breakers)),
                                          sizeof *dry->breakers.texts);

    if (given->count == 0) {
        for (size_t i = 0; i < ARRAY_LENGTH(usual_breakers); i++) {
            add_breaker(&dry->breakers, usual_breakers[i], strlen(usual_breakers[i]));
        }
    } else if (given->count > 1 || strcmp(given->texts[0].data, "none") != 0) {
        for (size_t i = 0; i < given->count; i++) {
            add_breaker(&dry->breakers, given->texts[i].data, given->texts[i].size);
        }
    }

    *data = dry;
    return true;
}

static void release(void *data)
{
    struct dry *dry = data;
    for (size_t i = 0; i < dry->breakers.count; i++) {
        buffer_free(&dry->breakers.texts[i]);
    }
    free(dry->breakers.texts);
    free(dry->lengths);
    free(dry);
}

static const char *text_of(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const char *bytes = vocabulary->token_bytes(vocabulary, id, size);
    return *size > 0 ? bytes : vocabulary->special_text(vocabulary, id, size);
}

/* Whether the text of the tokens ends with the first `size` bytes of `ending`. */
static bool text_ends_with(const struct vocabulary *vocabulary, const token_id *ids, size_t count,
                           const char *ending, size_t size)
{
    for (; size > 0 && count > 0; count--) {
        size_t text_size = 0;
        const char *text = text_of(vocabulary, ids[count - 1], &text_size);
        size_t common = size_min(size, text_size);
        size -= common;
        if (common > 0 && memcmp(text + text_size - common, ending + size, common) != 0) {
            return false;
        }
    }
    return size == 0;
}

/* Whether a breaker ends within the last of the tokens. */
static bool ends_breaker(const struct dry *dry, const token_id *ids, size_t count)
{
    size_t size = 0;
    const char *text = text_of(dry->vocabulary, ids[count - 1], &size);

    for (size_t i = 0; i < dry->breakers.count; i++) {
        const struct buffer *breaker = &dry->breakers.texts[i];
        for (size_t end = 1; end <= size; end++) {
            size_t inside = size_min(end, breaker->size);
            size_t before = breaker->size - inside;
            if (memcmp(text + end - inside, breaker->data + before, inside) == 0 &&
                text_ends_with(dry->vocabulary, ids, count - 1, breaker->data, before)) {
                return true;
            }
        }
    }
    return false;
}

/* Fills `lengths` from distance 1 and returns the longest: the Z algorithm, from the end. */
static size_t measure_repeats(const token_id *ids, size_t count, size_t *lengths)
{
    size_t last = count - 1;
    size_t longest = 0;

    /* The match that has reached furthest back, as distances from the end. */
    size_t known_start = 0;
    size_t known_end = 0;

    for (size_t distance = 1; distance < count; distance++) {
        size_t length = 0;
        if (distance < known_end) {
            length = size_min(lengths[distance - known_start], known_end - distance);
        }
        while (distance + length < count && ids[last - length] == ids[last - distance - length]) {
            length++;
        }

        if (distance + length > known_end) {
            known_start = distance;
            known_end = distance + length;
        }
        lengths[distance] = length;
        longest = size_max(longest, length);
    }
    return longest;
}

static void penalise(const struct rule_context *context, struct candidates *set, token_id id,
                     double length)
{
    const union setting_value *values = context->values;
    double growth = exact_pow(values[BASE].real, length - (double)values[ALLOWED_LENGTH].integer);
    double penalty = fmin(values[MULTIPLIER].real * growth, largest_penalty);
    candidates_change(set, id, set->scores[id] - (float)penalty);
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    struct dry *dry = context->data;
    const struct token_list *history = &context->sequence->history;
    size_t allowed = (size_t)context->values[ALLOWED_LENGTH].integer;
    int64_t last_n = context->values[LAST_N].integer;
    size_t count = last_n > 0 ? size_min(history->count, (size_t)last_n) : history->count;
    const token_id *ids = history->ids + history->count - count;

    dry->lengths = memory_grow(dry->lengths, &dry->length_capacity, count, sizeof *dry->lengths);
    size_t longest = measure_repeats(ids, count, dry->lengths);
    size_t unbroken = 0;
    while (unbroken < longest && !ends_breaker(dry, ids, count - unbroken)) {
        unbroken++;
    }
    if (unbroken < allowed) {
        return;
    }

    /* Each token pays once, for the longest repeat that it would lengthen. */
    float *longest_for = set->workspace->rule_scratch;
    memset(longest_for, 0, set->count * sizeof *longest_for);
    for (size_t distance = 1; distance < count; distance++) {
        token_id id = ids[count - distance];
        size_t length = size_min(dry->lengths[distance], unbroken);
        if (length >= allowed && candidates_has(set, id)) {
            longest_for[id] = fmaxf(longest_for[id], (float)length);
        }
    }

    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i]) && longest_for[ids[i]] > 0) {
            if (!ends_breaker(dry, &ids[i], 1)) {
                penalise(context, set, ids[i], longest_for[ids[i]]);
            }
            longest_for[ids[i]] = 0;
        }
    }
}

const struct rule rule_dry = {
    .name = "dry_multiplier",
    .kind = RULE_PENALTY,
    .settings = {.group = SETTING_GROUP_PENALTIES,
                 .rows = settings,
                 .count = ARRAY_LENGTH(settings),
                 .rank = 2},
    .apply = apply,
    .keeps_best = true,
    .prepare = prepare,
    .release = release,
};
