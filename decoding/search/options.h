/* The options of a choice, as a tree of tokens, and what is known of their likelihood.
 *
 * A row is the model's distribution after some of an option's tokens, and its depth is how many.
 * Options that begin alike share rows. They are sorted by their tokens, and a row belongs to the
 * first option that needs it. */
#pragma once

#include "decoding/candidates.h"
#include "decoding/prediction.h"
#include "decoding/request.h"

enum {
    OPTIONS_MAX_TOKENS = 1 << 20 /* of all options together */
};

struct choice_option {
    size_t index;             /* in the setting */
    struct token_list tokens; /* a part of the options' `tokens` */
    size_t shared;            /* how many tokens it has in common with the option before it */
    size_t first_row;         /* its own rows run from this depth to that of its last token */

    size_t scored;     /* how many of its tokens have had their row */
    double likelihood; /* of those; the logarithm, under the source's distribution */
    bool is_ranked;    /* for ranking.c */
};

struct options {
    struct choice_option *sorted;
    size_t count;
    size_t longest; /* in tokens */

    struct token_list tokens; /* of all options */
    float *token_logprobs;    /* [tokens]; the model's own */
    uint32_t *token_rows;     /* [tokens]; rows are numbered as they are recorded */

    struct alternative *alternatives; /* [rows][alternative_count] */
    size_t alternative_count;
    size_t alternative_capacity;
    size_t row_count;
};

/* Tokenizes the request's `choice`. Free the options even when this fails. */
bool options_init(struct options *options, const struct decoder_request *request,
                  size_t alternative_count, struct error *error);

void options_free(struct options *options);

/* Gives a row of sorted option `owner` to all the options that share it. */
void options_record(struct options *options, size_t owner, size_t depth,
                    const struct candidates *set, const struct prediction *prediction);

/* Of an option whose rows are all recorded. The alternatives are [tokens][alternative_count], and
 * the caller frees them. */
const float *options_token_logprobs(const struct options *options, size_t place);
struct alternative *options_alternatives(const struct options *options, size_t place);

/* Once its rows and those of its extensions are recorded: the logarithm of the chance that the text
 * begins with a sorted option's tokens, and with no longer option's. It may be -inf. */
double options_weight(const struct options *options, size_t place);
