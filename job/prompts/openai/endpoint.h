/* An endpoint of OpenAI's API is one file here, one descriptor, and one row in request.c.
 *
 * It lists the parameters that are its own. Any other must be a setting, in Sheaf's spelling or in
 * vLLM's. Settings have OpenAI's names and meanings where both have one. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "job/prompts/row_draft.h"

/* A request's body while it is being read. */
struct request {
    const json_t *body;
    json_t *settings; /* the row's overrides so far */
    struct row_draft *draft;
};

struct parameter {
    const char *name; /* NULL ends a table */

    /* The value is never null. */
    bool (*take)(struct request *request, const char *name, json_t *value, struct error *error);
};

struct openai_endpoint {
    const char *url;
    const char *input; /* the parameter that a request cannot do without */
    const struct parameter *parameters;
    int default_max_tokens;

    /* Those that a job of format version 1 reads otherwise. NULL if it lacks the endpoint. */
    const struct parameter *version_1_parameters;

    /* Optional: runs after the last parameter. */
    void (*finish)(struct request *request);
};

extern const struct openai_endpoint openai_endpoint_completions;
extern const struct openai_endpoint openai_endpoint_chat;
extern const struct openai_endpoint openai_endpoint_responses;
