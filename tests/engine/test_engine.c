/* The engine on the tiny model: however items are mixed, each gives the bits of its solo run. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "tests/engine/tiny_job.h"

enum {
    ITEM_COUNT = 48,
    PREFIX_TOKENS = 70,
    BLOCK_BYTES = 16 << 10,
    LLAMA_BLOCK_BYTES = 8 << 10,
    PLENTY_BYTES = 256 << 20,
    UNCACHED = SHARING_PREFIXES | SHARING_DUPLICATE_LANES,
};

struct record {
    struct buffer packed; /* the result without its provenance */
    uint32_t cached_tokens;
    uint32_t preemptions;
    size_t needed_bytes;
    size_t reports;
};

struct fixture {
    Sheaf__JobHeader *header;
    Sheaf__Row rows[ITEM_COUNT];
    struct record solo[ITEM_COUNT];
};

/* Most prompts begin with some of one prefix, and every eighth is the prefix itself, greedy. */
static void make_row(Sheaf__Row *row, size_t index, uint64_t *seed)
{
    bool is_duplicate = index % 8 == 0;
    size_t shared = is_duplicate ? PREFIX_TOKENS : test_random(seed) % PREFIX_TOKENS;
    size_t count = is_duplicate ? shared : shared + 1 + test_random(seed) % 40;

    sheaf__row__init(row);
    row->index = index;
    row->id = memory_format("%zu", index);
    row->settings_json =
        memory_format("{\"max_tokens\":%d,\"temperature\":%d,\"logprobs\":2,\"ignore_eos\":true}",
                      (int)(1 + test_random(seed) % 60), !is_duplicate);
    row->n_prompt_token_ids = count;
    row->prompt_token_ids = memory_allocate(count, sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        row->prompt_token_ids[i] = (int32_t)((i < shared ? 7 * i : test_random(seed)) % 500);
    }
}

static void keep(void *context, const struct engine_outcome *outcome)
{
    struct record *record = (struct record *)context + outcome->tag;
    Sheaf__Result result = outcome->results[0];
    record->cached_tokens = result.provenance->cached_tokens;
    record->preemptions = result.provenance->preemptions;
    record->needed_bytes = outcome->needed_bytes;
    record->reports++;
    tiny_job_pack(&result, &record->packed);
}

static struct engine *start(const struct fixture *fixture, struct engine_options options)
{
    struct error error;
    options.isa = isa_best();
    struct engine *engine = engine_open(fixture->header, &options, &error);
    test_require(engine != NULL, &error);

    for (size_t i = 0; i < ITEM_COUNT; i++) {
        engine_submit(engine,
                      &(struct engine_item){.tag = i, .row = &fixture->rows[i], .sample_count = 1});
    }
    return engine;
}

static void step(struct engine *engine, struct record *records)
{
    struct error error;
    test_require(engine_step(engine, &(struct engine_listener){keep, records}, &error), &error);
}

/* Returns the number of preemptions. */
static size_t finish(struct engine *engine, struct record *records)
{
    while (engine_item_count(engine) > 0) {
        step(engine, records);
    }
    engine_close(engine);

    size_t preemptions = 0;
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        preemptions += records[i].preemptions;
    }
    return preemptions;
}

static void free_records(struct record *records)
{
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        buffer_free(&records[i].packed);
    }
}

static void check_equals_solo(const struct fixture *fixture, const struct record *records, size_t i)
{
    assert_int_equal(records[i].reports, 1);
    assert_int_equal(records[i].packed.size, fixture->solo[i].packed.size);
    assert_memory_equal(records[i].packed.data, fixture->solo[i].packed.data,
                        records[i].packed.size);
}

static int setup(void **state)
{
    struct fixture *fixture = memory_allocate(1, sizeof *fixture);
    *state = fixture;

    fixture->header = tiny_job_seal();

    uint64_t seed = 3;
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        make_row(&fixture->rows[i], i, &seed);
    }

    struct engine_options alone = {
        .threads = 1, .max_batch = 1, .memory_bytes = PLENTY_BYTES, .disabled_sharing = UNCACHED};
    finish(start(fixture, alone), fixture->solo);
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        free(fixture->rows[i].id);
        free(fixture->rows[i].settings_json);
        free(fixture->rows[i].prompt_token_ids);
    }
    free_records(fixture->solo);
    sheaf__job_header__free_unpacked(fixture->header, NULL);
    free(fixture);
    return 0;
}

static void prefixes_that_arrive_together_are_computed_once(void **state)
{
    const struct fixture *fixture = *state;
    struct record records[ITEM_COUNT] = {0};
    struct engine_options options = {2, 64, PLENTY_BYTES, .disabled_sharing = 0};
    assert_int_equal(finish(start(fixture, options), records), 0);

    for (size_t i = 0; i < ITEM_COUNT; i++) {
        check_equals_solo(fixture, records, i);
        assert_int_equal(fixture->solo[i].cached_tokens, 0);
    }
    assert_int_equal(records[0].cached_tokens, 0);
    assert_int_equal(records[8].cached_tokens, PREFIX_TOKENS);
    assert_true(records[40].cached_tokens >= PREFIX_TOKENS / 16 * 16);
    free_records(records);
}

static void rows_of_different_scopes_share_nothing_and_change_no_bit(void **state)
{
    struct fixture *scoped = memory_copy(*state, sizeof *scoped);
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        scoped->rows[i].has_cache_scope = true;
        scoped->rows[i].cache_scope = i == 40 ? 8 : i;
    }

    struct record records[ITEM_COUNT] = {0};
    struct engine_options options = {2, 64, PLENTY_BYTES, .disabled_sharing = 0};
    finish(start(scoped, options), records);
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        check_equals_solo(scoped, records, i);
        assert_int_equal(records[i].cached_tokens > 0, i == 40);
    }
    free_records(records);
    free(scoped);
}

/* The least memory, to within a block, in which the engine opens. */
static size_t least_memory(const Sheaf__JobHeader *header, size_t threads)
{
    return tiny_job_least_memory(header, threads, BLOCK_BYTES);
}

static void preemption_changes_no_bit(void **state)
{
    const struct fixture *fixture = *state;
    size_t least = least_memory(fixture->header, 2);

    for (size_t blocks = 12; blocks <= 21; blocks += 3) {
        struct record records[ITEM_COUNT] = {0};
        struct engine_options options = {2, 64, least + blocks * BLOCK_BYTES,
                                         .disabled_sharing = blocks == 21 ? UNCACHED : 0};
        assert_true(finish(start(fixture, options), records) > 0);

        for (size_t i = 0; i < ITEM_COUNT; i++) {
            check_equals_solo(fixture, records, i);
        }
        free_records(records);
    }
}

static void an_item_too_large_fails_alone_with_a_size_that_is_enough(void **state)
{
    const struct fixture *fixture = *state;
    struct record records[ITEM_COUNT] = {0};
    struct engine_options options = {1, 64, least_memory(fixture->header, 1) + 5 * BLOCK_BYTES,
                                     .disabled_sharing = 0};
    finish(start(fixture, options), records);

    size_t failures = 0;
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        if (records[i].needed_bytes == 0) {
            check_equals_solo(fixture, records, i);
        } else if (records[i].needed_bytes > options.memory_bytes) {
            options.memory_bytes = records[i].needed_bytes;
        }
        failures += records[i].needed_bytes > 0;
    }
    assert_in_range(failures, 1, ITEM_COUNT - 1);
    free_records(records);

    struct record again[ITEM_COUNT] = {0};
    finish(start(fixture, options), again);
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        check_equals_solo(fixture, again, i);
    }
    free_records(again);
}

/* The first to outgrow the cache preempts its duplicate, which then cannot be admitted again. */
static void duplicates_that_outgrow_the_cache_both_fail(void **state)
{
    const struct fixture *fixture = *state;
    struct error error;
    struct engine_options options = {1, 64, least_memory(fixture->header, 1) + 5 * BLOCK_BYTES,
                                     isa_best(), .disabled_sharing = 0};
    struct engine *engine = engine_open(fixture->header, &options, &error);
    test_require(engine != NULL, &error);

    Sheaf__Row row = fixture->rows[0];
    row.n_prompt_token_ids = 2;
    row.settings_json = (char *)"{\"max_tokens\":200,\"temperature\":0,\"ignore_eos\":true}";
    for (uint64_t tag = 0; tag < 2; tag++) {
        engine_submit(engine, &(struct engine_item){.tag = tag, .row = &row, .sample_count = 1});
    }

    struct record records[ITEM_COUNT] = {0};
    assert_int_equal(finish(engine, records), 1);
    assert_true(records[0].needed_bytes > options.memory_bytes);
    assert_true(records[1].needed_bytes > options.memory_bytes);
    free_records(records);
}

/* The cache holds the prompt once but not twice, and no block can be found again by its hash. */
static void four_beams_compute_their_prompt_once(void **state)
{
    enum {
        PROMPT_TOKENS = 512,
        NEW_TOKENS = 8,
        CACHE_BYTES = (PROMPT_TOKENS / 16 + 6) * LLAMA_BLOCK_BYTES,
    };
    Sheaf__JobHeader *header = tiny_job_seal_llama(*state, 2 * PROMPT_TOKENS);
    struct error error;
    size_t memory_bytes = least_memory(header, 1) + CACHE_BYTES;
    struct engine_options options = {1, 64, memory_bytes, isa_best(), .disabled_sharing = UNCACHED};
    struct engine *engine = engine_open(header, &options, &error);
    test_require(engine != NULL, &error);

    int32_t prompt[PROMPT_TOKENS] = {0};
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.id = (char *)"beams";
    row.prompt_token_ids = prompt;
    row.n_prompt_token_ids = PROMPT_TOKENS;
    row.settings_json = (char *)"{\"max_tokens\":8,\"num_beams\":4,\"ignore_eos\":true}";
    engine_submit(engine, &(struct engine_item){.row = &row, .sample_count = 1});

    struct record records[ITEM_COUNT] = {0};
    for (size_t i = 0; i < NEW_TOKENS; i++) {
        assert_int_equal(records[0].reports, 0);
        step(engine, records);
    }
    assert_int_equal(records[0].reports, 1);
    assert_int_equal(records[0].needed_bytes, 0);
    assert_int_equal(finish(engine, records), 0);
    free_records(records);
    sheaf__job_header__free_unpacked(header, NULL);
}

/* Runs the rows together, and returns the number of preemptions. */
static size_t run_rows(const Sheaf__JobHeader *header, struct engine_options options,
                       const Sheaf__Row *rows, size_t count, struct record *records)
{
    struct error error;
    struct engine *engine = engine_open(header, &options, &error);
    test_require(engine != NULL, &error);

    for (size_t i = 0; i < count; i++) {
        engine_submit(engine, &(struct engine_item){.tag = i, .row = &rows[i], .sample_count = 1});
    }
    return finish(engine, records);
}

/* The cache holds the beams' prompt once but not twice, and one pass cannot compute it all. */
static void preempted_beams_need_no_more_memory_than_alone(void **state)
{
    enum {
        PROMPT_TOKENS = 1000,
        CACHE_BYTES = 76 * LLAMA_BLOCK_BYTES,
    };
    int32_t prompt[PROMPT_TOKENS + 1];
    for (size_t i = 0; i < ARRAY_LENGTH(prompt); i++) {
        prompt[i] = (int32_t)(i % 500);
    }

    Sheaf__Row older = SHEAF__ROW__INIT;
    older.id = (char *)"row";
    older.prompt_token_ids = prompt + 1;
    older.n_prompt_token_ids = 150;
    older.settings_json = (char *)"{\"max_tokens\":300,\"ignore_eos\":true}";

    Sheaf__Row beams = older;
    beams.prompt_token_ids = prompt;
    beams.n_prompt_token_ids = PROMPT_TOKENS;
    beams.settings_json = (char *)"{\"max_tokens\":40,\"num_beams\":4,\"ignore_eos\":true}";

    Sheaf__JobHeader *header = tiny_job_seal_llama(*state, 2 * PROMPT_TOKENS);
    size_t memory_bytes = least_memory(header, 1) + CACHE_BYTES;
    const unsigned disabled_sharing[] = {0, UNCACHED};

    for (size_t i = 0; i < ARRAY_LENGTH(disabled_sharing); i++) {
        struct engine_options options = {1, 64, memory_bytes, isa_best(),
                                         .disabled_sharing = disabled_sharing[i]};
        struct record alone[ITEM_COUNT] = {0};
        run_rows(header, options, &beams, 1, alone);
        assert_int_equal(alone[0].needed_bytes, 0);

        struct record both[ITEM_COUNT] = {0};
        assert_int_equal(run_rows(header, options, (Sheaf__Row[]){older, beams}, 2, both), 1);
        assert_int_equal(both[1].needed_bytes, 0);
        assert_int_equal(both[1].packed.size, alone[0].packed.size);
        assert_memory_equal(both[1].packed.data, alone[0].packed.data, alone[0].packed.size);
        free_records(alone);
        free_records(both);
    }
    sheaf__job_header__free_unpacked(header, NULL);
}

static void cancelled_items_are_not_reported_and_disturb_no_other(void **state)
{
    const struct fixture *fixture = *state;
    struct record records[ITEM_COUNT] = {0};
    struct engine_options options = {2, 20, PLENTY_BYTES, .disabled_sharing = 0};
    struct engine *engine = start(fixture, options);
    step(engine, records);

    size_t reports_before[ITEM_COUNT];
    for (size_t i = 0; i < ITEM_COUNT; i += 3) {
        reports_before[i] = records[i].reports;
        engine_cancel(engine, i);
    }
    finish(engine, records);

    for (size_t i = 0; i < ITEM_COUNT; i++) {
        if (i % 3 == 0) {
            assert_int_equal(records[i].reports, reports_before[i]);
        } else {
            check_equals_solo(fixture, records, i);
        }
    }
    free_records(records);
}

/* An argument is a pattern for the tests to run. */
int main(int argc, char **argv)
{
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_that_arrive_together_are_computed_once),
        cmocka_unit_test(rows_of_different_scopes_share_nothing_and_change_no_bit),
        cmocka_unit_test(preemption_changes_no_bit),
        cmocka_unit_test(an_item_too_large_fails_alone_with_a_size_that_is_enough),
        cmocka_unit_test(duplicates_that_outgrow_the_cache_both_fail),
        cmocka_unit_test_setup_teardown(four_beams_compute_their_prompt_once, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(preempted_beams_need_no_more_memory_than_alone,
                                        test_folder_setup, test_folder_teardown),
        cmocka_unit_test(cancelled_items_are_not_reported_and_disturb_no_other),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
