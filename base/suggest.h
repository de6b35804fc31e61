/* The nearest valid name to a mistyped one, for "did you mean" messages.
 *
 *     struct suggestion suggestion = suggest_start("temprature");
 *     suggest_offer(&suggestion, "temperature");    // once for each valid name
 *     return suggest_fail(&suggestion, "setting", ERROR_BAD_SETTING, error);
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* It borrows every string that it is given. */
struct suggestion {
    const char *typed;
    const char *nearest; /* NULL until a name is close enough; the first of equals stays */
    size_t distance;
};

struct suggestion suggest_start(const char *typed);

/* Distance ignores ASCII case, and the difference between '-' and '_'. */
void suggest_offer(struct suggestion *suggestion, const char *name);

/* Sets `unknown KIND "typed"`, then `; did you mean "nearest"?` if there is one. Returns false. */
bool suggest_fail(const struct suggestion *suggestion, const char *kind, enum error_code code,
                  struct error *error);
