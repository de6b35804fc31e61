/* Which front end reads which setting. */
#pragma once

#include "decoding/settings/settings.h"
#include "grammar/grammar.h"

struct front_end;

struct constraint {
    const struct front_end *front_end; /* NULL when there is no constraint */
    const struct buffer *text;
};

/* The settings' regex, json_schema or grammar. It points into them. */
struct constraint constraint_of(const struct settings *settings);

/* The error is ERROR_BAD_SETTING, and leaves it to the caller to name the setting. */
struct grammar *constraint_compile(struct constraint constraint, struct error *error);
