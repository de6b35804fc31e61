/* A decoding rule of your own, for `sheaf run --plugin FILE.so`. It needs no library:
 *
 *     cc -shared -fPIC -O2 -ffp-contract=off rule.c -o rule.so
 *
 * The file defines `sheaf_rule`. Its functions run on several threads at once, for many sequences
 * in any order, so they must depend on their arguments alone. See docs/reference/plugins.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SHEAF_PLUGIN_VERSION = 1, /* rises with any change to the structs below */
    SHEAF_MAX_SETTINGS = 8,
    SHEAF_MAX_STATE_BYTES = 65536,
    SHEAF_NAME_BYTES = 48,
    SHEAF_HELP_BYTES = 160,
};

enum sheaf_setting_type {
    SHEAF_REAL,
    SHEAF_INTEGER,
    SHEAF_SWITCH, /* 0 or 1; it needs no range */
};

struct sheaf_setting {
    char name[SHEAF_NAME_BYTES]; /* lower-case letters, digits and underscores */
    char help[SHEAF_HELP_BYTES]; /* one line */
    uint32_t type;               /* enum sheaf_setting_type */
    double baseline;             /* its value where a job gives none */
    double lowest;
    double highest;
};

enum sheaf_rule_kind {
    /* Reshapes the distribution when sampling. It follows the temperature and the built-in
     * filters, unless the `order` setting moves it. */
    SHEAF_FILTER,

    /* Changes the scores of particular tokens, before any filter, and in beam search too. */
    SHEAF_PENALTY,

    /* Like a penalty, but only sets scores to -INFINITY, and reads none. */
    SHEAF_BAN,
};

/* One position of one sequence. It is valid during the call. */
struct sheaf_step {
    const double *values;   /* of the rule's settings, in the order declared */
    size_t vocabulary_size; /* how many scores the call is given */

    const int32_t *tokens; /* the prompt, and then the output so far */
    size_t prompt_count;
    size_t output_count;

    const void *state; /* this sequence's `state_bytes` */
    double uniform;    /* for a rule that `draws`: in [0, 1), from the seed and the position */

    /* Unlike those of libm, these give the same bits on every host. */
    double (*exp)(double x);
    double (*log)(double x);

    /* The bytes that a token would add to the text. They end with no NUL. */
    const char *(*token_text)(const struct sheaf_step *step, int32_t token, size_t *size);
};

/* Sheaf reads all but the functions from the file without running it, so give it constants. */
struct sheaf_rule {
    uint32_t version; /* SHEAF_PLUGIN_VERSION */
    uint32_t kind;    /* enum sheaf_rule_kind */
    uint32_t state_bytes;
    uint32_t draws; /* true for a filter that reads `uniform` */

    /* The first names the rule, which is on when that setting differs from its baseline. */
    struct sheaf_setting settings[SHEAF_MAX_SETTINGS];

    /* Changes the `vocabulary_size` scores, whose softmax is the distribution. -INFINITY drops a
     * token, and one that is dropped stays so. A search may try a position and discard it. */
    void (*apply)(const struct sheaf_step *step, float *scores);

    /* Optional: updates the state, which starts zeroed and is copied as plain bytes, before the
     * token joins the sequence. `scores` are those that it was drawn from, after every rule, or
     * NULL in a search that does not draw. */
    void (*accept)(const struct sheaf_step *step, const float *scores, int32_t token, void *state);
};

__attribute__((visibility("default"))) extern const struct sheaf_rule sheaf_rule;
