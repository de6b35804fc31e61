#include "text/tokenizer/unicode.h"

#include <stdlib.h>

static int compare_with_range(const void *key, const void *element)
{
    int32_t code_point = *(const int32_t *)key;
    const struct unicode_range *range = element;
    return (code_point > range->last) - (code_point < range->first);
}

bool unicode_class_contains(const struct unicode_class *class, int32_t code_point)
{
    return bsearch(&code_point, class->ranges, class->count, sizeof *class->ranges,
                   compare_with_range) != NULL;
}
