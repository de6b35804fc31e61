/* What the conformance suite does not ask of the cuda backend: how it fails, with the shim's
 * faults, and how it uses its devices. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/backend/cuda/state.h"
#include "model/backend/registry.h"
#include "tests/model/conformance/rig.h"
#include "tests/model/forward.h"
#include "tests/model/shim_module.h"

static bool run_with(const char *variable, const char *value, struct error *error)
{
    token_id ids[] = {5, 6, 7};
    struct token_list tokens = {.ids = ids, .count = ARRAY_LENGTH(ids)};
    struct forward_options options = {"cuda", "bf16", isa_best(), .threads = 1, .chunk = 2};
    struct forward_result result;

    setenv(variable, value, 1);
    bool ok = forward_run("fixtures/models/tiny-gpt2-small", &options, &tokens, &result, error);
    unsetenv(variable);
    shim_module_use_by_default();
    forward_result_free(&result);
    return ok;
}

static void a_device_that_cannot_serve_is_refused(void **state)
{
    (void)state;
    const struct {
        const char *variable;
        const char *value;
        const char *message;
    } cases[] = {
        {"SHEAF_CUDA_MODULE", "/nowhere/module.so", "cannot load /nowhere/module.so"},
        {"SHEAF_CUDA_MODULE", "", "needs libsheaf-cuda.so"},
        {"SHIM_DEVICES", "0", "no CUDA device"},
        {"SHIM_CAPABILITY", "7", "CUDA device 0: its compute capability is 7.x"},
        {"SHIM_MEGABYTES", "20", "32 MB more are needed, and 20 of its 20 MB are free"},
        {"SHIM_WRONG_PRODUCTS", "1", "failed its self-check: for a matrix product it gives"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        assert_false(run_with(cases[i].variable, cases[i].value, &error));
        test_require_contains(error.message, cases[i].message);
    }
}

/* Returns how many runs failed before the fault came too late to matter. */
static size_t sweep_fault(const char *variable, size_t step)
{
    for (size_t failures = 0;; failures++) {
        struct error error;
        char *when = memory_format("%zu", 1 + failures * step);
        bool ok = run_with(variable, when, &error);
        free(when);
        if (ok) {
            return failures;
        }
        test_require_contains(error.message, "CUDA device");
    }
}

/* Under the sanitizers, this also shows that nothing leaks. */
static void a_failure_at_any_time_is_reported(void **state)
{
    (void)state;
    assert_true(sweep_fault("SHIM_FAILING_CALL", 7) > 60);
    assert_true(sweep_fault("SHIM_FAILING_KERNEL", 3) > 15);
}

static struct backend *open_as(struct device_choice choice, struct error *error)
{
    return backend_find("cuda", "f32", error)
        ->open(&(struct backend_options){.device = choice}, error);
}

static void workers_take_devices_in_turn_and_share_their_memory(void **state)
{
    (void)state;
    const struct {
        struct device_choice choice;
        size_t device;
        size_t sharers;
    } cases[] = {
        {{0}, 0, 1},
        {{.turn = 2, .worker_count = 3}, 2, 1},
        {{.turn = 3, .worker_count = 4}, 0, 2},
        {{.turn = 1, .worker_count = 4}, 1, 1},
        {{.turn = 7, .worker_count = 1}, 1, 1},
        {{.turn = 7, .worker_count = 4}, 1, 2},
        {{.is_named = true, .number = 1, .turn = 0, .worker_count = 4}, 1, 4},
    };
    const size_t gigabyte = (size_t)1 << 30;
    setenv("SHIM_DEVICES", "3", 1);
    setenv("SHIM_MEGABYTES", "81920", 1);

    struct error error;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct backend *backend = open_as(cases[i].choice, &error);
        test_require(backend != NULL, &error);
        assert_int_equal(cuda_of(backend)->device, cases[i].device);

        size_t free_bytes = 0;
        test_require(backend->operations->free_bytes(backend, &free_bytes, &error), &error);
        size_t share = 80 * gigabyte / cases[i].sharers;
        assert_in_range(free_bytes, share - 2 * gigabyte, share - gigabyte / 4);
        backend->operations->close(backend);
    }

    assert_null(open_as((struct device_choice){.is_named = true, .number = 3}, &error));
    test_require_contains(error.message, "there is no CUDA device 3: this process sees 3");
    unsetenv("SHIM_DEVICES");
    unsetenv("SHIM_MEGABYTES");
}

static void heads_beyond_the_limit_are_refused(void **state)
{
    (void)state;
    struct error error;
    struct backend *backend = open_as((struct device_choice){0}, &error);
    assert_non_null(backend);

    struct attention_shape shape = {1, 2, 1, 258, 64};
    assert_false(backend->operations->open_cache(backend, 0, &shape, 4, &error));
    test_require_contains(error.message, "up to 256 dimensions, and the model has 2 of 258");
    backend->operations->close(backend);
}

static void groups_that_share_keys_differently_are_refused(void **state)
{
    (void)state;
    struct error error;
    struct backend_options options = {.isa = isa_best(), .threads = thread_pool_create(1, &error)};
    struct backend *backend = backend_find("cuda", "f32", &error)->open(&options, &error);
    assert_non_null(backend);

    struct attention_shape first = {1, 2, 1, 8, 64};
    struct attention_shape second = {1, 2, 2, 8, 64};
    test_require(backend->operations->open_cache(backend, 0, &first, 4, &error), &error);
    assert_false(backend->operations->open_cache(backend, 1, &second, 4, &error));
    test_require_contains(error.message, "the same number of query heads for each key head");
    backend->operations->close(backend);
    thread_pool_destroy(options.threads);
}

enum {
    LOGIT_ROWS = 20,
    VOCABULARY = 151936, /* seven rows make a run */
};

static const struct cuda_module *counted_module;
static size_t fetch_count;

static void count_fetch(struct cuda_queue *queue, void *host, const void *from, size_t size)
{
    fetch_count++;
    counted_module->fetch(queue, host, from, size);
}

/* Makes a pass in which each row is one of the table's two, and reads every `step`th. Returns how
 * many copies that took. */
static size_t read_rows(struct rig *rig, const struct embedding *table, const float *values,
                        struct activations *logits, size_t step)
{
    static const token_id named[LOGIT_ROWS];
    static const uint32_t scored[LOGIT_ROWS];
    for (size_t row = 0; row < LOGIT_ROWS; row++) {
        rig->rows[row].token = test_random_float(&rig->seed) > 0;
    }
    rig->pass = (struct pass){.rows = rig->rows,
                              .row_count = LOGIT_ROWS,
                              .scored = scored,
                              .scored_count = LOGIT_ROWS,
                              .named = named};

    struct error error;
    rig->op->begin(rig->backend, &rig->pass);
    rig->op->embed(rig->backend, table, logits);
    rig->op->summarise(rig->backend, logits);
    test_require(rig->op->finish(rig->backend, 0, &error), &error);

    fetch_count = 0;
    for (size_t i = 0; i < LOGIT_ROWS; i += step) {
        size_t row = LOGIT_ROWS - 1 - i;
        const float *got = rig->op->read_row(rig->backend, 0, row, &error);
        test_require(got != NULL, &error);
        const float *expected = values + (size_t)rig->rows[row].token * VOCABULARY;
        assert_memory_equal(got, expected, VOCABULARY * sizeof *got);
    }
    return fetch_count;
}

static void rows_are_fetched_in_runs_while_most_are_read(void **state)
{
    (void)state;
    struct rig *rig = rig_open(&(struct subject){.backend = "cuda", .precision = "f32"});
    const float *values = rig_random(rig, 2 * VOCABULARY, 0.0F, 8.0F);
    struct embedding table = {rig_matrix(rig, values, VOCABULARY, 2), .scale = 1.0F};
    struct activations logits;
    struct error error;
    test_require(rig->op->allocate(rig->backend, LOGIT_ROWS, VOCABULARY, &logits, &error), &error);

    counted_module = cuda_of(rig->backend)->module;
    struct cuda_module counting = *counted_module;
    counting.fetch = count_fetch;
    cuda_of(rig->backend)->module = &counting;

    assert_int_equal(read_rows(rig, &table, values, &logits, 1), LOGIT_ROWS);
    assert_int_equal(read_rows(rig, &table, values, &logits, 4), 3);
    assert_int_equal(read_rows(rig, &table, values, &logits, 4), LOGIT_ROWS / 4);
    rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_that_cannot_serve_is_refused),
        cmocka_unit_test(a_failure_at_any_time_is_reported),
        cmocka_unit_test(workers_take_devices_in_turn_and_share_their_memory),
        cmocka_unit_test(heads_beyond_the_limit_are_refused),
        cmocka_unit_test(groups_that_share_keys_differently_are_refused),
        cmocka_unit_test(rows_are_fetched_in_runs_while_most_are_read),
    };
    shim_module_use_by_default();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
