/* A plug-in's code, in this process. No other module runs any of it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "decoding/plugin/sheaf_plugin.h"

struct library;

/* Loads a private copy of these bytes, so that nothing can change them once they are checked. If
 * their code crashes, the process says so on standard error, with `name`, before it ends. */
struct library *library_open(const char *name, const struct buffer *bytes, struct error *error);

/* Accepts NULL. */
void library_close(struct library *library);

/* These call the functions of its `sheaf_rule`, from any thread. */
void library_apply(const struct library *library, const struct sheaf_step *step, float *scores);
void library_accept(const struct library *library, const struct sheaf_step *step,
                    const float *scores, int32_t token, void *state);
