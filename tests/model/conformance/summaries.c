/* A device's summaries of logits, and its whole rows, with two passes in flight. */
#include "tests/model/conformance/cases.h"

#include <math.h>

#include "base/memory.h"
#include "tests/model/conformance/rig.h"

enum row_kind {
    ROW_RANDOM,
    ROW_RISING,
    ROW_CROWDED, /* the best tokens are 256 apart, or neighbours */
    ROW_TIED,
    ROW_MOSTLY_IMPOSSIBLE,
    ROW_WITH_NAN,
    ROW_WITH_INFINITY,
    ROW_IMPOSSIBLE,
    ROW_KINDS,
};

static float logit_of(enum row_kind kind, size_t token, size_t width, float noise)
{
    switch (kind) {
    case ROW_RISING:
        return (float)token / 100;
    case ROW_CROWDED:
        return token % 256 < 40 ? 30 + noise : noise;
    case ROW_TIED:
        return -1000;
    case ROW_MOSTLY_IMPOSSIBLE:
        return token % 1000 == 0 ? noise : -INFINITY;
    case ROW_WITH_NAN:
        return token == width - 1 ? NAN : noise;
    case ROW_WITH_INFINITY:
        return token == width / 2 ? INFINITY : noise;
    case ROW_IMPOSSIBLE:
        return -INFINITY;
    default:
        return noise;
    }
}

static void check_summary(struct rig *rig, const struct logit_summary *summary, const float *logits,
                          size_t width)
{
    float best = -INFINITY;
    double total = 0;
    size_t above = 0;
    for (size_t token = 0; token < width; token++) {
        best = fmaxf(best, logits[token]);
        total += exp((double)logits[token] - summary->best);
        above += logits[token] > summary->ceiling;
    }
    assert_true(summary->best == best);
    rig_require_near("total", width, summary->total, total, rig->subject->tolerance.rows * total);
    assert_int_equal(summary->count, above);
    assert_true(summary->count <= SUMMARY_MAX_TOKENS);

    bool *is_listed = rig_array(rig, width, sizeof *is_listed);
    for (size_t i = 0; i < summary->count; i++) {
        struct token_logit listed = summary->tokens[i];
        assert_true(!is_listed[listed.id] && listed.logit == logits[listed.id]);
        assert_true(listed.logit > summary->ceiling);
        is_listed[listed.id] = true;
    }
}

static void check_row(struct rig *rig, enum row_kind kind, const struct logit_summary *summary,
                      const float *logits, size_t width, token_id named)
{
    if (kind >= ROW_WITH_NAN) {
        assert_false(isfinite(summary->best));
        return;
    }

    check_summary(rig, summary, logits, width);
    assert_true(summary->named.id == named && summary->named.logit == logits[named]);
    if (kind == ROW_RANDOM) {
        assert_true(summary->count == width || summary->count >= SUMMARY_MAX_TOKENS / 3);
    }
}

static void check_width(const struct subject *subject, size_t width)
{
    struct rig *rig = rig_open(subject);
    float *values = rig_random(rig, ROW_KINDS * width, 0.0F, 8.0F);
    for (size_t i = 0; i < ROW_KINDS * width; i++) {
        values[i] = logit_of(i / width, i % width, width, values[i]);
    }
    struct embedding table = {rig_matrix(rig, values, width, ROW_KINDS), .scale = 1.0F};
    struct activations logits = rig_activations(rig, width);
    rig_begin(rig, 0, ROW_KINDS);
    rig->op->embed(rig->backend, &table, &logits);
    const float *expected = rig_read(rig, &logits);

    /* Each slot takes half of the kinds. */
    static const uint32_t all[ROW_KINDS / PASS_SLOTS] = {0, 1, 2, 3};
    const token_id named[ARRAY_LENGTH(all)] = {0, (token_id)width - 1, 2, 1};
    const size_t count = ARRAY_LENGTH(all);
    struct pass passes[PASS_SLOTS];
    const struct logit_summary *summaries[PASS_SLOTS];
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        passes[slot] = (struct pass){slot,
                                     rig->rows + slot * count,
                                     count,
                                     rig->blocks[0],
                                     1,
                                     1,
                                     .outputs = all,
                                     .output_count = count,
                                     .scored = all,
                                     .scored_count = count,
                                     .named = named};
        rig->op->begin(rig->backend, &passes[slot]);
        rig->op->embed(rig->backend, &table, &logits);
        summaries[slot] = rig->op->summarise(rig->backend, &logits);
    }

    struct error error;
    for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
        size_t slot = kind / count;
        size_t row = kind % count;
        test_require(row > 0 || rig->op->finish(rig->backend, slot, &error), &error);
        check_row(rig, kind, &summaries[slot][row], expected + kind * width, width, named[row]);

        const float *whole = rig->op->read_row(rig->backend, slot, row, &error);
        test_require(whole != NULL, &error);
        assert_memory_equal(whole, expected + kind * width, width * sizeof *whole);
    }
    rig_close(rig);
}

void summaries_hold_the_best_logits(void **state)
{
    const size_t widths[] = {3, 256, 257, 503, 9001};
    if (!subject_is_device(*state)) {
        skip();
    }
    for (size_t i = 0; i < ARRAY_LENGTH(widths); i++) {
        check_width(*state, widths[i]);
    }
}
