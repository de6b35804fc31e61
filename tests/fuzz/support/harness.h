/* What all fuzz targets share. A target defines fuzz_input, and states its invariants with assert.
 *
 * It runs in a scratch folder, where "model" is a tiny chat model, and the hub is off. An input may
 * take FUZZ_CPU_SECONDS of CPU time, so a busy machine makes none look slow. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "job/models/model_roots.h"
#include "job/spec.h"

enum {
    FUZZ_CPU_SECONDS = 20
};

/* Whether the input was accepted. If not, `error` says why. */
bool fuzz_input(const char *bytes, size_t size, struct error *error);

/* Aborts, showing the error's message, unless `ok`. */
void fuzz_require(bool ok, const struct error *error);

void fuzz_write(const char *path, const char *bytes, size_t size);

/* They allow the scratch folder alone. */
const struct model_roots *fuzz_roots(void);

/* A job for "model", from a JSON object with its other keys. */
struct job_spec *fuzz_spec(const char *json);
