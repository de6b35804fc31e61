#include "job/prompts/row_draft.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/settings/settings.h"
#include "job/points/sweep_value.h"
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

static bool take_settings(struct row_draft *draft, json_t *value, struct error *error)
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
    {"settings", take_settings},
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

/* Replaces the draft's prompt with one of a list. */
static bool take_listed_prompt(struct row_draft *draft, json_t *value, struct error *error)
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
        ok = take_listed_prompt(&trial, json_array_get(prompts, i), error) ||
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

void row_draft_set_settings(struct row_draft *draft, const char *name, json_t *overrides)
{
    struct error error;
    if (json_object_size(overrides) > 0 && !take_settings(draft, overrides, &error)) {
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

static void take_picked(struct row_draft *draft, const struct row_field *field, enum pick_role role)
{
    struct error error;
    const struct buffer *json = field_picker_value(draft->job.picker, role, &error);
    if (json) {
        take_field(draft, field, json);
    } else {
        row_draft_fail(draft, &error);
    }
}

static void take_picked_fields(struct row_draft *draft)
{
    const struct job_spec *spec = draft->job.spec;
    struct field_picker *picker = draft->job.picker;
    if (spec->id_field) {
        take_picked(draft, &(struct row_field){spec->id_field, take_id}, PICK_ID);
    }

    if (spec->messages_field) {
        take_picked(draft, &(struct row_field){spec->messages_field, take_messages}, PICK_MESSAGES);
    } else if (field_picker_makes_prompt(picker)) {
        struct error error;
        draft->has_prompt = field_picker_swept_count(picker) > 0
                                ? swept_prompts_make(picker, &draft->swept, &error)
                                : field_picker_prompt(picker, 0, &draft->prompt, &error);
        if (!draft->has_prompt) {
            row_draft_fail(draft, &error);
        }
    }
    field_picker_end_row(picker);
}

static void check_field_bounds(struct row_draft *draft)
{
    size_t count = draft->prompt.field_bound_count;
    if (count > 0 && draft->prompt.field_bounds[count - 1] > draft->prompt.text.size) {
        struct error error;
        error_set(&error, ERROR_BAD_ROW, "prompt_data_bounds: they pass the end of the prompt");
        row_draft_fail(draft, &error);
        draft->prompt.field_bound_count = 0;
    }
}

static void check_input(struct row_draft *draft)
{
    bool has_messages = draft->messages_json.size > 0;
    int count = draft->has_prompt + draft->has_token_ids + has_messages;
    draft->lacks_only_input = count == 0 && draft->failure.code == ERROR_NONE;
    if (count == 1) {
        return;
    }

    struct error error;
    if (count == 0) {
        error_set(&error, ERROR_BAD_ROW,
                  "the row has no \"prompt\" or \"prompt_token_ids\" field, and no \"messages\"");
    } else {
        error_set(&error, ERROR_BAD_ROW, "the row has both \"%s\" and \"%s\"; give one",
                  draft->has_prompt ? "prompt" : "prompt_token_ids",
                  has_messages ? "messages" : "prompt_token_ids");
    }
    row_draft_fail(draft, &error);
}

static void settle_chat(struct row_draft *draft)
{
    const struct job_spec *spec = draft->job.spec;
    bool may_chat =
        spec->is_version_1
            ? spec->asks_for_chat
            : !spec->forbids_chat || sweep_names(json_object_get(spec->keys, "sweep"), "chat");
    bool is_chat = draft->messages_json.size > 0 || (draft->has_prompt && may_chat);

    struct error error;
    if (!row_chat_settle(&draft->chat, is_chat, &error)) {
        row_draft_fail(draft, &error);
    }
}

/* The rows of a list add a number to the request's id. */
static void check_list_id(struct row_draft *draft)
{
    size_t count = json_array_size(draft->request.prompts);
    if (count == 0) {
        return;
    }

    size_t limit = ROW_ID_LIMIT_BYTES - strlen(row_id_suffix_of((uint32_t)count - 1).text);
    if (draft->id.size > limit) {
        struct error error;
        error_set(&error, ERROR_BAD_ROW, "with this list of prompts, the id may have %zu bytes",
                  limit);
        row_draft_fail(draft, &error);
    }
}

static void settle_tools(struct row_draft *draft)
{
    bool is_chat = draft->messages_json.size > 0 || (draft->has_prompt && draft->job.expects_chat);
    if (!is_chat || draft->job.spec->is_version_1) {
        return;
    }

    struct error error;
    json_t *settings = NULL;
    bool ok = row_tool_fields_merge(&draft->tool_fields, &draft->settings_json, &settings, &error);
    if (ok && settings) {
        buffer_truncate(&draft->settings_json, 0);
        ok = take_settings(draft, settings, &error);
    }
    if (!ok) {
        row_draft_fail(draft, &error);
    }
    json_decref(settings);
}

static char *text_or_null(const struct buffer *text)
{
    return text->size > 0 ? text->data : NULL;
}

static Sheaf__Continuation *finish_continuation(struct row_draft *draft)
{
    Sheaf__Continuation *continuation = &draft->row_continuation;
    sheaf__continuation__init(continuation);
    continuation->has_text = draft->continuation_is_text;
    continuation->text.data = (uint8_t *)buffer_string(&draft->continuation_text);
    continuation->text.len = draft->continuation_text.size;
    continuation->token_ids = draft->continuation_ids.ids;
    continuation->n_token_ids = draft->continuation_ids.count;
    return continuation;
}

static void finish_prompt(struct row_draft *draft)
{
    Sheaf__Row *row = &draft->row;
    row->has_prompt = draft->has_prompt;
    row->prompt.data = (uint8_t *)buffer_string(&draft->prompt.text);
    row->prompt.len = draft->prompt.text.size;
    row->prompt_token_ids = draft->token_ids.ids;
    row->n_prompt_token_ids = draft->token_ids.count;
}

/* A bad request is one row, however many prompts it has. */
static void finish_request(struct row_draft *draft)
{
    const struct row_request *request = &draft->request;
    Sheaf__Row *row = &draft->row;
    row->request_url = (char *)request->url;
    row->has_echo = row->echo = request->echoes;
    row->has_lists_prompt_logprobs = row->lists_prompt_logprobs = request->lists_prompt_logprobs;
    row->repeated_json = text_or_null(&request->repeated_json);

    if (request->prompts && draft->failure.code == ERROR_NONE) {
        row->has_prompt_count = row->has_prompt_number = true;
        row->prompt_count = (uint32_t)json_array_size(request->prompts);
    }
}

const Sheaf__Row *row_draft_finish(struct row_draft *draft, uint64_t index)
{
    take_picked_fields(draft);
    check_input(draft);
    check_field_bounds(draft);
    settle_chat(draft);
    check_list_id(draft);
    settle_tools(draft);
    if (draft->id.size == 0) {
        buffer_append_format(&draft->id, "%" PRIu64, index);
    }
    if (draft->meta_json.size > 0) {
        buffer_append_byte(&draft->meta_json, '}');
    }

    Sheaf__Row *row = &draft->row;
    sheaf__row__init(row);
    row->has_index = true;
    row->index = index;
    row->has_line = true;
    row->line = draft->line;
    row->id = draft->id.data;
    finish_prompt(draft);
    finish_request(draft);
    row->has_frame_before_bytes = draft->prompt.frame_before_bytes > 0;
    row->frame_before_bytes = (uint32_t)draft->prompt.frame_before_bytes;
    row->has_frame_after_bytes = draft->prompt.frame_after_bytes > 0;
    row->frame_after_bytes = (uint32_t)draft->prompt.frame_after_bytes;
    row->field_bounds = draft->prompt.field_bounds;
    row->n_field_bounds = draft->prompt.field_bound_count;
    row->prompts = draft->swept.prompts;
    row->n_prompts = draft->swept.count;
    row->messages_json = text_or_null(&draft->messages_json);
    row->chat_template_kwargs_json = text_or_null(&draft->chat.kwargs_json);
    row->has_negative_prompt = draft->has_negative_prompt;
    row->negative_prompt.data = (uint8_t *)buffer_string(&draft->negative_prompt);
    row->negative_prompt.len = draft->negative_prompt.size;
    row->continuation = draft->has_continuation ? finish_continuation(draft) : NULL;
    row->settings_json = text_or_null(&draft->settings_json);
    row->meta_json = text_or_null(&draft->meta_json);

    if (draft->failure.code != ERROR_NONE) {
        sheaf__error__init(&draft->row_error);
        draft->row_error.code = (char *)error_code_name(draft->failure.code);
        draft->row_error.message = draft->failure.message;
        row->error = &draft->row_error;
    }
    return row;
}

const Sheaf__Row *row_draft_next_prompt(struct row_draft *draft)
{
    Sheaf__Row *row = &draft->row;
    if (row->prompt_number + 1 >= row->prompt_count) {
        return NULL;
    }

    buffer_truncate(&draft->id, row_request_id_size(row));
    row->index++;
    row->prompt_number++;
    buffer_append_string(&draft->id, row_id_suffix_of(row->prompt_number).text);
    row->id = draft->id.data;

    struct error error;
    json_t *prompt = json_array_get(draft->request.prompts, row->prompt_number);
    bool was_checked = take_listed_prompt(draft, prompt, &error);
    assert(was_checked);
    finish_prompt(draft);
    return row;
}
