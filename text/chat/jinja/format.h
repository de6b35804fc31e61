/* The string method `format`, as Jinja's sandbox has it: "{} {name} {0.role!r:>{width}}". */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value format_string(const struct invocation *call);
