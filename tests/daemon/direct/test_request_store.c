#include <malloc.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/daemon/direct/scene.h"
#include "tests/store/stored_job.h"

enum {
    CLIENTS = 40, /* more than the workers have room for, so that they never run out of items */
    PATIENCE_STEPS = 60 * 1000 / SCENE_STEP_MS,
};

/* Clients that each send an ordinary request as soon as their last is answered. */
struct load {
    struct scene *scene;
    struct direct_request *requests[CLIENTS];
    uint64_t answers;
    uint64_t random;
};

static unsigned draw(struct load *load, unsigned bound)
{
    return (unsigned)(hash_chain_number((struct hash){0}, load->random++).low % bound);
}

static void step(struct load *load)
{
    scene_step(load->scene);
    for (size_t i = 0; i < CLIENTS; i++) {
        struct direct_request *request = load->requests[i];
        if (request && request->state == DIRECT_PENDING) {
            continue;
        }

        if (request) {
            assert_true(request->listener.context || request->state == DIRECT_COMPUTED);
            load->answers++;
            direct_request_free(request);
        }
        load->requests[i] = scene_ask(load->scene, ITEM_ORDINARY, 1 + draw(load, 2), draw(load, 9));
    }
}

static void await_end(struct load *load, const struct direct_request *request)
{
    for (size_t steps = 0; request->state == DIRECT_PENDING; steps++) {
        assert_true(steps < PATIENCE_STEPS);
        step(load);
    }
}

/* No request may have been left behind. */
static void end_load(struct load *load)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        for (size_t steps = 0; load->requests[i]->state == DIRECT_PENDING; steps++) {
            assert_true(steps < PATIENCE_STEPS);
            scene_step(load->scene);
        }
        direct_request_free(load->requests[i]);
    }
    scene_close(load->scene);
}

static void require_refusal(struct load *load, enum item_kind kind, enum error_code code)
{
    struct direct_request *bad = scene_ask(load->scene, kind, 1 + draw(load, 2), draw(load, 9));
    await_end(load, bad);
    assert_int_equal(bad->state, DIRECT_REFUSED);
    assert_int_equal(bad->cause.code, code);
    direct_request_free(bad);
}

static void under_steady_load_only_the_bad_requests_fail(void **state)
{
    for (size_t workers = 1; workers <= SCENE_MOST_WORKERS; workers++) {
        char *folder = memory_format("%s/%zu", (const char *)*state, workers);
        struct load load = {.scene = scene_open(folder, workers), .random = workers << 32};

        for (size_t round = 0; round < 8; round++) {
            require_refusal(&load, ITEM_POISON, ERROR_WORKER_CRASH);
            require_refusal(&load, ITEM_TOO_BIG, ERROR_OUT_OF_MEMORY);

            struct direct_request *good = scene_ask(load.scene, ITEM_ORDINARY, 20, 5);
            scene_crash(load.scene, draw(&load, (unsigned)workers));
            await_end(&load, good);
            assert_int_equal(good->state, DIRECT_COMPUTED);
            direct_request_free(good);
        }
        end_load(&load);
        free(folder);
    }
}

static void an_abandoned_request_is_withdrawn_from_its_workers(void **state)
{
    struct scene *scene = scene_open(*state, 2);
    struct direct_request *request = scene_ask(scene, ITEM_ORDINARY, 100, 1000000);
    for (size_t steps = 0; scene_items_held(scene) <= SCENE_CAPACITY; steps++) {
        assert_true(steps < PATIENCE_STEPS);
        scene_step(scene);
    }

    request->listener.context = request;
    scene_step(scene);
    scene_step(scene);
    assert_int_equal(request->state, DIRECT_CANCELLED);
    assert_int_equal(scene_items_held(scene), 0);

    direct_request_free(request);
    scene_close(scene);
}

static size_t allocated_bytes_after(struct load *load, uint64_t answers)
{
    while (load->answers < answers) {
        step(load);
        struct direct_request *request = load->requests[draw(load, CLIENTS)];
        request->listener.context = request;
    }
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* SHEAF_TEST_REQUESTS sets how many. Under a sanitizer, only its own check of leaks counts. */
static void nothing_is_kept_of_requests_that_have_ended(void **state)
{
    const char *given = getenv("SHEAF_TEST_REQUESTS");
    uint64_t count = given ? strtoull(given, NULL, 10) : 20000;
    struct load load = {.scene = scene_open(*state, SCENE_MOST_WORKERS)};

    size_t early_bytes = allocated_bytes_after(&load, 5000);
    assert_in_range(allocated_bytes_after(&load, count), 0, early_bytes + (64 << 10));
    end_load(&load);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(under_steady_load_only_the_bad_requests_fail),
        FOLDER_TEST(an_abandoned_request_is_withdrawn_from_its_workers),
        FOLDER_TEST(nothing_is_kept_of_requests_that_have_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
