/* Plain text: each line is a prompt, with any spaces at its ends. */
#include "job/prompts/formats/format.h"

static bool read_row(const struct buffer *line, struct row_draft *draft, struct error *error)
{
    (void)error;
    row_draft_set_prompt(draft, line->data, line->size);
    return true;
}

const struct prompt_format prompt_format_text = {.name = "txt", .read_row = read_row};
