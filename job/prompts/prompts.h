/* Reads a job's rows, one at a time and in bounded memory. Not thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/prompts/prompt_stream.h"
#include "job/spec.h"
#include "row.pb-c.h"

struct prompt_reader;

/* `spec` must outlive the reader. `listener` is copied, and may be NULL. */
struct prompt_reader *prompt_reader_open(const struct job_spec *spec,
                                         const struct prompt_listener *listener,
                                         struct error *error);

/* One request to OpenAI's API. */
struct prompt_request {
    const char *id; /* of its row, as `custom_id` would be */
    const char *url;
    const struct buffer *body; /* as the client sent it */
};

/* Reads the rows of that request in place of the job's prompts: one for each of its prompts, or one
 * bad row. `spec` and `request` must outlive the reader. */
struct prompt_reader *prompt_reader_open_request(const struct job_spec *spec,
                                                 const struct prompt_request *request,
                                                 struct error *error);

/* Accepts NULL. */
void prompt_reader_close(struct prompt_reader *reader);

/* Says that the model has turned chat on. This changes no row, only which warnings are given. */
void prompt_reader_expect_chat(struct prompt_reader *reader);

/* After the last row: the header's `column_types_json`, to free(); or NULL. */
char *prompt_reader_column_types(const struct prompt_reader *reader);

/* Sets `*row` to the next row, or to NULL at the end or at the job's limit. The row belongs to the
 * reader and lasts until the next call; its index, line and id are always set. A bad row is a row
 * with an `error` that names its place. Whether ids are unique is not checked.
 *
 * False means that a file as a whole cannot be read, that there are no rows, or that none of them
 * has a field that the job names. After that, only close the reader. */
bool prompt_reader_next(struct prompt_reader *reader, const Sheaf__Row **row, struct error *error);
