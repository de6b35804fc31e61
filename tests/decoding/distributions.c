#include "tests/decoding/distributions.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/rig.h"
#include "tests/support/test.h"

enum {
    DRAWS = 4000
};

static const token_id prompt[] = {0};

void distribution_after_rules(const char *settings_json, const float *logits, size_t size,
                              enum isa isa, double *out)
{
    struct rig rig = {.vocabulary_size = size, .isa = isa};
    rig_open(&rig, settings_json);
    rig_apply(&rig, logits);

    candidates_normalise(&rig.set);
    for (size_t i = 0; i < size; i++) {
        out[i] = exp((double)rig.set.scores[i]);
    }
    rig_close(&rig);
}

static void require_draws(const char *settings_json, const float *logits,
                          const double *distribution, size_t size)
{
    /* The context has room for one token. */
    struct fake_host fake = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = size, .context_length = 2},
                                .context = logits},
    };
    fake_host_start(&fake);

    size_t *counts = memory_allocate(size, sizeof *counts);
    for (uint32_t sample = 0; sample < DRAWS; sample++) {
        struct fake_run run;
        fake_run(&run, &fake, settings_json, prompt, 1, sample);
        test_require(run.state == DECODER_FINISHED, &run.error);
        counts[run.output.ids[0]]++;
        fake_run_free(&run);
    }
    assert_true(chi_square_fits(counts, distribution, size));

    free(counts);
    fake_host_finish(&fake);
}

void distribution_require(const char *settings_json, const double *before, const double *after,
                          size_t size)
{
    float *logits = memory_allocate(size, sizeof *logits);
    double *distribution = memory_allocate(size, sizeof *distribution);
    for (size_t i = 0; i < size; i++) {
        logits[i] = (float)log(before[i]);
    }

    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa)) {
            continue;
        }

        distribution_after_rules(settings_json, logits, size, isa, distribution);
        for (size_t i = 0; i < size; i++) {
            if (fabs(distribution[i] - after[i]) > 1e-6 ||
                (distribution[i] == 0) != (after[i] == 0)) {
                fail_msg("%s: token %zu has %g, not %g", settings_json, i, distribution[i],
                         after[i]);
            }
        }
    }
    require_draws(settings_json, logits, after, size);

    free(logits);
    free(distribution);
}

size_t distribution_random_logits(float *out, size_t capacity, bool with_ties, uint64_t *random)
{
    size_t size = 1 + test_random(random) % capacity;
    for (size_t i = 0; i < size; i++) {
        float logit = 6 * test_random_float(random);
        out[i] = with_ties ? roundf(logit) : logit;
        if (i > 0 && test_random(random) % 8 == 0) {
            out[i] = -INFINITY;
        }
    }
    return size;
}
