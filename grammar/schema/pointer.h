/* JSON pointers (RFC 6901), as the fragments that $ref and error messages hold. */
#pragma once

#include "base/json.h"

/* `pointer` with one more step, as a string to free(). */
char *schema_pointer_join(const char *pointer, const char *step);

/* What a reference such as "#/$defs/a~1b" names; NULL, with the reason, when it is unusable. */
json_t *schema_pointer_resolve(json_t *root, const char *reference, const char **reason);
