#include "model/tokenizer/unicode.h"

#include <assert.h>
#include <stdlib.h>
#include <utf8proc.h>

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

int32_t unicode_next(const char *text, size_t *offset)
{
    int32_t code_point = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text + *offset, -1, &code_point);
    assert(size > 0);

    *offset += (size_t)size;
    return code_point;
}

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

int32_t unicode_previous(const char *text, size_t *offset)
{
    do {
        assert(*offset > 0);
        (*offset)--;
    } while (is_continuation(text[*offset]));

    size_t start = *offset;
    return unicode_next(text, &start);
}
