#include "job/prompts/row_finish.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "job/points/sweep_value.h"
#include "job/row.h"

static void take_picked(struct row_draft *draft, enum pick_role role, const char *name,
                        void (*set)(struct row_draft *, const char *, const struct buffer *))
{
    struct error error;
    const struct buffer *json = field_picker_value(draft->job.picker, role, &error);
    if (json) {
        set(draft, name, json);
    } else {
        row_draft_fail(draft, &error);
    }
}

static void take_picked_fields(struct row_draft *draft)
{
    const struct job_spec *spec = draft->job.spec;
    struct field_picker *picker = draft->job.picker;
    if (spec->id_field) {
        take_picked(draft, PICK_ID, spec->id_field, row_draft_set_id);
    }

    if (spec->messages_field) {
        take_picked(draft, PICK_MESSAGES, spec->messages_field, row_draft_set_messages);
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
        ok = row_draft_take_settings(draft, settings, &error);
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

const Sheaf__Row *row_finish(struct row_draft *draft, uint64_t index)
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

const Sheaf__Row *row_finish_next_prompt(struct row_draft *draft)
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
    bool was_checked = row_draft_take_listed_prompt(draft, prompt, &error);
    assert(was_checked);
    finish_prompt(draft);
    return row;
}
