#include "job/render/conversation.h"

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

static void add_kwargs(json_t *kwargs, const char *json)
{
    json_t *given = parse(json);
    json_object_update(kwargs, given);
    json_decref(given);
}

bool conversation_is_row(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    return row->messages_json || (row->has_prompt && seal->chat && seal->chat->wraps_prompts);
}

bool conversation_read(const Sheaf__Seal *seal, const Sheaf__Row *row, struct conversation *out,
                       struct error *error)
{
    if (row->messages_json) {
        out->messages = read_messages(row->messages_json, error);
    } else {
        const char *prompt = row->prompt.len > 0 ? (const char *)row->prompt.data : "";
        json_t *content = json_stringn_nocheck(prompt, row->prompt.len);
        out->messages = json_pack("[o]", chat_message_create("user", content));
    }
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
    add_kwargs(out->kwargs, chat ? chat->template_kwargs_json : NULL);
    add_kwargs(out->kwargs, row->chat_template_kwargs_json);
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
