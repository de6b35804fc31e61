#include "job/prompts/field_picker.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_scan.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "job/prompts/row_field.h"
#include "job/row.h"

struct pick {
    const char *name;
    struct buffer json; /* its value in the current row; empty if there is none */
    bool was_ever_offered;
};

struct field_picker {
    struct prompt_template pattern; /* a `prompt_field` is one slot with no frame */
    const struct job_spec *spec;

    /* One for each slot, and then one for the id. */
    struct pick picks[TEMPLATE_MAX_SLOTS + 1];
    size_t pick_count;

    /* The names of a row's fields, each with its NUL. */
    struct buffer names;
    struct buffer first_names; /* of the first row that had any */
};

struct field_picker *field_picker_create(const struct job_spec *spec, struct error *error)
{
    struct field_picker *picker = memory_allocate(1, sizeof *picker);
    struct prompt_template *pattern = &picker->pattern;
    if (spec->template_text && !template_parse(spec->template_text, pattern, error)) {
        field_picker_free(picker);
        return NULL;
    }
    if (!spec->template_text && spec->prompt_field && strcmp(spec->prompt_field, "prompt") != 0) {
        pattern->slots[pattern->slot_count++].field = memory_copy_string(spec->prompt_field);
    }

    for (size_t i = 0; i < pattern->slot_count; i++) {
        picker->picks[picker->pick_count++].name = pattern->slots[i].field;
    }
    picker->spec = spec;
    if (spec->id_field) {
        picker->picks[picker->pick_count++].name = spec->id_field;
    }
    return picker;
}

void field_picker_free(struct field_picker *picker)
{
    if (!picker) {
        return;
    }
    for (size_t i = 0; i < picker->pick_count; i++) {
        buffer_free(&picker->picks[i].json);
    }
    template_free(&picker->pattern);
    buffer_free(&picker->names);
    buffer_free(&picker->first_names);
    free(picker);
}

const char *field_picker_name(const struct field_picker *picker, size_t index)
{
    return index < picker->pick_count ? picker->picks[index].name : NULL;
}

bool field_picker_makes_prompt(const struct field_picker *picker)
{
    return picker->pattern.slot_count > 0;
}

bool field_picker_keeps_as_data(const struct field_picker *picker, const char *name)
{
    if (!field_picker_makes_prompt(picker) || picker->spec->is_version_1) {
        return false;
    }

    const json_t *used = picker->spec->use_fields;
    for (size_t i = 0; i < json_array_size(used); i++) {
        if (strcmp(json_string_value(json_array_get(used, i)), name) == 0) {
            return false;
        }
    }
    return row_field_is_optional(name) || strcmp(name, "prompt_token_ids") == 0 ||
           strcmp(name, "prompt_data_bounds") == 0;
}

bool field_picker_offer(struct field_picker *picker, const char *name, const struct buffer *json)
{
    if (picker->pick_count == 0) {
        return false;
    }
    buffer_append(&picker->names, name, strlen(name) + 1);

    for (size_t i = 0; i < picker->pick_count; i++) {
        struct pick *pick = &picker->picks[i];
        if (strcmp(pick->name, name) == 0) {
            pick->was_ever_offered = true;
            buffer_append(&pick->json, json->data, json->size);
        }
    }

    if (strcmp(name, "id") == 0) {
        return picker->spec->id_field && strcmp(picker->spec->id_field, "id") != 0;
    }
    bool is_input = strcmp(name, "prompt") == 0 || strcmp(name, "messages") == 0;
    return (is_input && field_picker_makes_prompt(picker)) ||
           field_picker_keeps_as_data(picker, name);
}

static bool refuse_missing(const char *subject, const char *name, const struct buffer *names,
                           struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1) {
        suggest_offer(&suggestion, names->data + at);
    }

    if (suggestion.nearest) {
        return error_set(error, ERROR_BAD_ROW, "%s field \"%s\"; did you mean \"%s\"?", subject,
                         name, suggestion.nearest);
    }
    return error_set(error, ERROR_BAD_ROW, "%s field \"%s\"", subject, name);
}

static bool check_row(const struct field_picker *picker, const struct pick *pick,
                      struct error *error)
{
    if (pick->json.size == 0) {
        return refuse_missing("the row has no", pick->name, &picker->names, error);
    }
    return strcmp(pick->json.data, "null") != 0 ||
           error_set(error, ERROR_BAD_ROW, "the field \"%s\" has no value", pick->name);
}

/* A string stands for its text, and any other value for its JSON. */
static void append_value(struct buffer *out, const struct buffer *json)
{
    if (json->data[0] == '"') {
        json_span_append_text(out, (struct json_span){json->data, json->size});
    } else {
        buffer_append(out, json->data, json->size);
    }
}

/* The longest value is the row's own text, and everything around it is frame. */
bool field_picker_prompt(const struct field_picker *picker, struct row_prompt *out,
                         struct error *error)
{
    const struct prompt_template *pattern = &picker->pattern;
    for (size_t i = 0; i < pattern->slot_count; i++) {
        if (!check_row(picker, &picker->picks[i], error)) {
            return false;
        }
    }

    const char *frame = buffer_string(&pattern->frame);
    struct buffer *prompt = &out->text;
    out->field_bound_count = 0;
    size_t frame_done = 0;
    size_t own_size = 0;
    for (size_t i = 0; i < pattern->slot_count; i++) {
        buffer_append(prompt, frame + frame_done, pattern->slots[i].offset - frame_done);
        frame_done = pattern->slots[i].offset;

        size_t start = prompt->size;
        append_value(prompt, &picker->picks[i].json);
        if (prompt->size > PROMPT_ROW_LIMIT_BYTES) {
            buffer_truncate(prompt, 0);
            out->frame_before_bytes = 0;
            out->field_bound_count = 0;
            return error_set(error, ERROR_BAD_ROW, "the prompt is longer than the limit of %d MiB",
                             PROMPT_ROW_LIMIT_BYTES >> 20);
        }

        out->field_bounds[out->field_bound_count++] = (uint32_t)start;
        out->field_bounds[out->field_bound_count++] = (uint32_t)prompt->size;
        if (prompt->size - start > own_size) {
            out->frame_before_bytes = start;
            own_size = prompt->size - start;
        }
    }
    buffer_append_string(prompt, frame + frame_done);

    out->frame_after_bytes = prompt->size - out->frame_before_bytes - own_size;
    return true;
}

const struct buffer *field_picker_id(const struct field_picker *picker, struct error *error)
{
    const struct pick *id = &picker->picks[picker->pick_count - 1];
    return check_row(picker, id, error) ? &id->json : NULL;
}

void field_picker_end_row(struct field_picker *picker)
{
    if (picker->first_names.size == 0 && picker->names.size > 0) {
        buffer_append(&picker->first_names, picker->names.data, picker->names.size);
    }
    buffer_truncate(&picker->names, 0);
    for (size_t i = 0; i < picker->pick_count; i++) {
        buffer_truncate(&picker->picks[i].json, 0);
    }
}

bool field_picker_check(const struct field_picker *picker, struct error *error)
{
    /* Rows that could not be read at all have better errors of their own. */
    for (size_t i = 0; picker->first_names.size > 0 && i < picker->pick_count; i++) {
        if (!picker->picks[i].was_ever_offered) {
            refuse_missing("no row has the", picker->picks[i].name, &picker->first_names, error);
            error->code = ERROR_BAD_INPUT;
            return false;
        }
    }
    return true;
}
