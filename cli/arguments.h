/* A command line, checked against a command's tables. A flag is `--name value` or `--name=value`,
 * flags and operands may mix, and everything after `--` is an operand. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "cli/flag.h"

struct given_flag {
    const struct flag_group *group;
    const char *name;  /* as its table spells it */
    const char *value; /* "true" or "false" for a switch */
    bool is_switch;

    /* "FILE:LINE" for a flag from a --config file, whose arguments own this and the value. */
    char *origin;
};

/* Its strings point into the words that were parsed. */
struct arguments {
    const char *operand;   /* the first word that is no flag; NULL if there is none */
    const char **operands; /* all such words */
    size_t operand_count;

    struct given_flag *flags; /* in the order typed */
    size_t flag_count;

    bool wants_help;
    const struct flag_group *plugin_group; /* of the flags that a plug-in added, or NULL */

    /* For job_file_read; may be NULL. It knows every command, so only main can supply it. */
    bool (*check_job_key)(const char *key, struct error *error);
};

/* Parses the words after the command's name. Free `out` whether or not this succeeds. */
bool arguments_parse(const struct flag_group *const *groups, size_t count, char *const *words,
                     struct arguments *out, struct error *error);

void arguments_free(struct arguments *arguments);

/* Takes over a flag that has an origin. */
void arguments_add(struct arguments *arguments, struct given_flag flag);

/* Puts the file and line before an error about a flag, if it came from a file. Returns false. */
bool arguments_blame(const struct arguments *arguments, const char *name, struct error *error);

/* The flag's value, or NULL if it was not given. When a flag is repeated, the last one counts. */
const char *arguments_text(const struct arguments *arguments, const char *name);

bool arguments_switch(const struct arguments *arguments, const char *name);

/* Fails if the flag was given, unless as empty or false. The message says that it has no effect,
 * and ends with `condition`, such as "without --listen". */
bool arguments_refuse(const struct arguments *arguments, const char *name, const char *condition,
                      struct error *error);

/* The same for every flag of a group. */
bool arguments_refuse_group(const struct arguments *arguments, const struct flag_group *group,
                            const char *condition, struct error *error);

/* For a flag whose repetitions could be expected to add up: fails if it was given two values. */
bool arguments_check_single(const struct arguments *arguments, const char *name,
                            struct error *error);

/* The next three leave `value` as it is when the flag was not given. */

/* A whole number from `least` to `most`. */
bool arguments_number(const struct arguments *arguments, const char *name, size_t least,
                      size_t most, size_t *value, struct error *error);

/* A size above zero, such as 4096, 512M, 1.5G or 8GiB. Units are powers of 1024. */
bool arguments_bytes(const struct arguments *arguments, const char *name, size_t *value,
                     struct error *error);

/* The index of the flag's value among `choices`. */
bool arguments_choice(const struct arguments *arguments, const char *name,
                      const char *const *choices, size_t choice_count, size_t *value,
                      struct error *error);
