/* Whenever a summary is thought enough, the whole row must give the same. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/shortlist.h"
#include "tests/decoding/rig.h"
#include "tests/decoding/summary.h"
#include "tests/support/test.h"

enum {
    VOCABULARY = 2000,
    ROW_COUNT = 120,
    DRAWS_PER_ROW = 8,
};

struct row {
    float logits[VOCABULARY];
    struct logit_summary summary;
    struct prediction prediction;
};

/* Power laws from nearly flat to steep, in no order. A third are coarse, and so full of ties. */
static void make_row(struct row *row, size_t index)
{
    static const size_t lengths[] = {4, 40, SUMMARY_MAX_TOKENS, SUMMARY_MAX_TOKENS};
    uint64_t seed = index;
    float slope = 2.2F + 2 * test_random_float(&seed);
    for (size_t i = 0; i < VOCABULARY; i++) {
        float logit = 30 - slope * logf((float)(1 + test_random(&seed) % VOCABULARY));
        row->logits[i] = index % 3 == 0 ? roundf(logit) : logit;
    }

    struct logit_summary *summary = &row->summary;
    summary_make(row->logits, VOCABULARY, 0, lengths[index % ARRAY_LENGTH(lengths)], summary);
    row->prediction = (struct prediction){
        .kernels = score_kernels_for(isa_best()),
        .summary = summary,
        .count = VOCABULARY,
    };
}

static struct row *make_rows(void)
{
    struct row *rows = memory_allocate(ROW_COUNT, sizeof *rows);
    for (size_t i = 0; i < ROW_COUNT; i++) {
        make_row(&rows[i], i);
    }
    return rows;
}

/* Returns the percentage of draws for which the summary was enough. */
static size_t compare_draws(const struct row *rows, const char *settings_json)
{
    struct rig rig = {.vocabulary_size = VOCABULARY, .isa = isa_best()};
    rig_open(&rig, settings_json);

    const size_t draw_count = (size_t)ROW_COUNT * DRAWS_PER_ROW;
    size_t sure = 0;
    for (size_t draw = 0; draw < draw_count; draw++) {
        const struct row *row = &rows[draw % ROW_COUNT];
        struct noise noise = {.stream = {.low = draw}};
        token_id id = 0;
        if (row->summary.count > 0 && shortlist_draw(&row->prediction, &rig.chain, &rig.sequence,
                                                     &noise, rig.workspace, &id)) {
            rig_apply(&rig, row->logits);
            assert_int_equal(id, candidates_sample(&rig.set, &noise));
            sure++;
        }
    }

    rig_close(&rig);
    return 100 * sure / draw_count;
}

static void draws_are_those_of_the_whole_row(void **state)
{
    (void)state;
    struct row *rows = make_rows();
    assert_in_range(compare_draws(rows, "{'temperature': 0}"), 90, 100);
    assert_in_range(compare_draws(rows, "{'top_k': 20, 'top_p': 0.9}"), 60, 99);

    static const char *const partly_served[] = {
        "{}",
        "{'temperature': 0.3}",
        "{'top_p': 0.9}",
        "{'temperature': 0.8, 'top_p': 0.95}",
        "{'temperature': 0.6, 'top_p': 0.5}",
        "{'temperature': 1.3, 'top_p': 0.7}",
        "{'temperature': 2, 'min_p': 0.1}",
        "{'top_k': 300, 'top_p': 0.8, 'min_p': 0.001}",
        "{'temperature': 3, 'top_p': 0.8, 'top_k': 99, 'order': ['top_p', 'temperature', 'top_k']}",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(partly_served); i++) {
        assert_in_range(compare_draws(rows, partly_served[i]), 1, 99);
    }

    compare_draws(rows, "{'temperature': 1e-320, 'top_p': 0.9}");
    compare_draws(rows, "{'temperature': 1000, 'top_k': 3}");
    assert_int_equal(compare_draws(rows, "{'temperature': 0, 'repetition_penalty': 2}"), 0);
    assert_int_equal(compare_draws(rows, "{'top_k': 3, 'typical_p': 0.5}"), 0);
    free(rows);
}

static void the_best_are_those_of_the_whole_row(void **state)
{
    (void)state;
    enum {
        WANTED = 8
    };
    struct row *rows = make_rows();
    struct workspace *workspace = workspace_create(VOCABULARY, isa_best());

    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
        struct alternative few[WANTED];
        bool is_sure = shortlist_top(&row->prediction, WANTED, workspace, few);
        assert_int_equal(is_sure, row->summary.count >= WANTED);

        struct candidates set;
        struct alternative whole[WANTED];
        candidates_load(&set, workspace, row->logits, VOCABULARY, row->summary.best);
        candidates_normalise(&set);
        candidates_top(&set, WANTED, whole);
        if (is_sure) {
            assert_memory_equal(few, whole, sizeof whole);
        }
    }

    workspace_destroy(workspace);
    free(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_are_those_of_the_whole_row),
        cmocka_unit_test(the_best_are_those_of_the_whole_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
