#include "job/row_check.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/utf8.h"
#include "job/prompts/formats/jsonl.h"
#include "job/row.h"
#include "job/variant.h"

static bool is_text(const char *text)
{
    return text && utf8_is_valid(text, strlen(text));
}

static bool holds_text(ProtobufCBinaryData bytes)
{
    return utf8_is_valid((const char *)bytes.data, bytes.len);
}

static bool are_token_ids(const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ids[i] < 0) {
            return false;
        }
    }
    return true;
}

static bool is_continuation(const Sheaf__Continuation *continuation)
{
    return holds_text(continuation->text) &&
           are_token_ids(continuation->token_ids, continuation->n_token_ids) &&
           !(continuation->has_text && continuation->n_token_ids > 0);
}

/* The frame lies within the prompt, and splits no character. */
static bool has_proper_frame(const Sheaf__Row *row)
{
    ProtobufCBinaryData prompt = row->prompt;
    return (uint64_t)row->frame_before_bytes + row->frame_after_bytes <= prompt.len &&
           holds_text((ProtobufCBinaryData){row->frame_before_bytes, prompt.data}) &&
           holds_text((ProtobufCBinaryData){prompt.len - row->frame_after_bytes, prompt.data});
}

static bool has_proper_fields(const Sheaf__Row *row)
{
    for (size_t i = 0; i < row->n_field_bounds; i++) {
        if (row->field_bounds[i] > row->prompt.len ||
            (i > 0 && row->field_bounds[i] < row->field_bounds[i - 1])) {
            return false;
        }
    }
    return row->n_field_bounds % 2 == 0;
}

static bool has_proper_prompts(const Sheaf__Row *row)
{
    bool ok = row->n_prompts <= JOB_MAX_TEMPLATES;
    for (size_t i = 0; ok && i < row->n_prompts; i++) {
        const Sheaf__RowPrompt *prompt = row->prompts[i];
        Sheaf__Point point = {.template_text = "", .template_hash = prompt->template_hash};
        Sheaf__Row seen = variant_row(row, &point);
        ok = prompt->base.n_unknown_fields == 0 && (!prompt->fault || is_text(prompt->fault)) &&
             holds_text(seen.prompt) && has_proper_frame(&seen) && has_proper_fields(&seen);
    }
    return ok;
}

static bool has_readable_settings(const Sheaf__Row *row)
{
    json_t *settings = row_settings(row);
    bool is_object = json_is_object(settings);
    json_decref(settings);
    return is_object;
}

static bool is_one_line_of(const char *json, json_type type)
{
    json_t *value = strpbrk(json, "\r\n") ? NULL : json_loads(json, JSON_ALLOW_NUL, NULL);
    bool is_right = value && json_typeof(value) == type;
    json_decref(value);
    return is_right;
}

/* What the messages say is checked when they are rendered. */
static bool has_readable_chat(const Sheaf__Row *row)
{
    const char *kwargs = row->chat_template_kwargs_json;
    return (!row->messages_json || is_one_line_of(row->messages_json, JSON_ARRAY)) &&
           (!kwargs || is_one_line_of(kwargs, JSON_OBJECT));
}

static bool is_proper_request(const Sheaf__Row *row)
{
    return (!row->repeated_json || is_one_line_of(row->repeated_json, JSON_OBJECT)) &&
           (row->prompt_number == 0 ||
            (row->prompt_number < row->prompt_count && row->prompt_number <= row->index));
}

static int input_count(const Sheaf__Row *row)
{
    return (row->has_prompt || row->n_prompts > 0) + (row->n_prompt_token_ids > 0) +
           (row->messages_json != NULL);
}

/* What is wrong with the row, or NULL. */
static const char *find_flaw(const Sheaf__Row *row, uint64_t index)
{
    if (!row->has_index || row->index != index || row->line > INT64_MAX) {
        return "is out of order";
    }
    if (row->base.n_unknown_fields > 0) {
        return "has a field that this version of Sheaf does not know";
    }
    if (!is_text(row->id) || row->id[0] == '\0' || strlen(row->id) > ROW_ID_LIMIT_BYTES) {
        return "has no proper id";
    }
    if (row->file && !(is_text(row->file) && strlen(row->file) <= PATH_MAX)) {
        return "has a malformed name of its file";
    }
    if (row->error && !(is_text(row->error->code) && is_text(row->error->message))) {
        return "has a malformed error";
    }
    if (!row->error && input_count(row) != 1) {
        return "needs either a prompt or token ids, or else messages";
    }
    if (!has_readable_chat(row)) {
        return "has malformed messages or chat_template_kwargs";
    }
    if (!holds_text(row->prompt) || !holds_text(row->negative_prompt) ||
        !are_token_ids(row->prompt_token_ids, row->n_prompt_token_ids) ||
        (row->continuation && !is_continuation(row->continuation))) {
        return "has malformed text or token ids";
    }
    if (!has_proper_frame(row) || !has_proper_fields(row) || !has_proper_prompts(row)) {
        return "has a malformed frame";
    }
    if (!is_proper_request(row)) {
        return "is a malformed request";
    }
    if (row->settings_json && !has_readable_settings(row)) {
        return "has malformed settings";
    }
    if (row->meta_json && !jsonl_is_object(row->meta_json)) {
        return "has malformed data";
    }
    return NULL;
}

bool row_check(const Sheaf__Row *row, uint64_t index, struct error *error)
{
    const char *flaw = find_flaw(row, index);
    return !flaw || error_set(error, ERROR_BAD_INPUT, "row %" PRIu64 " %s", index, flaw);
}
