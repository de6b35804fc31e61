/* The flags of `sheaf serve` that say who may do what. */
#pragma once

#include "cli/arguments.h"
#include "daemon/service/caller.h"

extern const struct flag_group team_flags;

/* Fills in all but the daemon's user. It borrows from `arguments`; free it even on failure. */
bool team_flags_read(const struct arguments *arguments, struct team *out, struct error *error);
void team_flags_free(struct team *team);
