/* A model with recurrent layers computes little twice, and gives the same bits in any memory. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/profile.h"
#include "tests/engine/tiny_job.h"

enum {
    MAX_ITEMS = 12,
    NEW_TOKENS = 24,
    PREFIX_TOKENS = 96,
    MAX_PROMPT_TOKENS = 160,
    AMPLE_BYTES = 256 << 20,
    NOTHING_SHARED = SHARING_PREFIXES | SHARING_DUPLICATE_LANES | SHARING_FORKS | SHARING_READS,
};

/* Item i has the prefix of family i mod `families`, and then tokens of its own. */
struct workload {
    size_t items;
    size_t families;
    size_t own_tokens;
    const char *settings; /* members of a JSON object */
    size_t max_batch;
    int new_tokens;
};

struct run {
    struct profile profile;
    struct buffer packed[MAX_ITEMS];
    size_t drafted;
    size_t accepted;
    size_t preemptions;
    size_t needed_bytes;
};

static void keep(void *context, const struct engine_outcome *outcome)
{
    struct run *run = context;
    if (outcome->needed_bytes > 0) {
        run->needed_bytes = size_max(run->needed_bytes, outcome->needed_bytes);
        return;
    }

    const Sheaf__Result *result = outcome->results;
    assert_true(result->n_token_ids > 0);
    tiny_job_pack(result, &run->packed[outcome->tag]);
    run->drafted += result->provenance->drafted;
    run->accepted += result->provenance->accepted;
    run->preemptions += result->provenance->preemptions;
}

static void submit(struct engine *engine, const struct workload *workload, size_t index)
{
    int32_t prompt[MAX_PROMPT_TOKENS];
    size_t count = PREFIX_TOKENS + workload->own_tokens;
    for (size_t i = 0; i < count; i++) {
        prompt[i] = (int32_t)(i + (i < PREFIX_TOKENS ? index % workload->families : index));
    }

    Sheaf__Row row = SHEAF__ROW__INIT;
    row.id = memory_format("%zu", index);
    row.prompt_token_ids = prompt;
    row.n_prompt_token_ids = count;
    row.settings_json = memory_format("{%s\"max_tokens\":%d,\"logprobs\":1}", workload->settings,
                                      workload->new_tokens);

    engine_submit(engine, &(struct engine_item){.tag = index, .row = &row, .sample_count = 1});
    free(row.settings_json);
    free(row.id);
}

static struct run run_workload(const struct workload *workload, unsigned disabled_sharing,
                               size_t memory_bytes)
{
    struct error error;
    Sheaf__JobHeader *header = tiny_job_seal_recurrent();
    struct engine_options options = {.threads = 1,
                                     .max_batch = workload->max_batch,
                                     .memory_bytes = memory_bytes,
                                     .isa = isa_best(),
                                     .disabled_sharing = disabled_sharing};
    struct engine *engine = engine_open(header, &options, &error);
    test_require(engine != NULL, &error);

    struct run run = {0};
    for (size_t i = 0; i < workload->items; i++) {
        submit(engine, workload, i);
    }
    while (engine_item_count(engine) > 0) {
        test_require(engine_step(engine, &(struct engine_listener){keep, &run}, &error), &error);
    }

    run.profile = *engine_profile(engine);
    engine_close(engine);
    sheaf__job_header__free_unpacked(header, NULL);
    return run;
}

/* Fails unless its bits are those of a run that shares nothing and has ample memory. */
static struct run run_and_compare(struct workload workload, size_t memory_bytes)
{
    struct run run = run_workload(&workload, 0, memory_bytes);
    struct run plain = run_workload(&workload, NOTHING_SHARED, AMPLE_BYTES);

    for (size_t i = 0; i < workload.items; i++) {
        assert_true(plain.packed[i].size > 0);
        assert_int_equal(run.packed[i].size, plain.packed[i].size);
        assert_memory_equal(run.packed[i].data, plain.packed[i].data, plain.packed[i].size);
        buffer_free(&run.packed[i]);
        buffer_free(&plain.packed[i]);
    }
    return run;
}

#define SAMPLED "\"ignore_eos\":true,"
#define BEAMS SAMPLED "\"num_beams\":3,"
#define DRAFTED SAMPLED "\"temperature\":0,\"draft_ngram\":1,\"draft_tokens\":3,"

static void neighbours_compute_their_prefix_once(void **state)
{
    (void)state;
    const size_t own_rows = 20 + NEW_TOKENS - 1;

    for (size_t max_batch = 0; max_batch <= 1; max_batch++) {
        struct workload workload = {MAX_ITEMS, 1, 20, SAMPLED, max_batch, NEW_TOKENS};
        struct run run = run_and_compare(workload, AMPLE_BYTES);
        assert_int_equal(run.profile.rows, PREFIX_TOKENS + MAX_ITEMS * own_rows);
    }
}

static void prefixes_that_take_turns_are_computed_twice(void **state)
{
    (void)state;
    const size_t families = 3;
    const size_t own_rows = 20 + NEW_TOKENS - 1;

    struct run run = run_and_compare(
        (struct workload){MAX_ITEMS, families, 20, SAMPLED, 0, NEW_TOKENS}, AMPLE_BYTES);
    assert_int_equal(run.profile.rows, families * 2 * PREFIX_TOKENS + MAX_ITEMS * own_rows);
}

static void a_later_sample_computes_less_than_a_block_of_its_prompt(void **state)
{
    (void)state;
    const size_t samples = 4;

    struct run run =
        run_and_compare((struct workload){samples, 1, 0, SAMPLED, 1, NEW_TOKENS}, AMPLE_BYTES);
    assert_int_equal(run.profile.rows,
                     PREFIX_TOKENS + (samples - 1) * 16 + samples * (NEW_TOKENS - 1));
}

static void beams_compute_only_their_new_tokens(void **state)
{
    (void)state;
    struct run run = run_and_compare((struct workload){1, 1, 5, BEAMS, 0, NEW_TOKENS}, AMPLE_BYTES);
    assert_int_equal(run.profile.rows, PREFIX_TOKENS + 5 + 3 * (NEW_TOKENS - 1));
}

static void a_rejected_draft_costs_at_most_its_accepted_tokens(void **state)
{
    (void)state;
    struct run run = run_and_compare(
        (struct workload){MAX_ITEMS, MAX_ITEMS, 60, DRAFTED, 0, NEW_TOKENS}, AMPLE_BYTES);

    size_t needed = (size_t)MAX_ITEMS * (PREFIX_TOKENS + 60 + NEW_TOKENS - 1);
    size_t rejected = run.drafted - run.accepted;
    assert_true(rejected > MAX_ITEMS);
    assert_in_range(run.profile.rows, needed + rejected, needed + rejected + run.accepted);
}

/* There are more options than one round takes. */
static void a_choice_computes_its_prompt_once(void **state)
{
    (void)state;
    const char *settings = "\"choice\":[\"ax\",\"bx\",\"cx\",\"dx\",\"ex\",\"fx\",\"gx\",\"hx\","
                           "\"ix\",\"jx\",\"kx\",\"lx\"],";
    struct run run =
        run_and_compare((struct workload){1, 1, 5, settings, 0, NEW_TOKENS}, AMPLE_BYTES);

    assert_true(run.profile.passes >= 3);
    assert_in_range(run.profile.rows, PREFIX_TOKENS + 5, PREFIX_TOKENS + 5 + 12 * 2);
}

/* With room for one and a half of them, items take each other's blocks and states. */
static void an_item_fits_in_the_memory_that_it_asks_for(void **state)
{
    (void)state;
    const char *const methods[] = {SAMPLED, BEAMS, DRAFTED, SAMPLED "\"guidance_scale\":2,"};
    Sheaf__JobHeader *header = tiny_job_seal_recurrent();
    size_t least = tiny_job_least_memory(header, 1, 16 << 10);
    size_t preemptions = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++) {
        struct workload workload = {3, 2, 3, methods[i], 0, 150};
        size_t needed = run_workload(&workload, 0, least).needed_bytes;
        assert_true(needed > least);

        workload.items = 1;
        run_and_compare(workload, needed);
        workload.items = 3;
        preemptions += run_and_compare(workload, needed + (needed - least) / 2).preemptions;
    }
    assert_true(preemptions > 0);
    sheaf__job_header__free_unpacked(header, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_compute_their_prefix_once),
        cmocka_unit_test(prefixes_that_take_turns_are_computed_twice),
        cmocka_unit_test(a_later_sample_computes_less_than_a_block_of_its_prompt),
        cmocka_unit_test(beams_compute_only_their_new_tokens),
        cmocka_unit_test(a_rejected_draft_costs_at_most_its_accepted_tokens),
        cmocka_unit_test(a_choice_computes_its_prompt_once),
        cmocka_unit_test(an_item_fits_in_the_memory_that_it_asks_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
