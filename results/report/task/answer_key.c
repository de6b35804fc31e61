#include "results/report/task/answer_key.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "results/report/task/match.h"
#include "results/report/task/number.h"

struct expected {
    struct text text;
    struct buffer key;
    struct chrf_grams grams;
};

struct answer_key {
    const struct report_options *options;
    struct buffer label_keys[MATCH_RULE_COUNT][REPORT_MOST_LABELS];
    size_t label_count;

    /* Of the row at hand. */
    enum match_rule rule;
    struct expected *expected;
    size_t count;

    struct buffer given;
};

struct answer_key *answer_key_create(const struct report *report,
                                     const struct report_options *options)
{
    struct answer_key *key = memory_allocate(1, sizeof *key);
    key->options = options;
    key->label_count = report->label_count;

    for (size_t i = 0; i < key->label_count; i++) {
        struct text label = {report->labels[i], strlen(report->labels[i])};
        for (enum match_rule rule = 0; rule < MATCH_RULE_COUNT; rule++) {
            match_make_key(rule, label, &key->label_keys[rule][i]);
        }
    }
    return key;
}

static void drop_row(struct answer_key *key)
{
    for (size_t i = 0; i < key->count; i++) {
        buffer_free(&key->expected[i].key);
        chrf_grams_free(&key->expected[i].grams);
    }
    free(key->expected);
}

void answer_key_free(struct answer_key *key)
{
    if (key == NULL) {
        return;
    }

    for (size_t i = 0; i < key->label_count; i++) {
        for (enum match_rule rule = 0; rule < MATCH_RULE_COUNT; rule++) {
            buffer_free(&key->label_keys[rule][i]);
        }
    }
    drop_row(key);
    buffer_free(&key->given);
    free(key);
}

/* Normalising would make 1.5, 15 and -15 equal, so by default numbers are compared as numbers. */
static enum match_rule rule_for(const struct report_options *options, const struct text *texts,
                                size_t count)
{
    if (options->has_match) {
        return options->match;
    }

    bool are_numbers = true;
    for (size_t i = 0; i < count; i++) {
        are_numbers = are_numbers && number_is_all_of(texts[i]);
    }
    return are_numbers ? MATCH_NUMBER : MATCH_NORMALISED;
}

bool answer_key_begin_row(struct answer_key *key, const struct references *references,
                          struct error *error)
{
    drop_row(key);
    key->rule = rule_for(key->options, references->texts, references->count);
    key->count = references->count;
    key->expected = memory_allocate(key->count, sizeof *key->expected);

    bool has_key = key->count == 0;
    for (size_t i = 0; i < key->count; i++) {
        struct expected *expected = &key->expected[i];
        expected->text = references->texts[i];
        expected->grams = chrf_grams_of(expected->text);
        match_make_key(key->rule, expected->text, &expected->key);
        has_key |= expected->key.size > 0;
    }
    return has_key ||
           error_set(error, ERROR_BAD_INPUT, "--match number: the reference has no number");
}

static struct text answer_of(const struct sample *sample)
{
    return (struct text){buffer_string(&sample->answer), sample->answer.size};
}

/* Of several references, an answer counts under the one that it matches, or else the first. */
static void set_labels(const struct answer_key *key, const struct buffer *reference,
                       struct sample *sample)
{
    const struct buffer *labels = key->label_keys[key->rule];
    size_t label = 0;
    while (label < key->label_count && !match_has_same_key(&labels[label], reference)) {
        label++;
    }
    sample->expected_label = label;

    if (!sample->is_right) {
        label = 0;
        while (label < key->label_count &&
               !match_agrees(key->rule, answer_of(sample), &key->given, &labels[label])) {
            label++;
        }
    }
    sample->given_label = label;
}

void answer_key_grade(struct answer_key *key, struct sample *sample)
{
    struct text answer = answer_of(sample);
    enum match_rule rule = key->count > 0 ? key->rule : rule_for(key->options, &answer, 1);
    match_make_key(rule, answer, &key->given);
    sample->key = hash_bytes(buffer_string(&key->given), key->given.size).low;
    sample->expected_label = key->label_count;

    bool is_by_score = rule == MATCH_SCORE;
    if (sample->state == SAMPLE_ANSWERED &&
        (is_by_score ? isnan(sample->score) : key->given.size == 0)) {
        sample->state = SAMPLE_NOT_FOUND;
        buffer_truncate(&sample->answer, 0);
    }
    if (is_by_score) {
        sample->is_right = sample->state == SAMPLE_ANSWERED && sample->score == 1;
        return;
    }

    size_t place = 0;
    while (place < key->count &&
           !match_agrees(rule, answer, &key->given, &key->expected[place].key)) {
        place++;
    }
    sample->is_right = place < key->count;
    if (key->count > 0) {
        set_labels(key, &key->expected[sample->is_right ? place : 0].key, sample);
    }
}

void answer_key_add_overlap(const struct answer_key *key, const struct sample *sample,
                            struct sums *sums)
{
    if (key->count == 0) {
        return;
    }

    struct chrf_grams grams = chrf_grams_of(answer_of(sample));
    struct chrf_counts best = {0};
    double f1 = 0;
    for (size_t i = 0; i < key->count; i++) {
        f1 = fmax(f1, match_token_f1(answer_of(sample), key->expected[i].text));
        struct chrf_counts counts = chrf_compare(&grams, &key->expected[i].grams);
        if (i == 0 || chrf_score(&counts) > chrf_score(&best)) {
            best = counts;
        }
    }
    chrf_grams_free(&grams);

    sums->of[SUM_OVERLAPPED]++;
    sums->of[SUM_TOKEN_F1] += f1;
    for (size_t order = 0; order < SUM_CHRF_ORDERS; order++) {
        sums->of[SUM_CHRF_GIVEN + order] += best.given[order];
        sums->of[SUM_CHRF_EXPECTED + order] += best.expected[order];
        sums->of[SUM_CHRF_SHARED + order] += best.shared[order];
    }
}
