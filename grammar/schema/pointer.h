/* JSON pointers (RFC 6901), as the fragments that $ref and error messages hold. */
#pragma once

#include "base/json.h"

/* `pointer` with one more step, as a string to free(). What no message has room for is cut, so that
 * long names are not copied into every descendant. */
char *schema_pointer_join(const char *pointer, const char *step);
char *schema_pointer_join_index(const char *pointer, size_t index);

/* What a fragment such as "/$defs/a~1b" names, or NULL. `root` may be NULL. */
json_t *schema_pointer_resolve(json_t *root, const char *fragment);
