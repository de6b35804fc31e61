#include "job/render/conversation.h"

#include "job/defaults.h"
#include "job/render/row_text.h"
#include "model/chat/messages.h"

static json_t *parse(const char *json)
{
    return json ? json_loads(json, JSON_ALLOW_NUL, NULL) : NULL;
}

static json_t *read_messages(const char *messages_json, struct error *error)
{
    json_t *given = parse(messages_json);
    json_t *messages = chat_messages_read(given, error);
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

    json_t *messages = read_messages(row->messages_json, error);
    if (messages && !job_is_version_1(seal) && !chat_messages_normalize(messages, error)) {
        json_decref(messages);
        return NULL;
    }
    return messages;
}

/* Takes over the value. */
static json_t *escape_if(const struct tokenizer *tokenizer, json_t *value)
{
    if (!tokenizer) {
        return value;
    }
    json_t *escaped = row_text_escape_json(tokenizer, value);
    json_decref(value);
    return escaped;
}

bool conversation_read(const Sheaf__Seal *seal, const Sheaf__Row *row,
                       const struct tokenizer *tokenizer, struct conversation *out,
                       struct error *error)
{
    out->messages = escape_if(tokenizer, read_row_messages(seal, row, error));
    if (!out->messages) {
        return error_prefix(error, "messages");
    }

    const Sheaf__Chat *chat = seal->chat;
    if (chat && chat->system && !chat_messages_find_last(out->messages, "system")) {
        json_t *system = chat_message_create("system", json_string(chat->system));
        json_array_insert_new(out->messages, 0, system);
    }
    out->own_text = json_incref(find_own_text(out->messages));

    out->kwargs = json_object();
    json_object_update_new(out->kwargs, parse(chat ? chat->template_kwargs_json : NULL));
    json_object_update_new(out->kwargs,
                           escape_if(tokenizer, parse(row->chat_template_kwargs_json)));
    if (job_is_version_1(seal)) {
        json_object_del(out->kwargs, "continue_final_message");
    }
    return true;
}

void conversation_free(struct conversation *conversation)
{
    json_decref(conversation->messages);
    json_decref(conversation->kwargs);
    json_decref(conversation->own_text);
}

bool conversation_render(const struct conversation *conversation,
                         const struct chat_template *template, const char *text, size_t size,
                         struct buffer *out, struct error *error)
{
    json_t *messages = json_deep_copy(conversation->messages);
    json_t *question = chat_messages_find_last(messages, "user");
    if (question) {
        json_object_set_new(question, "content", json_stringn_nocheck(text, size));
    }

    bool ok = chat_template_render(template, messages, conversation->kwargs, out, error);
    json_decref(messages);
    return ok;
}

void conversation_append_question(struct buffer *out, const char *messages_json)
{
    struct error ignored;
    json_t *messages = read_messages(messages_json, &ignored);
    const json_t *text = find_own_text(messages);
    if (text) {
        buffer_append(out, json_string_value(text), json_string_length(text));
    }
    json_decref(messages);
}
