/* Files in libconfig's syntax, read as keys with JSON values. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"

struct config_entry {
    const char *key;
    const json_t *value;
    const char *folder; /* of the file, as job/path.h takes it */
    unsigned line;

    /* "FILE:LINE" for the key and for what its groups hold, by paths such as "key.list.0.name". */
    json_t *places;
};

struct config_visitor {
    /* What a syntax error suggests, such as "a job file has entries such as ...". */
    const char *syntax_hint;
    bool (*visit)(void *context, const struct config_entry *entry, struct error *error);
    void *context;
    const char *first_key; /* optional: it is visited before the others */
};

/* Visits each key at the top of the file. Errors, the visitor's too, name the file and line. */
bool config_file_read(const char *path, const struct config_visitor *visitor, struct error *error);
