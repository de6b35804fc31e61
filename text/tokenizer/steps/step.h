/* A step of the normalizer, the pre-tokenizer or the decoder. A new kind of step is one file here,
 * one descriptor, and one row in stage.c. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pieces.h"

enum stage_role {
    STAGE_NORMALIZER,    /* one text in, one text out */
    STAGE_PRE_TOKENIZER, /* words in, smaller words out */
    STAGE_DECODER,       /* tokens in, parts of a text out */
};

/* Where the pieces lie, which decides whether a step puts a space before them. */
enum text_place {
    TEXT_START,     /* at the start of a text */
    TEXT_MIDDLE,    /* after an added token */
    TEXT_GENERATED, /* in text that continues another, to which nothing is to be added */
};

struct step_call {
    const void *state;
    enum text_place place;
    const struct pieces *in;
    struct pieces *out;
    struct error *error;
};

struct step_kind {
    enum stage_role role;
    const char *type; /* as tokenizer.json spells it */

    /* Both NULL for a step without options. `create` returns NULL on failure. */
    void *(*create)(const json_t *config, struct error *error);
    void (*destroy)(void *state);

    /* Appends to `out`, on any thread. A decoder never fails. */
    bool (*apply)(const struct step_call *call);
};
