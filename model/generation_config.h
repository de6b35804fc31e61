/* What a model's generation_config.json asks of decoding. Its limits on length are not read. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/tokens.h"
#include "model/files/checkpoint.h"

struct generation_config {
    /* An object with the temperature and the filters that it names, if it has `do_sample`. */
    json_t *sampling;

    struct token_list end_ids; /* its eos_token_id, and that of config.json */
    struct token_list suppressed_ids;
    struct token_list first_suppressed_ids;
};

/* A model without that file has these keys in its config.json, as in transformers. Free `out`
 * whether or not this succeeds. */
bool generation_config_read(const struct checkpoint *checkpoint, struct generation_config *out,
                            struct error *error);

void generation_config_free(struct generation_config *config);
