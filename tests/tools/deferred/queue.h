/* A backend's operations, recorded in order to be run later. */
#pragma once

#include "model/backend/backend.h"

enum call_kind {
    CALL_COPY_BLOCK,
    CALL_BEGIN,
    CALL_EMBED,
    CALL_ROPE_TABLE,
    CALL_NORMALISE,
    CALL_LINEAR,
    CALL_GATED_LINEAR,
    CALL_ATTEND,
    CALL_SELECT,
    CALL_READ, /* copies `in` to `copy` */
};

struct call {
    enum call_kind kind;
    enum epilogue epilogue;
    const struct activations *in;
    struct activations *out;

    union {
        struct {
            size_t group;
            block_id from;
            block_id to;
            size_t token_count;
        };
        const struct pass *pass;
        struct embedding embedding;
        struct rotary rotary;
        struct norm norm;
        struct linear linear;
        struct gated_linear gated_linear;
        struct {
            struct attention attention;
            struct activations *qkv;
        };
        enum row_selection selection;
        float *copy;
    };
};

/* A backend that records begins with this. */
struct queue {
    struct backend backend;
    struct call *calls;
    size_t count;
    size_t capacity;
};

void queue_push(struct backend *backend, struct call call);

/* Fills in the operations that only record themselves. */
void queue_offer(struct backend_operations *operations);

/* Runs the oldest `count` calls on another backend, and forgets them. */
void queue_run(struct queue *queue, size_t count, struct backend *on);
