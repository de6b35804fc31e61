/* One step of sampling: source, rules, noise. The token depends only on the scores and on the
 * sequence so far, so two models that draw for equal sequences use the same noise. */
#pragma once

#include "decoding/search/search.h"

/* Draws the token after `sequence` from a position that `source` delivered, and adds it to the
 * sequence, but not to the source. On failure the sequence is unchanged. */
bool draw_token(const struct method *method, const struct source *source, size_t position,
                struct sequence *sequence, struct workspace *workspace, token_id *out,
                struct error *error);
