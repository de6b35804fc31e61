/* Each kind of sharing saves the work that it should, and turning it off changes no bit. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/profile.h"
#include "tests/engine/tiny_job.h"

enum {
    ITEMS = 32,
    NEW_TOKENS = 12,
    MAX_PROMPT_TOKENS = 128,
    BLOCK_TOKENS = 16,
};

/* Item i has the prefix of family i mod `families`, and then tokens of its own. */
struct workload {
    size_t families;
    size_t prefix_tokens;
    size_t own_tokens;
    const char *settings; /* members of a JSON object */
    bool sweeps;          /* each item has a temperature of its own, and all the same noise */
};

struct run {
    struct profile profile;
    struct buffer packed[ITEMS];
    int32_t outputs[ITEMS][NEW_TOKENS];
};

static void keep(void *context, const struct engine_outcome *outcome)
{
    struct run *run = context;
    const Sheaf__Result *result = outcome->results;
    assert_int_equal(result->n_token_ids, NEW_TOKENS);
    memcpy(run->outputs[outcome->tag], result->token_ids, sizeof run->outputs[0]);
    tiny_job_pack(result, &run->packed[outcome->tag]);
}

static void submit(struct engine *engine, const struct workload *workload, size_t index)
{
    int32_t prompt[MAX_PROMPT_TOKENS];
    size_t count = workload->prefix_tokens + workload->own_tokens;
    for (size_t i = 0; i < count; i++) {
        prompt[i] =
            (int32_t)(i + (i < workload->prefix_tokens ? index % workload->families : index));
    }

    char *swept = memory_format("\"seed\":1,\"temperature\":%g,", 0.2 + 0.05 * (double)index);
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.id = "row";
    row.prompt_token_ids = prompt;
    row.n_prompt_token_ids = count;
    row.settings_json =
        memory_format("{%s%s\"max_tokens\":%d,\"ignore_eos\":true,\"logprobs\":1}",
                      workload->settings, workload->sweeps ? swept : "", NEW_TOKENS);

    engine_submit(engine, &(struct engine_item){.tag = index, .row = &row, .sample_count = 1});
    free(row.settings_json);
    free(swept);
}

static void run_workload(const struct workload *workload, unsigned disabled_sharing,
                         struct run *run)
{
    struct error error;
    Sheaf__JobHeader *header = tiny_job_seal();
    struct engine_options options = {.threads = 1,
                                     .memory_bytes = 256 << 20,
                                     .isa = isa_best(),
                                     .disabled_sharing = disabled_sharing};
    struct engine *engine = engine_open(header, &options, &error);
    test_require(engine != NULL, &error);

    for (size_t i = 0; i < ITEMS; i++) {
        submit(engine, workload, i);
    }
    while (engine_item_count(engine) > 0) {
        test_require(engine_step(engine, &(struct engine_listener){keep, run}, &error), &error);
    }

    run->profile = *engine_profile(engine);
    engine_close(engine);
    sheaf__job_header__free_unpacked(header, NULL);
}

struct comparison {
    struct run with;
    struct run without;
};

/* Runs it with and without one kind of sharing, and fails unless the bits agree. */
static struct comparison compare(struct workload workload, enum sharing kind)
{
    struct comparison runs = {0};
    run_workload(&workload, 0, &runs.with);
    run_workload(&workload, kind, &runs.without);

    for (size_t i = 0; i < ITEMS; i++) {
        struct buffer *with = &runs.with.packed[i];
        struct buffer *without = &runs.without.packed[i];
        assert_int_equal(with->size, without->size);
        assert_memory_equal(with->data, without->data, with->size);
        buffer_free(with);
        buffer_free(without);
    }
    return runs;
}

static void a_common_prefix_is_computed_once(void **state)
{
    (void)state;
    struct comparison runs = compare((struct workload){2, 96, 20, "", false}, SHARING_PREFIXES);

    /* The last token never enters a pass. */
    assert_int_equal(runs.with.profile.rows, 2 * 96 + ITEMS * (20 + NEW_TOKENS - 1));
    assert_int_equal(runs.without.profile.rows, ITEMS * (96 + 20 + NEW_TOKENS - 1));
}

/* How many different sequences, of one token up to all but the last, the outputs begin with. */
static size_t count_distinct_beginnings(const struct run *run, size_t families)
{
    size_t count = 0;
    for (size_t item = 0; item < ITEMS; item++) {
        for (size_t length = 1; length < NEW_TOKENS; length++) {
            size_t first = item % families;
            while (memcmp(run->outputs[first], run->outputs[item], length * sizeof(int32_t)) != 0) {
                first += families;
            }
            count += first == item;
        }
    }
    return count;
}

static void points_with_the_same_tokens_so_far_get_one_row(void **state)
{
    (void)state;
    struct comparison runs =
        compare((struct workload){2, 70, 0, "", true}, SHARING_DUPLICATE_LANES);

    size_t distinct = count_distinct_beginnings(&runs.with, 2);
    assert_in_range(distinct, 2 * NEW_TOKENS, ITEMS * (NEW_TOKENS - 1) / 2);
    assert_int_equal(runs.with.profile.rows, (size_t)2 * 70 + distinct);
    assert_int_equal(runs.with.profile.passes, NEW_TOKENS);
    assert_int_equal(runs.without.profile.scored_rows, ITEMS * NEW_TOKENS);
    assert_true(runs.with.profile.peak_cache_bytes < runs.without.profile.peak_cache_bytes);
}

static void beams_compute_only_their_new_tokens(void **state)
{
    (void)state;
    struct workload workload = {1, 0, 20, "\"num_beams\":4,", false};
    struct comparison runs = compare(workload, SHARING_FORKS);

    assert_int_equal(runs.with.profile.rows, ITEMS * (20 + 4 * (NEW_TOKENS - 1)));
    assert_true(runs.without.profile.rows > runs.with.profile.rows);
}

/* Two families take turns, and a negative prompt's lane comes between every two items. */
static void rows_with_common_blocks_stand_together(void **state)
{
    (void)state;
    struct workload workload = {2, 64, 3, "\"guidance_scale\":1.5,", false};
    struct comparison runs = compare(workload, SHARING_READS);

    /* In each pass, every item but a family's first follows one with the same prefix. */
    assert_int_equal(runs.with.profile.shared_reads,
                     NEW_TOKENS * (ITEMS - 2) * (64 / BLOCK_TOKENS));
    assert_int_equal(runs.without.profile.shared_reads, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_common_prefix_is_computed_once),
        cmocka_unit_test(points_with_the_same_tokens_so_far_get_one_row),
        cmocka_unit_test(beams_compute_only_their_new_tokens),
        cmocka_unit_test(rows_with_common_blocks_stand_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
