/* The methods of strings and dicts. */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value methods_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                          const struct jinja_arguments *arguments);
