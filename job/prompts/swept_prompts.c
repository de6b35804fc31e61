#include "job/prompts/swept_prompts.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/row.h"

enum {
    TOTAL_LIMIT_BYTES = 4 * PROMPT_ROW_LIMIT_BYTES
};

static Sheaf__RowPrompt *make_prompt(const struct field_picker *picker, size_t index)
{
    Sheaf__RowPrompt *out = memory_allocate(1, sizeof *out);
    sheaf__row_prompt__init(out);
    out->has_template_hash = true;
    out->template_hash = field_picker_template_hash(picker, index);

    struct error fault;
    struct row_prompt made = {0};
    if (!field_picker_prompt(picker, index, &made, &fault)) {
        const char *message = fault.message;
        out->fault = memory_copy(message, utf8_valid_prefix(message, strlen(message)));
        buffer_free(&made.text);
        return out;
    }

    out->has_prompt = out->has_frame_before_bytes = out->has_frame_after_bytes = true;
    out->prompt.len = made.text.size;
    out->prompt.data = (uint8_t *)buffer_take(&made.text);
    out->frame_before_bytes = (uint32_t)made.frame_before_bytes;
    out->frame_after_bytes = (uint32_t)made.frame_after_bytes;
    out->n_field_bounds = made.field_bound_count;
    out->field_bounds =
        memory_copy(made.field_bounds, made.field_bound_count * sizeof *made.field_bounds);
    return out;
}

bool swept_prompts_make(const struct field_picker *picker, struct swept_prompts *out,
                        struct error *error)
{
    size_t count = field_picker_swept_count(picker);
    out->prompts = memory_allocate(count, sizeof(Sheaf__RowPrompt *));

    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        out->prompts[out->count++] = make_prompt(picker, i);
        bytes += out->prompts[i]->prompt.len;
        if (bytes > TOTAL_LIMIT_BYTES) {
            swept_prompts_free(out);
            return error_set(error, ERROR_BAD_ROW,
                             "the prompts of all templates together pass the limit of %d MiB",
                             TOTAL_LIMIT_BYTES >> 20);
        }
    }
    return true;
}

void swept_prompts_free(struct swept_prompts *list)
{
    for (size_t i = 0; i < list->count; i++) {
        sheaf__row_prompt__free_unpacked(list->prompts[i], NULL);
    }
    free(list->prompts);
    *list = (struct swept_prompts){0};
}
