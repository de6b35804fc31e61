/* The filters `int` and `float`, which read text as Python's functions of those names do. What is
 * no number gives the `default`. Their parameters are listed in filters.c. */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value numbers_int(const struct invocation *call);
struct value numbers_float(const struct invocation *call);
