/* Values that a job file or a flag gives as `@FILE`.
 *
 * Only the command that is given a job reads them. From then on the job holds the files' contents,
 * so no daemon or worker ever opens one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* Reads UTF-8 text that is not empty, without a byte order mark or the CR of each CRLF. A relative
 * path is taken from `folder`, which may be NULL. */
bool file_value_read(const char *name, const char *folder, size_t limit_bytes, struct buffer *out,
                     struct error *error);

/* Takes any key of a job, and changes `value` in place if that is text which names a file. */
bool file_value_resolve(const char *key, json_t *value, const char *folder, struct error *error);
