/* Flags, declared as tables. Parsing, help and suggestions all read the same rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

struct flag {
    /* Without the leading dashes, such as "max-batch". An underscore is typed as a dash. */
    const char *name;
    /* What help calls its value, such as "N" or "jsonl|pb". NULL for a switch, which is typed
     * `--name`, `--name=true` or `--name=false`. */
    const char *value;
    /* A phrase in lower case with no full stop. */
    const char *help;
};

/* Flags that help lists under one title. Several commands may share a group. */
struct flag_group {
    const char *title;
    const struct flag *flags;
    size_t count;

    /* Instead of `flags`, for a group that mirrors another table. False past the end. */
    bool (*describe)(size_t index, struct flag *out, const char **default_text);

    /* For a flag whose value is FLAG_CHOICES: each name in its registry, and then NULL. */
    const char *(*choice_at)(const char *flag, size_t index);
};

#define FLAG_CHOICES ""
#define FLAG_GROUP(name, array)                                                                    \
    {                                                                                              \
        .title = (name), .flags = (array), .count = ARRAY_LENGTH(array)                            \
    }

enum {
    FLAG_GROUP_LIMIT = 10, /* for one command */
    FLAG_TEXT_BYTES = 128,
};

/* A flag as the user sees it. */
struct known_flag {
    const struct flag_group *group;
    const char *name;
    const char *help;
    const char *default_text;       /* NULL unless help adds one to the phrase */
    char spelling[FLAG_TEXT_BYTES]; /* such as "--top-p" */
    char value[FLAG_TEXT_BYTES];    /* empty for a switch */
};

/* The group's flag at `index`, however the group is declared; false past the end. */
bool flag_group_at(const struct flag_group *group, size_t index, struct known_flag *out);

/* All the flags of a command's groups, as an array to free(). */
struct known_flag *flag_list(const struct flag_group *const *groups, size_t *count);

/* Changes each `from` in a name to `to`: words are joined by '-' in flags, and by '_' in keys. */
void flag_respell(char *name, char from, char to);
