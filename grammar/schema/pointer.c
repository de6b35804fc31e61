#include "grammar/schema/pointer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

char *schema_pointer_join(const char *pointer, const char *step)
{
    struct buffer joined = {0};
    buffer_append_format(&joined, "%.*s/", ERROR_MESSAGE_BYTES, pointer);
    for (const char *at = step; *at != '\0'; at++) {
        if (*at == '~' || *at == '/') {
            buffer_append_string(&joined, *at == '~' ? "~0" : "~1");
        } else {
            buffer_append_byte(&joined, *at);
        }
    }
    return buffer_take(&joined);
}

char *schema_pointer_join_index(const char *pointer, size_t index)
{
    return memory_format("%.*s/%zu", ERROR_MESSAGE_BYTES, pointer, index);
}

static void append_percent_decoded(struct buffer *out, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            char digits[] = {at[1], at[2], '\0'};
            buffer_append_byte(out, (char)strtol(digits, NULL, 16));
            at += 2;
        } else {
            buffer_append_byte(out, *at);
        }
    }
}

/* Reads the step that follows the slash at `at`, and returns where it ends. */
static const char *read_step(const char *at, struct buffer *step)
{
    buffer_truncate(step, 0);
    for (at++; *at != '\0' && *at != '/'; at++) {
        if (*at == '~' && (at[1] == '0' || at[1] == '1')) {
            at++;
            buffer_append_byte(step, *at == '0' ? '~' : '/');
        } else {
            buffer_append_byte(step, *at);
        }
    }
    return at;
}

static json_t *child_named(const json_t *parent, const char *step)
{
    if (!json_is_array(parent)) {
        return json_object_get(parent, step);
    }

    bool is_index = *step != '\0' && step[strspn(step, "0123456789")] == '\0';
    return is_index ? json_array_get(parent, strtoull(step, NULL, 10)) : NULL;
}

json_t *schema_pointer_resolve(json_t *root, const char *fragment)
{
    struct buffer pointer = {0};
    struct buffer step = {0};
    append_percent_decoded(&pointer, fragment);

    const char *at = buffer_string(&pointer);
    json_t *found = strlen(at) == pointer.size ? root : NULL;
    while (found != NULL && *at != '\0') {
        at = read_step(at, &step);
        found = child_named(found, buffer_string(&step));
    }

    buffer_free(&pointer);
    buffer_free(&step);
    return found;
}
