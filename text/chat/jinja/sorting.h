/* The filters that compare elements by a key: the element itself or one of its attributes, in lower
 * case unless `case_sensitive` is given. Their parameters are listed in filters.c. */
#pragma once

#include "text/chat/jinja/builtins.h"

struct value sorting_sort(const struct invocation *call);
struct value sorting_dictsort(const struct invocation *call);
struct value sorting_unique(const struct invocation *call);
struct value sorting_min(const struct invocation *call);
struct value sorting_max(const struct invocation *call);
