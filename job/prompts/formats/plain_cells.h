/* A line cut into cells with no regard for quotes, to judge whether it is a table's row or prose.
 */
#pragma once

#include <stdbool.h>

#include "job/prompts/formats/records.h"

/* Takes the next cell from `*rest`, trimmed; false when none is left. A delimiter with a space
 * after it is punctuation, unless it is a tab or the dialect is padded. */
bool plain_cell_next(struct cell *rest, struct dialect dialect, struct cell *out);
