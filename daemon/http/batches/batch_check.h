/* What a batch's input must be as a whole: requests to its endpoint, with ids of their own, that
 * all name one served model. Any other fault of a request is that request's answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/number_map.h"
#include "daemon/http/served_models.h"
#include "row.pb-c.h"

enum {
    BATCH_MOST_ERRORS = 100,
    BATCH_MOST_PROMPTS = 1000 * 1000,
    BATCH_MOST_CHOICES = 10 * 1000 * 1000,
    BATCH_MOST_REQUEST_CHOICES = 16384, /* which are gathered in memory */
};

/* Set the first three, and zero the rest. */
struct batch_check {
    const struct served_models *models;
    const char *endpoint;
    json_t *errors; /* a borrowed array, for batch_record_add_error */

    const struct served_model *model;
    uint64_t request_count;
    uint64_t choice_count;
    struct number_map lines; /* by the hash of an id */
};

/* False once it is not worth reading on. */
bool batch_check_row(struct batch_check *check, const Sheaf__Row *row);

void batch_check_free(struct batch_check *check);
