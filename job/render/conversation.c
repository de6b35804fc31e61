#include "job/render/conversation.h"

#include "job/format.h"
#include "job/render/row_text.h"
#include "text/chat/messages.h"

static json_t *parse(const char *json)
{
    return json ? json_loads(json, JSON_ALLOW_NUL, NULL) : NULL;
}

static json_t *read_messages(const char *messages_json, bool normalizes, struct error *error)
{
    json_t *given = parse(messages_json);
    json_t *messages = chat_messages_read(given, normalizes, error);
    json_decref(given);
    return messages;
}

static json_t *find_own_text(const json_t *messages)
{
    return json_object_get(chat_messages_find_last(messages, "user"), "content");
}

/* Whether a prompt is a user's message where chat is on, but was not asked for. */
static bool suits_chat(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    bool is_rendered = row->n_field_bounds == 0 &&
                       row_text_is_rendered(seal, (const char *)row->prompt.data, row->prompt.len);
    return !row->continuation && !row->request_url && !is_rendered;
}

bool conversation_is_row(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    const Sheaf__Chat *chat = seal->chat;
    return row->messages_json || (row->has_prompt && chat && chat->wraps_prompts &&
                                  (!chat->is_automatic || suits_chat(seal, row)));
}

bool conversation_check_decided(const Sheaf__Seal *seal, const Sheaf__Row *row, struct error *error)
{
    const Sheaf__Chat *chat = seal->chat;
    if (!chat || !chat->is_undecided || !row->has_prompt || !suits_chat(seal, row)) {
        return true;
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "%s; give --chat to send each prompt as a user's message, or --chat=false to "
                     "have the model continue it",
                     chat->reason ? chat->reason : "the job does not say whether it is a chat");
}

static json_t *read_row_messages(const Sheaf__Seal *seal, const Sheaf__Row *row,
                                 struct error *error)
{
    if (!row->messages_json) {
        const char *prompt = row->prompt.len > 0 ? (const char *)row->prompt.data : "";
        json_t *content = json_stringn_nocheck(prompt, row->prompt.len);
        return json_pack("[o]", chat_message_create("user", content));
    }

    return read_messages(row->messages_json, !job_is_version_1(seal), error);
}

const char *conversation_added_system(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    if (!seal->chat || !seal->chat->system || !conversation_is_row(seal, row)) {
        return NULL;
    }

    struct error ignored;
    json_t *messages = row->messages_json ? read_row_messages(seal, row, &ignored) : NULL;
    bool has_own = chat_messages_find_last(messages, "system") != NULL;
    json_decref(messages);
    return has_own ? NULL : seal->chat->system;
}

bool conversation_read(const Sheaf__Seal *seal, const Sheaf__Row *row, struct conversation *out,
                       struct error *error)
{
    out->messages = read_row_messages(seal, row, error);
    if (!out->messages) {
        return error_prefix(error, "messages");
    }
    out->own_text = json_incref(find_own_text(out->messages));
    out->kwargs = parse(row->chat_template_kwargs_json);

    const Sheaf__Chat *chat = seal->chat;
    if (chat && chat->system && !chat_messages_find_last(out->messages, "system")) {
        out->system_message = chat_message_create("system", json_string(chat->system));
    }
    out->job_kwargs = parse(chat ? chat->template_kwargs_json : NULL);

    if (job_is_version_1(seal)) {
        json_object_del(out->kwargs, "continue_final_message");
        json_object_del(out->job_kwargs, "continue_final_message");
    }
    return true;
}

void conversation_free(struct conversation *conversation)
{
    json_decref(conversation->messages);
    json_decref(conversation->kwargs);
    json_decref(conversation->own_text);
    json_decref(conversation->system_message);
    json_decref(conversation->job_kwargs);
}

const json_t *conversation_continues(const struct conversation *conversation)
{
    const json_t *value = json_object_get(conversation->kwargs, "continue_final_message");
    value = value ? value : json_object_get(conversation->job_kwargs, "continue_final_message");
    return json_is_true(value) || json_is_string(value) ? value : NULL;
}

json_t *conversation_assemble(const struct conversation *conversation,
                              const struct tokenizer *tokenizer, enum escape_level level,
                              const struct buffer *question)
{
    json_t *messages = row_text_escape_json(tokenizer, level, conversation->messages);
    json_t *last = chat_messages_find_last(messages, "user");
    if (last && question) {
        json_object_set_new(last, "content",
                            json_stringn_nocheck(buffer_string(question), question->size));
    }
    if (conversation->system_message) {
        json_array_insert(messages, 0, conversation->system_message);
    }

    json_t *kwargs = json_object();
    json_object_update(kwargs, conversation->job_kwargs);
    json_object_update_new(kwargs, row_text_escape_json(tokenizer, level, conversation->kwargs));
    return json_pack("{soso}", "messages", messages, "kwargs", kwargs);
}

void conversation_append_question(struct buffer *out, const char *messages_json)
{
    struct error ignored;
    json_t *messages = read_messages(messages_json, true, &ignored);
    const json_t *text = find_own_text(messages);
    if (text) {
        buffer_append(out, json_string_value(text), json_string_length(text));
    }
    json_decref(messages);
}
