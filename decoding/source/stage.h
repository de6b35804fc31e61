/* The stages of a source. Each runs one lane, and folds that lane's logits into the scores that
 * the stages before it made. A stage is one file with one descriptor, and a row in source.c. */
#pragma once

#include "decoding/candidates.h"
#include "decoding/prediction.h"
#include "decoding/request.h"

struct source_stage {
    const char *name;  /* of what its lane holds, for errors */
    const char *title; /* of what it does, for explanations */
    bool (*is_active)(const struct settings *settings);

    /* In a draft's source, the draft model stands in for LANE_TARGET. */
    enum lane_model model;

    /* Appends what its lane holds before the output: at least one token. */
    void (*write_prompt)(const struct decoder_request *request, struct token_list *out);

    /* Leaves `set->best` right. The first stage finds only the set's workspace and count. */
    void (*apply)(const struct settings *settings, const struct prediction *prediction,
                  struct candidates *set);

    /* Optional: whether beams sum the scores that it leaves as they are. */
    bool (*sums_as_is)(const struct settings *settings);
};
