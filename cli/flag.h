/* Flags, declared as tables. Parsing, help and suggestions all read the same rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct flag {
    /* Without the leading dashes, such as "max-batch". An underscore is typed as a dash. */
    const char *name;
    /* What help calls its value, such as "N" or "jsonl|pb". NULL for a switch, which is typed
     * `--name`, `--name=true` or `--name=false`. */
    const char *value;
    /* A phrase in lower case with no full stop. NULL keeps the flag out of help. */
    const char *help;
};

/* Flags that help lists under one title. Several commands may share a group. */
struct flag_group {
    const char *title;

    const struct flag *flags;
    size_t count;

    /* Instead of `flags`, for a group that mirrors another table: fills `out`, or returns false
     * when `index` is past the end. */
    bool (*describe)(size_t index, struct flag *out);
    /* Optional: the default that help adds to a flag's phrase, or NULL for none. */
    const char *(*default_of)(size_t index);
};

/* The group's flag at `index`, however the group is declared; false past the end. */
bool flag_group_at(const struct flag_group *group, size_t index, struct flag *out);

/* The flag as it is typed, such as "--top-p". The caller frees it. */
char *flag_spelling(const char *name);
