/* Sets of texts, kept as tries of terms so that adding a text leaves the old set as it was.
 * TERM_NOTHING is the empty set, and a set is nullable if it has the empty text.
 *
 * A path is a text that is being read, beside the set that it may be added to. */
#pragma once

#include "grammar/terms.h"

/* What follows the byte in the texts that start with it. */
term_id text_set_after(const struct terms *terms, term_id set, uint8_t byte);

/* The path of the empty text. */
term_id text_path_start(struct terms *terms, term_id set);

term_id text_path_extend(struct terms *terms, term_id path, uint8_t byte);

/* What follows the path's text in the set's texts that start with it. */
term_id text_path_ahead(const struct terms *terms, term_id path);

/* The whole set, with the path's text added. */
term_id text_path_add(struct terms *terms, term_id path);
