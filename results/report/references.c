#include "results/report/references.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "job/prompts/field_path.h"

enum {
    MOST_LABEL_BYTES = 64
};

static const char default_field[] = "reference";

void references_init(struct references *references, const Sheaf__JobHeader *header)
{
    json_t *job = header->job_json ? json_loads(header->job_json, JSON_ALLOW_NUL, NULL) : NULL;
    const char *path = json_string_value(json_object_get(job, "reference_field"));
    *references = (struct references){.steps = path ? memory_format(".%s", path) : NULL};
    json_decref(job);
}

/* A spreadsheet's column may be titled "Reference". */
static struct json_span find_default_field(const char *meta)
{
    size_t size = strlen(default_field);
    struct json_span found = {"", 0};
    struct json_member member;
    while (json_next_member(&meta, &member)) {
        const char *name = member.name.text + 1;
        if (member.name.size == size + 2 && strncasecmp(name, default_field, size) == 0 &&
            (found.size == 0 || strncmp(name, default_field, size) == 0)) {
            found = member.value;
        }
    }
    return found;
}

/* Only the field is parsed, since another may hold a number that is too large for that. */
static json_t *parse_field(const char *meta, const char *steps)
{
    struct buffer value = {0};
    struct json_span field = {"", 0};
    if (steps == NULL) {
        field = find_default_field(meta);
    } else {
        buffer_append_string(&value, meta);
        field = *field_path_follow(&value, steps) == '\0' ? json_span_of(&value) : field;
    }

    json_t *parsed = json_loadb(field.text, field.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    buffer_free(&value);
    return parsed;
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

    json_t *field = row->meta_json == NULL ? NULL : parse_field(row->meta_json, out->steps);
    if (!json_is_array(field)) {
        add_reference(out, field);
    }
    for (size_t i = 0; i < json_array_size(field); i++) {
        add_reference(out, json_array_get(field, i));
    }
    json_decref(field);

    if (out->is_malformed) {
        out->count = 0;
    }
}

void references_free(struct references *references)
{
    json_decref(references->strings);
    free(references->texts);
    free(references->steps);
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
