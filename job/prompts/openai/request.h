/* The body of one request to OpenAI's API, as a row. It may come from a file or from anywhere else.
 * A request with several prompts leaves the draft with more rows: see row_finish_next_prompt. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/prompts/row_draft.h"

/* The url as a string that lives as long as the program, if the job has such an endpoint; or NULL,
 * with ERROR_BAD_ROW. Accepts NULL. */
const char *openai_request_find_url(const struct job_spec *spec, const char *url,
                                    struct error *error);

/* Gives a draft that has begun the body of a request to that url, as JSON text. Whatever is wrong
 * with either fails the draft. */
void openai_request_read(struct row_draft *draft, const char *url, const struct buffer *body);
