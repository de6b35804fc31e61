/* The normalizer, the pre-tokenizer and the decoder have one shape: a series of steps, each of
 * which turns a list of pieces into another. A "Sequence" in the file is flattened on loading.
 *
 * A new kind of step is one `struct step_kind`, declared here and listed in stage.c. */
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

struct step_kind {
    enum stage_role role;
    const char *type; /* as tokenizer.json spells it */

    /* Both NULL for a step without options. `create` returns NULL on failure. */
    void *(*create)(const json_t *config, struct error *error);
    void (*destroy)(void *state);

    /* Appends to `out`, on any thread. A decoder never fails. */
    bool (*apply)(const void *state, enum text_place place, const struct pieces *in,
                  struct pieces *out, struct error *error);
};

extern const struct step_kind normalizer_nfc;
extern const struct step_kind normalizer_prepend;
extern const struct step_kind normalizer_replace;
extern const struct step_kind pre_tokenizer_byte_level;
extern const struct step_kind pre_tokenizer_digits;
extern const struct step_kind pre_tokenizer_metaspace;
extern const struct step_kind pre_tokenizer_split;
extern const struct step_kind decoder_byte_fallback;
extern const struct step_kind decoder_byte_level;
extern const struct step_kind decoder_fuse;
extern const struct step_kind decoder_metaspace;
extern const struct step_kind decoder_replace;
extern const struct step_kind decoder_strip;

/* Zero-initialised, it changes nothing. */
struct stage {
    struct step *steps;
    size_t count;
    size_t capacity;
};

/* Reads the stage from the root of tokenizer.json. Free it even after a failure. */
bool stage_load(struct stage *stage, enum stage_role role, const json_t *root, struct error *error);

void stage_free(struct stage *stage);

/* Replaces `pieces` by the result. `spare` is working memory, worth keeping between calls. */
bool stage_apply(const struct stage *stage, enum text_place place, struct pieces *pieces,
                 struct pieces *spare, struct error *error);
