/* The backends that the conformance suite tries, and what each promises. */
#pragma once

#include "model/backend/backend.h"

/* The largest error allowed, for inputs and results whose size is about 1. */
struct tolerance {
    double rows; /* of the operations that multiply no matrices */
    double table;
    double product;
    double attention;
    double model; /* of the tiny models' logits and hidden states */
};

struct subject {
    const char *name;
    const char *backend;
    const char *precision;
    enum isa isa;
    bool is_batch_invariant;
    struct tolerance tolerance;
};

extern const struct subject subjects[];
extern const size_t subject_count;

bool subject_is_device(const struct subject *subject);
