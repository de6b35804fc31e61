#include "job/prompts/row_draft.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/settings/settings.h"
#include "job/prompts/loose_json.h"
#include "job/prompts/row_field.h"
#include "job/prompts/vllm_settings.h"
#include "job/row.h"
#include "text/chat/messages.h"

/* A field with a meaning of its own. */
struct row_field {
    const char *name;
    bool (*take)(struct row_draft *draft, json_t *value, struct error *error);
};

static bool take_id(struct row_draft *draft, json_t *value, struct error *error)
{
    if (!json_is_string(value)) {
        return error_set(error, ERROR_BAD_ROW, "expected a string or a number");
    }

    size_t size = json_string_length(value);
    if (size == 0 || size > ROW_ID_LIMIT_BYTES || strlen(json_string_value(value)) != size) {
        return error_set(error, ERROR_BAD_ROW, "expected 1 to %d bytes with no NUL",
                         ROW_ID_LIMIT_BYTES);
    }
    buffer_truncate(&draft->id, 0);
    buffer_append(&draft->id, json_string_value(value), size);
    return true;
}

static bool read_text(const json_t *value, struct buffer *out, struct error *error)
{
    buffer_append(out, json_string_value(value), json_string_length(value));
    return json_is_string(value) || error_set(error, ERROR_BAD_ROW, "expected a string");
}

static bool take_prompt(struct row_draft *draft, json_t *value, struct error *error)
{
    draft->has_prompt = read_text(value, &draft->prompt.text, error);
    return draft->has_prompt;
}

static bool read_token_ids(const json_t *array, struct token_list *out, struct error *error)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *element = json_array_get(array, i);
        json_int_t id = json_integer_value(element);
        if (!json_is_integer(element) || id < 0 || id > INT32_MAX) {
            out->count = 0;
            return error_set(error, ERROR_BAD_TOKEN, "element %zu is not a token id", i);
        }
        token_list_push(out, (token_id)id);
    }
    return true;
}

static bool take_token_ids(struct row_draft *draft, json_t *value, struct error *error)
{
    if (json_array_size(value) == 0) {
        return error_set(error, ERROR_BAD_ROW, "expected an array of one or more token ids");
    }
    draft->has_token_ids = read_token_ids(value, &draft->token_ids, error);
    return draft->has_token_ids;
}

static bool take_continuation(struct row_draft *draft, json_t *value, struct error *error)
{
    draft->has_continuation = true;
    draft->continuation_is_text = json_is_string(value);

    if (json_is_array(value)) {
        return read_token_ids(value, &draft->continuation_ids, error);
    }
    return read_text(value, &draft->continuation_text, error) ||
           error_set(error, ERROR_BAD_ROW, "expected a string, or an array of token ids");
}

static bool take_negative_prompt(struct row_draft *draft, json_t *value, struct error *error)
{
    draft->has_negative_prompt = read_text(value, &draft->negative_prompt, error);
    return draft->has_negative_prompt;
}

static bool take_field_bounds(struct row_draft *draft, json_t *value, struct error *error)
{
    size_t count = json_array_size(value);
    bool ok = count > 0 && count % 2 == 0 && count <= ARRAY_LENGTH(draft->prompt.field_bounds);
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *element = json_array_get(value, i);
        json_int_t bound = json_integer_value(element);
        ok = json_is_integer(element) && bound >= (i > 0 ? draft->prompt.field_bounds[i - 1] : 0) &&
             bound <= PROMPT_ROW_LIMIT_BYTES;
        draft->prompt.field_bounds[i] = (uint32_t)bound;
    }
    draft->prompt.field_bound_count = ok ? count : 0;
    return ok || error_set(error, ERROR_BAD_ROW, "expected pairs of byte offsets, in rising order");
}

/* Removes the members of `object` whose counterparts in `given` are absent or null. Tables that
 * were saved as JSON have null wherever a row has no value. */
static void keep_given(json_t *object, const json_t *given)
{
    const char *name = NULL;
    json_t *unused = NULL;
    void *next = NULL;
    json_object_foreach_safe (object, next, name, unused) {
        const json_t *value = json_object_get(given, name);
        if (!value || json_is_null(value)) {
            json_object_del(object, name);
        }
    }
}

static bool resolve_settings(struct row_draft *draft, json_t *given, struct error *error)
{
    json_t *value = draft->job.spec->is_version_1
                        ? json_incref(given)
                        : vllm_settings_translate(draft->job.spec->plugin, given, error);
    if (!value) {
        return false;
    }

    struct settings settings;
    settings_init_with(&settings, draft->job.spec->plugin);
    bool ok = settings_apply(&settings, value, error);

    /* The table's own spelling and order, so that 1 and 1.0 make the same row. */
    json_t *kept = ok ? settings_resolved_json(&settings) : json_copy(value);
    keep_given(kept, value);
    if (json_object_size(kept) > 0) {
        json_append(&draft->settings_json, kept);
    }

    json_decref(kept);
    json_decref(value);
    settings_free(&settings);
    return ok;
}

bool row_draft_take_settings(struct row_draft *draft, json_t *value, struct error *error)
{
    if (!json_is_object(value)) {
        return error_set(error, ERROR_BAD_ROW, "expected an object, such as {\"top_p\": 0.9}");
    }

    bool ok = true;
    char *overrides = json_to_text(value);
    if (strcmp(overrides, buffer_string(&draft->job.last_overrides)) == 0) {
        buffer_append_string(&draft->settings_json, buffer_string(&draft->job.last_settings_json));
    } else if ((ok = resolve_settings(draft, value, error))) {
        buffer_truncate(&draft->job.last_overrides, 0);
        buffer_append_string(&draft->job.last_overrides, overrides);
        buffer_truncate(&draft->job.last_settings_json, 0);
        buffer_append_string(&draft->job.last_settings_json, buffer_string(&draft->settings_json));
    }
    free(overrides);
    return ok;
}

static bool take_messages(struct row_draft *draft, json_t *value, struct error *error)
{
    if (json_is_array(value)) {
        json_append(&draft->messages_json, value);
    }

    json_t *messages = chat_messages_read(value, !draft->job.spec->is_version_1, error);
    bool ok = messages != NULL;
    json_decref(messages);
    return ok;
}

static const struct row_field row_fields[] = {
    {"id", take_id},
    {"prompt", take_prompt},
    {"prompt_token_ids", take_token_ids},
    {"prompt_data_bounds", take_field_bounds},
    {"settings", row_draft_take_settings},
    {"messages", take_messages},
    {"negative_prompt", take_negative_prompt},
    {"continuation", take_continuation},
};

json_t *row_draft_parse(const struct buffer *json, struct error *error)
{
    json_t *value = json_loadb(json->data, json->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!value && loose_json_check(json_span_of(json), error)) {
        error_set(error, ERROR_BAD_ROW, "a number is too large");
    }
    return value;
}

static json_t *parse_field(const struct row_field *field, const struct buffer *json,
                           struct error *error)
{
    /* A numeric id is the text of its digits, however many there are. */
    if (field->take == take_id && isdigit((unsigned char)json->data[json->data[0] == '-'])) {
        return json_string(json->data);
    }
    return row_draft_parse(json, error);
}

static void take_field(struct row_draft *draft, const struct row_field *field,
                       const struct buffer *json)
{
    struct error error;
    json_t *value = parse_field(field, json, &error);
    if (!value || (!json_is_null(value) && !field->take(draft, value, &error))) {
        error_prefix(&error, "%s", field->name);
        row_draft_fail(draft, &error);
    }
    json_decref(value);
}

/* A near miss of "settings" or "settings.NAME". */
static bool resembles_override(const char *name, const struct buffer *json)
{
    static const char stem[] = "setting";
    if (strncasecmp(name, stem, strlen(stem)) != 0) {
        return false;
    }

    const char *rest = name + strlen(stem);
    rest += *rest == 's' || *rest == 'S';
    if (*rest == '\0') {
        return json->data[0] == '{';
    }
    return *rest == '.' || setting_find(rest + 1) != NULL;
}

static void append_meta(struct row_draft *draft, const char *name, const struct buffer *json)
{
    struct buffer *meta = &draft->meta_json;
    buffer_append_byte(meta, meta->size == 0 ? '{' : ',');
    json_append_string(meta, name, strlen(name));
    buffer_append_byte(meta, ':');
    loose_json_append_strict(meta, json_span_of(json));
}

static void take_meta(struct row_draft *draft, const char *name, const struct buffer *json)
{
    append_meta(draft, name, json);
    if (field_picker_keeps_as_data(draft->job.picker, name)) {
        if (draft->unused_field.size == 0 && row_field_is_optional(name)) {
            buffer_append_string(&draft->unused_field, name);
        }
        return;
    }

    row_chat_note_field(&draft->chat, name, json, !draft->job.spec->is_version_1);
    if (draft->stray_override.size == 0 && resembles_override(name, json)) {
        buffer_append_string(&draft->stray_override, name);
    }
    draft->has_system_among_meta |= strcmp(name, "system") == 0;
    if (row_tool_fields_note(&draft->tool_fields, name, json)) {
        return;
    }

    size_t index = plugin_setting_index(draft->job.spec->plugin, name);
    if (index < plugin_setting_count(draft->job.spec->plugin)) {
        setting_bits_put(&draft->settings_among_meta, index, true);
    }
}

static void free_row(struct row_draft *draft)
{
    buffer_free(&draft->id);
    buffer_free(&draft->prompt.text);
    swept_prompts_free(&draft->swept);
    token_list_free(&draft->token_ids);
    buffer_free(&draft->messages_json);
    row_chat_free(&draft->chat);
    row_tool_fields_free(&draft->tool_fields);
    buffer_free(&draft->negative_prompt);
    buffer_free(&draft->continuation_text);
    token_list_free(&draft->continuation_ids);
    buffer_free(&draft->settings_json);
    buffer_free(&draft->meta_json);
    buffer_free(&draft->request.model);
    buffer_free(&draft->request.repeated_json);
    json_decref(draft->request.prompts);
    buffer_free(&draft->stray_override);
    buffer_free(&draft->unused_field);
}

void row_draft_free(struct row_draft *draft)
{
    free_row(draft);
    buffer_free(&draft->job.last_overrides);
    buffer_free(&draft->job.last_settings_json);
}

void row_draft_begin(struct row_draft *draft, uint64_t line)
{
    free_row(draft);
    *draft = (struct row_draft){.job = draft->job, .line = line};
}

void row_draft_set_prompt(struct row_draft *draft, const char *text, size_t size)
{
    bool job_names_fields = field_picker_name(draft->job.picker, 0) != NULL;
    if (!job_names_fields) {
        buffer_append(&draft->prompt.text, text, size);
        draft->has_prompt = true;
        return;
    }

    struct buffer json = {0};
    json_append_string(&json, text, size);
    row_draft_add_field(draft, "prompt", &json);
    buffer_free(&json);
}

bool row_draft_take_listed_prompt(struct row_draft *draft, json_t *value, struct error *error)
{
    buffer_truncate(&draft->prompt.text, 0);
    draft->token_ids.count = 0;
    draft->has_prompt = draft->has_token_ids = false;
    return json_is_array(value) ? take_token_ids(draft, value, error)
                                : take_prompt(draft, value, error);
}

bool row_draft_set_prompt_list(struct row_draft *draft, json_t *prompts, struct error *error)
{
    struct row_draft trial = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(prompts); i++) {
        ok = row_draft_take_listed_prompt(&trial, json_array_get(prompts, i), error) ||
             error_prefix(error, "number %zu of the list", i + 1);
    }
    free_row(&trial);

    draft->request.prompts = ok ? json_incref(prompts) : NULL;
    return ok;
}

void row_draft_set_id(struct row_draft *draft, const char *name, const struct buffer *json)
{
    take_field(draft, &(struct row_field){name, take_id}, json);
}

void row_draft_set_messages(struct row_draft *draft, const char *name, const struct buffer *json)
{
    take_field(draft, &(struct row_field){name, take_messages}, json);
}

void row_draft_set_settings(struct row_draft *draft, const char *name, json_t *overrides)
{
    struct error error;
    if (json_object_size(overrides) > 0 && !row_draft_take_settings(draft, overrides, &error)) {
        error_prefix(&error, "%s", name);
        row_draft_fail(draft, &error);
    }
}

void row_draft_add_field(struct row_draft *draft, const char *name, const struct buffer *json)
{
    json_object_del(draft->job.missing_fields, name);

    bool is_data = field_picker_offer(draft->job.picker, name, json);
    for (size_t i = 0; !is_data && i < ARRAY_LENGTH(row_fields); i++) {
        if (strcmp(row_fields[i].name, name) == 0) {
            take_field(draft, &row_fields[i], json);
            if (field_picker_holds_reference(draft->job.picker, name)) {
                append_meta(draft, name, json);
            }
            return;
        }
    }
    take_meta(draft, name, json);
}

void row_draft_fail(struct row_draft *draft, const struct error *cause)
{
    if (draft->failure.code != ERROR_NONE) {
        return;
    }
    draft->failure = *cause;
    if (draft->line != ROW_NO_LINE) {
        error_prefix(&draft->failure, "line %" PRIu64, draft->line);
    }

    /* A message may quote part of a character, and protobuf strings must be valid UTF-8. */
    char *message = draft->failure.message;
    message[utf8_valid_prefix(message, strlen(message))] = '\0';
}
