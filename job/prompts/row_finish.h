/* Making a row of a draft that has all its fields: the checks between them, and the message. */
#pragma once

#include "job/prompts/row_draft.h"

/* The row points into the draft, and lasts until the next begins. */
const Sheaf__Row *row_finish(struct row_draft *draft, uint64_t index);

/* After that, makes it the row of the list's next prompt. NULL if there is none. */
const Sheaf__Row *row_finish_next_prompt(struct row_draft *draft);
