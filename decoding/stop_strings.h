/* Finding stop strings in an output, as each token joins it. */
#pragma once

#include "decoding/sequence.h"

/* Cuts the text at the earliest stop string that the last token completed, and says whether there
 * was one. The text had `old_size` bytes before that token. */
bool stop_strings_cut(struct sequence *sequence, size_t old_size);
