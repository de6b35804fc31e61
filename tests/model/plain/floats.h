/* The order of the CPU's float32 arithmetic, in plain scalar C. Every kernel gives these bits. */
#pragma once

#include "model/backend/backend.h"

enum {
    PLAIN_LANES = 16,
    PLAIN_MAX_HEAD = 256,
};

float plain_exp(float x);

/* Adds the upper half onto the lower until one number is left. `count` is a power of two. */
float plain_sum_lanes(float *lanes, size_t count);

/* What replaces `before` when a product gives `y`. */
float plain_epilogue(enum epilogue epilogue, float y, float before);

float plain_clamped_swiglu(struct clamped_swiglu clamp, float gate, float up);

/* One query head, and the positions [start, end) that it sees. */
struct plain_query {
    const float *numbers;
    size_t head_size;
    float scale;
    size_t start;
    size_t end;
    const float *sink; /* or NULL */
};

/* A position's key and value lie `stride` floats after those of the one before. */
void plain_attend(const struct plain_query *query, const float *keys, const float *values,
                  size_t stride, float *out);
