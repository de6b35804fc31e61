#include "daemon/report/references.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"

enum {
    MOST_LABEL_BYTES = 64
};

/* A spreadsheet's column may be titled "Reference". */
static const json_t *find_field(json_t *meta)
{
    const json_t *field = json_object_get(meta, "reference");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (meta, key, value) {
        if (field == NULL && strcasecmp(key, "reference") == 0) {
            field = value;
        }
    }
    return field;
}

struct text references_read(const Sheaf__Row *row, struct buffer *room)
{
    buffer_truncate(room, 0);
    json_t *meta = row->meta_json == NULL ? NULL : json_loads(row->meta_json, JSON_ALLOW_NUL, NULL);

    const json_t *field = find_field(meta);
    if (json_is_string(field)) {
        buffer_append(room, json_string_value(field), json_string_length(field));
    } else if (json_is_number(field) || json_is_boolean(field)) {
        json_append(room, field);
    }

    json_decref(meta);
    return words_trim((struct text){buffer_string(room), room->size});
}

size_t references_find_label(const struct report *report, struct text text)
{
    for (size_t i = 0; i < report->label_count; i++) {
        const char *label = report->labels[i];
        if (strlen(label) == text.size && memcmp(label, text.bytes, text.size) == 0) {
            return i;
        }
    }
    return report->label_count;
}

bool references_add_label(struct report *report, struct text reference)
{
    for (size_t i = 0; i < report->point_count; i++) {
        memset(report->points[i].confusion, 0, sizeof report->points[i].confusion);
    }

    if (report->label_count == REPORT_MOST_LABELS || reference.size > MOST_LABEL_BYTES ||
        memchr(reference.bytes, '\0', reference.size) != NULL) {
        while (report->label_count > 0) {
            free(report->labels[--report->label_count]);
        }
        return false;
    }

    char *label = memory_copy(reference.bytes, reference.size);
    size_t place = report->label_count++;
    for (; place > 0 && strcmp(report->labels[place - 1], label) > 0; place--) {
        report->labels[place] = report->labels[place - 1];
    }
    report->labels[place] = label;
    return true;
}
