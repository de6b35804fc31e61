/* One prompt file while it is read: its bytes, decompressed and recoded, go to its format. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/prompts/files/prompt_files.h"

struct open_file;

/* Points the stream at the file. Both must outlive the result. Every error here names the file. */
struct open_file *open_file_create(const struct prompt_file *file, struct prompt_stream *stream,
                                   struct error *error);

/* As a format's `next`. */
bool open_file_next(struct open_file *file, struct row_draft *draft, bool *found,
                    struct error *error);

/* Accepts NULL. */
void open_file_close(struct open_file *file);
