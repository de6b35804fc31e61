#include "daemon/dispatch/worker_tags.h"

#include <stdio.h>
#include <string.h>

#define TAG_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:="

static size_t first_length(const char *list)
{
    return strcspn(list, ",");
}

static const char *after_first(const char *list)
{
    const char *end = list + first_length(list);
    return *end == ',' ? end + 1 : end;
}

static bool has_first_of(const struct worker_tags *tags, const char *list)
{
    size_t length = first_length(list);
    for (const char *tag = tags->text; *tag != '\0'; tag = after_first(tag)) {
        if (first_length(tag) == length && memcmp(tag, list, length) == 0) {
            return true;
        }
    }
    return false;
}

bool worker_tags_add(struct worker_tags *tags, const char *list, struct error *error)
{
    for (const char *tag = list; *tag != '\0'; tag = after_first(tag)) {
        size_t length = first_length(tag);
        if (length == 0 || strspn(tag, TAG_CHARACTERS) != length) {
            return error_set(error, ERROR_BAD_INPUT,
                             "bad tags \"%.100s\": use letters, digits and . - _ : =, with a comma "
                             "between two tags",
                             list);
        }

        size_t used = strlen(tags->text);
        const char *comma = used > 0 ? "," : "";
        if (strlen(list) > WORKER_TAGS_BYTES || used + strlen(comma) + length > WORKER_TAGS_BYTES) {
            return error_set(error, ERROR_BAD_INPUT,
                             "the tags are over the limit of %d bytes in all", WORKER_TAGS_BYTES);
        }
        if (!has_first_of(tags, tag)) {
            snprintf(tags->text + used, sizeof tags->text - used, "%s%.*s", comma, (int)length,
                     tag);
        }
    }
    return true;
}

bool worker_tags_include(const struct worker_tags *tags, const struct worker_tags *wanted)
{
    for (const char *tag = wanted->text; *tag != '\0'; tag = after_first(tag)) {
        if (!has_first_of(tags, tag)) {
            return false;
        }
    }
    return true;
}
