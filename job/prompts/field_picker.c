#include "job/prompts/field_picker.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_scan.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "job/points/variation.h"
#include "job/prompts/field_path.h"
#include "job/prompts/loose_json.h"
#include "job/prompts/row_field.h"
#include "job/row.h"
#include "job/variant.h"

struct pick {
    const char *name;
    enum pick_role role;
    bool was_ever_offered;

    /* In the current row. */
    struct buffer json; /* its value; empty if there is none */
    size_t field_size;  /* of the longest field's name that begins the path */
};

struct pattern {
    struct prompt_template text; /* a `prompt_field` is one slot with no frame */
    size_t picks[TEMPLATE_MAX_SLOTS];
    uint64_t hash;
};

struct field_picker {
    const struct job_spec *spec;
    struct pattern *patterns; /* at most one, unless the sweep varies the template */
    size_t pattern_count;
    bool has_template;
    bool varies_template;

    /* One for each field of a pattern, or one for the messages; then the id and the reference. */
    struct pick *picks;
    size_t pick_count;
    size_t pick_capacity;

    /* The names of a row's fields, and the paths near any that it lacks, each with its NUL. */
    struct buffer names;
    struct buffer first_names; /* of the first row that had any */
};

static void add_pick(struct field_picker *picker, const char *name, enum pick_role role)
{
    if (name) {
        picker->picks = memory_grow(picker->picks, &picker->pick_capacity, picker->pick_count + 1,
                                    sizeof *picker->picks);
        picker->picks[picker->pick_count++] = (struct pick){.name = name, .role = role};
    }
}

static void add_slot_picks(struct field_picker *picker, struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->text.slot_count; i++) {
        const char *field = pattern->text.slots[i].field;
        size_t pick = 0;
        while (pick < picker->pick_count && strcmp(picker->picks[pick].name, field) != 0) {
            pick++;
        }

        if (pick == picker->pick_count) {
            add_pick(picker, field, picker->has_template ? PICK_SLOT : PICK_PROMPT);
        }
        pattern->picks[i] = pick;
    }
}

static bool add_template(struct field_picker *picker, const char *text, struct error *error)
{
    struct pattern *pattern = &picker->patterns[picker->pattern_count++];
    pattern->hash = variant_template_hash(text);
    picker->has_template = true;
    return template_parse(text, &pattern->text, error);
}

static bool add_patterns(struct field_picker *picker, json_t *swept, struct error *error)
{
    const struct job_spec *spec = picker->spec;
    picker->patterns = memory_allocate(json_object_size(swept) + 1, sizeof *picker->patterns);
    picker->varies_template = json_object_size(swept) > 0;

    bool ok = true;
    const char *text = NULL;
    json_t *unused = NULL;
    json_object_foreach (swept, text, unused) {
        ok = ok && add_template(picker, text, error);
    }
    if (picker->varies_template) {
        return ok;
    }
    if (spec->template_text) {
        return add_template(picker, spec->template_text, error);
    }

    if (spec->prompt_field && strcmp(spec->prompt_field, "prompt") != 0) {
        struct prompt_template *only = &picker->patterns[picker->pattern_count++].text;
        only->slots[only->slot_count++].field = memory_copy_string(spec->prompt_field);
    }
    return true;
}

struct field_picker *field_picker_create(const struct job_spec *spec, struct error *error)
{
    struct field_picker *picker = memory_allocate(1, sizeof *picker);
    picker->spec = spec;

    struct variation variation;
    bool ok =
        variation_read(spec, &variation, error) && add_patterns(picker, variation.templates, error);
    variation_free(&variation);
    if (!ok) {
        field_picker_free(picker);
        return NULL;
    }

    for (size_t i = 0; i < picker->pattern_count; i++) {
        add_slot_picks(picker, &picker->patterns[i]);
    }
    add_pick(picker, spec->messages_field, PICK_MESSAGES);
    add_pick(picker, spec->id_field, PICK_ID);
    add_pick(picker, spec->reference_field, PICK_REFERENCE);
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
    for (size_t i = 0; i < picker->pattern_count; i++) {
        template_free(&picker->patterns[i].text);
    }
    free(picker->patterns);
    free(picker->picks);
    buffer_free(&picker->names);
    buffer_free(&picker->first_names);
    free(picker);
}

const struct plugin *field_picker_plugin(const struct field_picker *picker)
{
    return picker->spec->plugin;
}

const char *field_picker_name(const struct field_picker *picker, size_t index)
{
    return index < picker->pick_count ? picker->picks[index].name : NULL;
}

bool field_picker_has_name(const struct field_picker *picker, const char *name)
{
    for (size_t i = 0; field_picker_name(picker, i); i++) {
        if (strcmp(field_picker_name(picker, i), name) == 0) {
            return true;
        }
    }
    return false;
}

bool field_picker_makes_prompt(const struct field_picker *picker)
{
    return picker->pattern_count > 0 || picker->spec->messages_field;
}

size_t field_picker_swept_count(const struct field_picker *picker)
{
    return picker->varies_template ? picker->pattern_count : 0;
}

uint64_t field_picker_template_hash(const struct field_picker *picker, size_t index)
{
    return picker->patterns[index].hash;
}

bool field_picker_is_prompt(const struct field_picker *picker, const char *name)
{
    const struct job_spec *spec = picker->spec;
    return !spec->is_version_1 && !picker->has_template && !spec->messages_field &&
           strcmp(name, spec->prompt_field ? spec->prompt_field : "prompt") == 0;
}

bool field_picker_holds_reference(const struct field_picker *picker, const char *name)
{
    const char *path = picker->spec->reference_field;
    return path && field_path_starts_with(path, name, strlen(name));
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

/* A null, or an empty cell. */
static bool is_empty(const struct buffer *json)
{
    return strcmp(json->data, "null") == 0 || strcmp(json->data, "\"\"") == 0;
}

/* Notes the paths of an object's members, as what the pick may have meant. `steps` led nowhere. */
static void note_members(struct field_picker *picker, const struct pick *pick, const char *steps)
{
    const char *cursor = pick->json.data;
    struct json_member member;
    while (pick->json.data[0] == '{' && json_next_member(&cursor, &member)) {
        buffer_append(&picker->names, pick->name, (size_t)(steps - pick->name));
        buffer_append_byte(&picker->names, '.');
        buffer_append(&picker->names, member.name.text + 1, member.name.size - 2);
        buffer_append_byte(&picker->names, '\0');
    }
}

static void offer_to_pick(struct field_picker *picker, struct pick *pick, const char *name,
                          const struct buffer *json)
{
    size_t size = strlen(name);
    if (size <= pick->field_size || !field_path_starts_with(pick->name, name, size)) {
        return;
    }
    bool may_nest = !picker->spec->is_version_1 || pick->role == PICK_REFERENCE;
    if (pick->name[size] != '\0' && !may_nest) {
        return;
    }

    pick->field_size = size;
    buffer_truncate(&pick->json, 0);
    buffer_append(&pick->json, json->data, json->size);

    const char *steps = field_path_follow(&pick->json, pick->name + size);
    if (*steps == '\0') {
        pick->was_ever_offered = true;
        if (pick->role == PICK_MESSAGES) {
            field_path_open_text(&pick->json);
        }
        return;
    }

    /* Whatever is inside a null is null too. */
    note_members(picker, pick, steps);
    bool is_null = is_empty(&pick->json);
    buffer_truncate(&pick->json, 0);
    buffer_append_string(&pick->json, is_null ? "null" : "");
}

bool field_picker_offer(struct field_picker *picker, const char *name, const struct buffer *json)
{
    if (picker->pick_count == 0) {
        return false;
    }
    buffer_append(&picker->names, name, strlen(name) + 1);

    for (size_t i = 0; i < picker->pick_count; i++) {
        offer_to_pick(picker, &picker->picks[i], name, json);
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
    if (!loose_json_check(json_span_of(&pick->json), error)) {
        return error_prefix(error, "%s", pick->name);
    }

    bool may_be_null = pick->role == PICK_SLOT && !picker->spec->is_version_1;
    bool is_text = pick->role == PICK_SLOT || pick->role == PICK_PROMPT;
    bool is_null = is_text ? strcmp(pick->json.data, "null") == 0 : is_empty(&pick->json);
    return !is_null || may_be_null ||
           error_set(error, ERROR_BAD_ROW, "the field \"%s\" has no value", pick->name);
}

/* A string stands for its text, null for none, and any other value for its JSON. */
static void append_value(struct buffer *out, const struct buffer *json)
{
    if (json->data[0] == '"') {
        json_span_append_text(out, json_span_of(json));
    } else if (strcmp(json->data, "null") != 0) {
        buffer_append(out, json->data, json->size);
    }
}

/* The longest value is the row's own text, and everything around it is frame. */
bool field_picker_prompt(const struct field_picker *picker, size_t index, struct row_prompt *out,
                         struct error *error)
{
    const struct prompt_template *pattern = &picker->patterns[index].text;
    const size_t *picks = picker->patterns[index].picks;
    for (size_t i = 0; i < pattern->slot_count; i++) {
        if (!check_row(picker, &picker->picks[picks[i]], error)) {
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
        append_value(prompt, &picker->picks[picks[i]].json);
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

const struct buffer *field_picker_value(const struct field_picker *picker, enum pick_role role,
                                        struct error *error)
{
    const struct pick *pick = picker->picks;
    while (pick->role != role) {
        pick++;
    }
    return check_row(picker, pick, error) ? &pick->json : NULL;
}

void field_picker_end_row(struct field_picker *picker)
{
    if (picker->first_names.size == 0 && picker->names.size > 0) {
        buffer_append(&picker->first_names, picker->names.data, picker->names.size);
    }
    buffer_truncate(&picker->names, 0);
    for (size_t i = 0; i < picker->pick_count; i++) {
        buffer_truncate(&picker->picks[i].json, 0);
        picker->picks[i].field_size = 0;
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
