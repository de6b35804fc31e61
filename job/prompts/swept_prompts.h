/* A row's prompt for each template of a sweep, as in row.proto. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "job/prompts/field_picker.h"
#include "row.pb-c.h"

/* Zero-initialised is empty. */
struct swept_prompts {
    Sheaf__RowPrompt **prompts;
    size_t count;
};

/* From the picker's current row. It fails, and leaves none, if together they are too long. */
bool swept_prompts_make(const struct field_picker *picker, struct swept_prompts *out,
                        struct error *error);

void swept_prompts_free(struct swept_prompts *list);
