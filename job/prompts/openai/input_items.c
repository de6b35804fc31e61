/* An assistant's turn is several items: its reasoning, its message and each of its calls. In a chat
 * they are one message. */
#include "job/prompts/openai/input_items.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "job/prompts/openai/parameters.h"
#include "text/chat/messages.h"

/* Each type of part that is text, and the member that holds it. */
static const char *const text_parts[][2] = {
    {"input_text", "text"},     {"output_text", "text"},  {"refusal", "refusal"},
    {"reasoning_text", "text"}, {"summary_text", "text"}, {"text", "text"},
};

static void append_text(struct buffer *out, const json_t *string)
{
    buffer_append(out, json_string_value(string), json_string_length(string));
}

static bool append_part(struct buffer *out, const json_t *part, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(text_parts); i++) {
        if (request_has_type(part, text_parts[i][0])) {
            const json_t *text = json_object_get(part, text_parts[i][1]);
            append_text(out, text);
            return json_is_string(text) ||
                   error_set(error, ERROR_BAD_ROW, "a part of the type \"%s\" needs a \"%s\"",
                             text_parts[i][0], text_parts[i][1]);
        }
    }

    const char *type = json_string_value(json_object_get(part, "type"));
    return type ? error_set(error, ERROR_BAD_ROW, "content of the type \"%s\" is not supported",
                            type)
                : error_set(error, ERROR_BAD_ROW, "each part needs a \"type\"");
}

/* A new string of a member that is text or a list of parts, which are joined by line breaks. */
static json_t *read_text(const json_t *item, const char *member, struct error *error)
{
    json_t *value = json_object_get(item, member);
    if (json_is_string(value)) {
        return json_incref(value);
    }

    bool ok = json_is_array(value) ||
              error_set(error, ERROR_BAD_ROW, "\"%s\" must be text, or a list of parts", member);
    struct buffer text = {0};
    for (size_t i = 0; ok && i < json_array_size(value); i++) {
        buffer_append_string(&text, i > 0 ? "\n" : "");
        ok = append_part(&text, json_array_get(value, i), error);
    }

    json_t *string = ok ? json_stringn(buffer_string(&text), text.size) : NULL;
    buffer_free(&text);
    return string;
}

/* Puts the text after any that the member has, as a new paragraph. Takes over the text. */
static void add_paragraph(json_t *message, const char *member, json_t *text)
{
    struct buffer joined = {0};
    append_text(&joined, json_object_get(message, member));
    buffer_append_string(&joined, joined.size > 0 && json_string_length(text) > 0 ? "\n\n" : "");
    append_text(&joined, text);

    json_object_set_new(message, member, json_stringn(buffer_string(&joined), joined.size));
    buffer_free(&joined);
    json_decref(text);
}

static json_t *add_message(json_t *messages, const char *role)
{
    json_t *message = chat_message_create(role, json_string(""));
    json_array_append_new(messages, message);
    return message;
}

/* The last message if it has this role, or else NULL. */
static json_t *last_with_role(const json_t *messages, const char *role)
{
    json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    return request_is_word(json_object_get(last, "role"), role) ? last : NULL;
}

static json_t *assistant_turn(json_t *messages)
{
    json_t *last = last_with_role(messages, "assistant");
    return last ? last : add_message(messages, "assistant");
}

/* Many templates read only one system message, so those that follow each other become one. */
static json_t *message_for_role(json_t *messages, const json_t *role)
{
    if (request_is_word(role, "assistant")) {
        return assistant_turn(messages);
    }
    if (request_is_word(role, "user")) {
        return add_message(messages, "user");
    }
    if (request_is_word(role, "system") || request_is_word(role, "developer")) {
        json_t *last = last_with_role(messages, "system");
        return last ? last : add_message(messages, "system");
    }
    return NULL;
}

static bool take_message(json_t *messages, const json_t *item, struct error *error)
{
    json_t *message = message_for_role(messages, json_object_get(item, "role"));
    if (!message) {
        return error_set(error, ERROR_BAD_ROW,
                         "expected a \"role\" of user, assistant, system or developer");
    }

    json_t *text = read_text(item, "content", error);
    if (text) {
        add_paragraph(message, "content", text);
    }
    return text != NULL;
}

static bool take_reasoning(json_t *messages, const json_t *item, struct error *error)
{
    bool has_content = json_array_size(json_object_get(item, "content")) > 0;
    if (!has_content && json_array_size(json_object_get(item, "summary")) == 0) {
        return json_string_length(json_object_get(item, "encrypted_content")) == 0 ||
               error_set(error, ERROR_BAD_ROW, "encrypted reasoning cannot be read; leave it out");
    }

    json_t *text = read_text(item, has_content ? "content" : "summary", error);
    if (text) {
        add_paragraph(assistant_turn(messages), "reasoning", text);
    }
    return text != NULL;
}

static bool require_string(const json_t *item, const char *member, struct error *error)
{
    return json_is_string(json_object_get(item, member)) ||
           error_set(error, ERROR_BAD_ROW, "\"%s\" must be a string", member);
}

static bool take_call(json_t *messages, const json_t *item, struct error *error)
{
    if (!require_string(item, "call_id", error) || !require_string(item, "name", error) ||
        !require_string(item, "arguments", error)) {
        return false;
    }

    json_t *turn = assistant_turn(messages);
    json_object_update_missing_new(turn, json_pack("{s[]}", "tool_calls"));
    json_t *function = json_pack("{sOsO}", "name", json_object_get(item, "name"), "arguments",
                                 json_object_get(item, "arguments"));
    json_array_append_new(json_object_get(turn, "tool_calls"),
                          json_pack("{sOssso}", "id", json_object_get(item, "call_id"), "type",
                                    "function", "function", function));
    return true;
}

static bool take_call_output(json_t *messages, const json_t *item, struct error *error)
{
    json_t *text = require_string(item, "call_id", error) ? read_text(item, "output", error) : NULL;
    if (text) {
        json_t *message = add_message(messages, "tool");
        json_object_set_new(message, "content", text);
        json_object_set(message, "tool_call_id", json_object_get(item, "call_id"));
    }
    return text != NULL;
}

static bool take_item(json_t *messages, const json_t *item, struct error *error)
{
    const char *type = json_string_value(json_object_get(item, "type"));
    if (!type || request_has_type(item, "message")) {
        return take_message(messages, item, error);
    }
    if (request_has_type(item, "reasoning")) {
        return take_reasoning(messages, item, error);
    }
    if (request_has_type(item, "function_call")) {
        return take_call(messages, item, error);
    }
    if (request_has_type(item, "function_call_output")) {
        return take_call_output(messages, item, error);
    }
    return error_set(error, ERROR_BAD_ROW, "an item of the type \"%s\" is not supported", type);
}

json_t *input_items_to_messages(json_t *input, json_t *instructions, struct error *error)
{
    if (!json_is_string(input) && json_array_size(input) == 0) {
        error_set(error, ERROR_BAD_ROW, "expected text, or a list of one or more items");
        return NULL;
    }

    json_t *messages = json_array();
    if (json_string_length(instructions) > 0) {
        json_array_append_new(messages, chat_message_create("system", json_incref(instructions)));
    }
    if (json_is_string(input)) {
        json_array_append_new(messages, chat_message_create("user", json_incref(input)));
    }

    for (size_t i = 0; i < json_array_size(input); i++) {
        if (!take_item(messages, json_array_get(input, i), error)) {
            error_prefix(error, "item %zu", i + 1);
            json_decref(messages);
            return NULL;
        }
    }
    return messages;
}
