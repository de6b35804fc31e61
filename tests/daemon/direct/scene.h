/* A real dispatcher with a store of requests, on a clock of its own, and workers that only count.
 */
#pragma once

#include "daemon/direct/request_store.h"
#include "tests/support/test.h"

enum {
    SCENE_STEP_MS = 10,
    SCENE_CAPACITY = 8,
    SCENE_MOST_WORKERS = 3,
};

/* What an item does to its worker. */
enum item_kind {
    ITEM_ORDINARY,
    ITEM_POISON,  /* it crashes every worker */
    ITEM_TOO_BIG, /* it fits in none */
};

struct scene;

/* `folder` is an empty one, for the job whose header the store borrows. */
struct scene *scene_open(const char *folder, size_t worker_count);
void scene_close(struct scene *scene);

/* The request is the caller's to free, once it has ended. A `context` that is not NULL in its
 * listener abandons it. */
struct direct_request *scene_ask(struct scene *scene, enum item_kind kind, size_t item_count,
                                 unsigned steps);

/* Lets SCENE_STEP_MS pass, in which each item that a worker holds makes one step. */
void scene_step(struct scene *scene);

void scene_crash(struct scene *scene, size_t worker);
size_t scene_items_held(const struct scene *scene);
