/* The filters: `value | name(arguments)`. */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value filters_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                          const struct jinja_arguments *arguments);
