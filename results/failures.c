#include "results/failures.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "store/reader.h"

/* Past this many groups, further messages are grouped by their codes alone. */
enum {
    MAX_GROUPS = 1000
};

static void append_wording(struct buffer *out, const char *message)
{
    bool is_quoted = false;
    for (; *message != '\0'; message++) {
        is_quoted ^= *message == '"';
        if (!is_quoted && !isdigit((unsigned char)*message)) {
            buffer_append_byte(out, *message);
        }
    }
}

/* `positions` has those of the groups, by their wording. */
static void add(struct failures *failures, json_t *positions, const Sheaf__Result *result)
{
    const char *code = result->error->code ? result->error->code : "";
    const char *message = result->error->message ? result->error->message : "";

    struct buffer key = {0};
    buffer_append_format(&key, "%s: ", code);
    append_wording(&key, message);
    if (failures->count >= MAX_GROUPS && !json_object_get(positions, key.data)) {
        buffer_truncate(&key, strlen(code));
    }

    const json_t *position = json_object_get(positions, key.data);
    if (position) {
        failures->groups[json_integer_value(position)].count++;
    } else {
        json_object_set_new_nocheck(positions, key.data, json_integer((json_int_t)failures->count));
        failures->groups = memory_grow(failures->groups, &failures->capacity, failures->count + 1,
                                       sizeof *failures->groups);
        failures->groups[failures->count++] = (struct failure_group){
            .count = 1,
            .index = result->index,
            .id = memory_copy_string(result->id ? result->id : ""),
            .code = memory_copy_string(code),
            .message = memory_copy_string(message),
        };
    }
    buffer_free(&key);
}

static int commonest_first(const void *first, const void *second)
{
    const struct failure_group *one = first;
    const struct failure_group *other = second;
    if (one->count != other->count) {
        return one->count > other->count ? -1 : 1;
    }
    return (one->index > other->index) - (one->index < other->index);
}

bool failures_read(const char *folder, struct failures *out, struct error *error)
{
    struct reader *reader = reader_open(folder, error);
    if (!reader) {
        return false;
    }

    bool ok = true;
    json_t *positions = json_object();
    const Sheaf__Result *result = NULL;
    uint64_t left = reader_header(reader)->totals->failed;
    while (left > 0 && (ok = reader_next(reader, &result, error)) && result) {
        if (result->error) {
            add(out, positions, result);
            left--;
        }
    }
    json_decref(positions);
    reader_close(reader);

    if (out->count > 0) {
        qsort(out->groups, out->count, sizeof *out->groups, commonest_first);
    }
    return ok;
}

void failures_free(struct failures *failures)
{
    for (size_t i = 0; i < failures->count; i++) {
        free(failures->groups[i].id);
        free(failures->groups[i].code);
        free(failures->groups[i].message);
    }
    free(failures->groups);
    *failures = (struct failures){0};
}
