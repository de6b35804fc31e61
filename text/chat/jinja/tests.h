/* Jinja's tests: `value is name(argument)`. */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value tests_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                        const struct jinja_arguments *arguments);
