#include "results/report/references.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"

enum {
    MOST_LABEL_BYTES = 64
};

/* A spreadsheet's column may be titled "Reference". */
static json_t *find_field(json_t *meta)
{
    json_t *field = json_object_get(meta, "reference");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (meta, key, value) {
        if (field == NULL && strcasecmp(key, "reference") == 0) {
            field = value;
        }
    }
    return field;
}

static void add_reference(struct references *out, json_t *value)
{
    out->is_malformed |= json_is_object(value) || json_is_array(value);
    if (json_is_number(value) || json_is_boolean(value)) {
        char *spelling = json_to_text(value);
        value = json_string(spelling);
        json_array_append_new(out->strings, value);
        free(spelling);
    } else if (json_is_string(value)) {
        json_array_append(out->strings, value);
    } else {
        return;
    }

    struct text text =
        words_trim((struct text){json_string_value(value), json_string_length(value)});
    if (text.size > 0) {
        out->texts = memory_grow(out->texts, &out->capacity, out->count + 1, sizeof text);
        out->texts[out->count++] = text;
    }
}

void references_read(const Sheaf__Row *row, struct references *out)
{
    json_decref(out->strings);
    out->strings = json_array();
    out->count = 0;
    out->is_malformed = false;

    json_t *meta = row->meta_json == NULL ? NULL : json_loads(row->meta_json, JSON_ALLOW_NUL, NULL);
    json_t *field = find_field(meta);
    if (!json_is_array(field)) {
        add_reference(out, field);
    }
    for (size_t i = 0; i < json_array_size(field); i++) {
        add_reference(out, json_array_get(field, i));
    }
    json_decref(meta);

    if (out->is_malformed) {
        out->count = 0;
    }
}

void references_free(struct references *references)
{
    json_decref(references->strings);
    free(references->texts);
}

size_t references_find(const struct references *references, struct text text)
{
    for (size_t i = 0; i < references->count; i++) {
        struct text reference = references->texts[i];
        if (reference.size == text.size && memcmp(reference.bytes, text.bytes, text.size) == 0) {
            return i;
        }
    }
    return references->count;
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
