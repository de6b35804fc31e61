/* The functions that every template sees. */
#pragma once

#include "text/chat/jinja/builtins.h"

/* NULL for an unknown name. */
const struct builtin *functions_find(struct jinja_pass *pass, struct jinja_span name);
