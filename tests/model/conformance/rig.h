/* A backend under test, with ways to get numbers into it and out. Any error fails the test.
 * The arrays that it returns are dense, and last until it is closed. */
#pragma once

#include "tests/model/conformance/subjects.h"

enum {
    RIG_MAX_ROWS = 320,
    RIG_BLOCKS = 24,
    RIG_GROUP = 1, /* the group of the cache that has the given shape; the other is small */
    RIG_GROUPS = 2,
};

struct rig {
    const struct subject *subject;
    struct backend *backend;
    const struct backend_operations *op;
    struct thread_pool *threads;
    uint64_t seed;

    /* Free for a test to change between passes. */
    struct pass pass;
    struct pass_row rows[RIG_MAX_ROWS];
    block_id blocks[RIG_GROUPS][RIG_BLOCKS];

    void **arrays;
    size_t array_count;
    size_t array_capacity;
};

struct rig *rig_open(const struct subject *subject);
struct rig *rig_open_with_cache(const struct subject *subject, const struct attention_shape *shape,
                                size_t block_count);

/* Takes over a backend and its threads. The rig has no subject, and opens no cache. */
struct rig *rig_adopt(struct backend *backend, struct thread_pool *threads);

/* The native backend at f32, likewise. */
struct rig *rig_open_native(enum isa isa, size_t thread_count);

void rig_close(struct rig *rig);

/* Zeroed. */
void *rig_array(struct rig *rig, size_t count, size_t element_bytes);

/* Uniform between centre ± spread. */
float *rig_random(struct rig *rig, size_t count, float centre, float spread);

const float *rig_vector(struct rig *rig, const float *values, size_t size);
const struct matrix *rig_matrix_after_norm(struct rig *rig, const float *by_output,
                                           const float *gains, size_t inputs, size_t outputs);
const struct matrix *rig_matrix(struct rig *rig, const float *by_output, size_t inputs,
                                size_t outputs);
struct activations rig_activations(struct rig *rig, size_t width);

/* Begins a pass of that many rows, whose tokens count up from `first`. */
void rig_begin(struct rig *rig, size_t first, size_t count);

/* Finishes the pass. */
float *rig_read(struct rig *rig, const struct activations *activations);

/* Puts random rows there, in a pass of its own, and returns them. */
float *rig_fill(struct rig *rig, struct activations *activations, size_t rows);

void rig_require_near(const char *what, size_t index, double got, double expected,
                      double tolerance);
