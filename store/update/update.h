/* Replacing the job of a folder: with an edited one, or with the one that it had before.
 *
 * The edited job is taken into a store of its own, within the folder, while the old one is only
 * read. It takes the old one's place once it is sealed and has the results that it keeps. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "store/store.h"

/* Opens the empty store into which the edited job of a sealed `store` is to be taken. */
struct store *update_begin(const struct store *store, struct error *error);

/* Closes `edited`, and makes its job that of `store`. The job that it replaces becomes the previous
 * one, and `advice` gains how to undo that. If nothing was edited, as when a command is repeated,
 * the previous job stays as it is. */
bool update_finish(struct store *store, struct store *edited, struct buffer *advice,
                   struct error *error);

/* Closes `edited`, which may be NULL, and removes it. */
void update_abandon(struct store *store, struct store *edited);

/* Exchanges the folder's job with its previous one. ERROR_BAD_INPUT if it has none. */
bool update_restore(struct store *store, struct error *error);
