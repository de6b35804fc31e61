#include "text/chat/messages.h"

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"

/* Many templates pass over a role that they do not know, so a misspelt one must not reach them. */
static const char *const roles[] = {"system", "developer", "user", "assistant", "tool"};

static const char *const reasoning_names[] = {"reasoning_content", "thinking", "reasoning"};

static bool has_member(const json_t *object, const char *name, const char *text)
{
    const json_t *value = json_object_get(object, name);
    return json_string_length(value) == strlen(text) && strcmp(json_string_value(value), text) == 0;
}

static bool check_role(const json_t *message, struct error *error)
{
    const char *role = json_string_value(json_object_get(message, "role"));
    if (!role) {
        return error_set(error, ERROR_BAD_ROW,
                         "expected an object with a \"role\" and \"content\"");
    }

    struct suggestion suggestion = suggest_start(role);
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++) {
        if (has_member(message, "role", roles[i])) {
            return true;
        }
        suggest_offer(&suggestion, roles[i]);
    }
    return suggest_fail(&suggestion, "role", ERROR_BAD_ROW, error);
}

static bool append_part(struct buffer *out, const json_t *part, struct error *error)
{
    const char *type = json_string_value(json_object_get(part, "type"));
    if (type && !has_member(part, "type", "text")) {
        return error_set(error, ERROR_BAD_ROW, "content of the type \"%s\" is not supported", type);
    }

    const json_t *text = json_object_get(part, "text");
    if (!type || !json_is_string(text)) {
        return error_set(
            error, ERROR_BAD_ROW,
            "each part of \"content\" must be {\"type\": \"text\", \"text\": \"...\"}");
    }
    buffer_append(out, json_string_value(text), json_string_length(text));
    return true;
}

static bool flatten_content(json_t *message, struct error *error)
{
    const json_t *content = json_object_get(message, "content");
    bool only_calls_tools = (!content || json_is_null(content)) &&
                            has_member(message, "role", "assistant") &&
                            json_array_size(json_object_get(message, "tool_calls")) > 0;
    if (json_is_string(content) || only_calls_tools) {
        return true;
    }
    if (!json_is_array(content)) {
        return error_set(error, ERROR_BAD_ROW, "\"content\" must be text, or a list of text parts");
    }

    struct buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(content); i++) {
        buffer_append_string(&text, i > 0 ? "\n" : "");
        ok = append_part(&text, json_array_get(content, i), error);
    }
    json_object_set_new(message, "content", json_stringn(buffer_string(&text), text.size));
    buffer_free(&text);
    return ok;
}

static void drop_empty_members(json_t *message)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (message, next, name, value) {
        bool calls_nothing =
            strcmp(name, "tool_calls") == 0 && json_is_array(value) && json_array_size(value) == 0;
        if (json_is_null(value) || calls_nothing) {
            json_object_del(message, name);
        }
    }
}

static bool parse_arguments(json_t *function, struct error *error)
{
    const json_t *given = json_object_get(function, "arguments");
    if (!json_is_object(function) || (given && !json_is_null(given) && !json_is_string(given))) {
        return true;
    }

    size_t size = json_string_length(given);
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *arguments =
        size > 0 ? json_parse(json_string_value(given), size, flags, error) : json_object();
    if (!arguments) {
        error->code = ERROR_BAD_ROW;
        return error_prefix(error, "the arguments of a tool call");
    }
    json_object_set_new(function, "arguments", arguments);
    return true;
}

bool chat_message_names_reasoning(const char *member)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reasoning_names); i++) {
        if (strcmp(member, reasoning_names[i]) == 0) {
            return true;
        }
    }
    return false;
}

void chat_message_set_reasoning(json_t *message, json_t *reasoning)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reasoning_names); i++) {
        json_object_set(message, reasoning_names[i], reasoning);
    }
    json_decref(reasoning);
}

static void alias_reasoning(json_t *message)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reasoning_names); i++) {
        json_t *reasoning = json_object_get(message, reasoning_names[i]);
        if (reasoning) {
            json_object_update_missing_new(
                message,
                json_pack("{sOsO}", reasoning_names[0], reasoning, reasoning_names[1], reasoning));
        }
    }
}

static json_t *text_part(json_t *text)
{
    return json_pack("{sssO}", "type", "text", "text", text);
}

/* A refusal is what the assistant said, so it becomes part of the content. */
static void merge_refusals(json_t *message)
{
    json_t *content = json_object_get(message, "content");
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_array_get(content, i);
        json_t *refusal = json_object_get(part, "refusal");
        if (has_member(part, "type", "refusal") && json_is_string(refusal)) {
            json_array_set_new(content, i, text_part(refusal));
        }
    }

    json_t *refusal = json_object_get(message, "refusal");
    if (json_string_length(refusal) == 0) {
        return;
    }
    if (json_is_array(content)) {
        json_array_append_new(content, text_part(refusal));
    } else if (json_string_length(content) > 0) {
        json_object_set_new(message, "content",
                            json_pack("[oo]", text_part(content), text_part(refusal)));
    } else if (json_is_string(content)) {
        json_object_set(message, "content", refusal);
    }
    json_object_del(message, "refusal");
}

static bool normalize(json_t *message, struct error *error)
{
    drop_empty_members(message);
    alias_reasoning(message);
    if (has_member(message, "role", "assistant")) {
        json_object_update_missing_new(message, json_pack("{ss}", "content", ""));
        merge_refusals(message);
    }

    const json_t *calls = json_object_get(message, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        if (!parse_arguments(json_object_get(json_array_get(calls, i), "function"), error)) {
            return false;
        }
    }
    return true;
}

json_t *chat_messages_read(const json_t *given, bool normalizes, struct error *error)
{
    if (json_array_size(given) == 0) {
        error_set(error, ERROR_BAD_ROW,
                  "expected a list of one or more, such as [{\"role\": \"user\", \"content\": "
                  "\"Hello\"}]");
        return NULL;
    }

    json_t *messages = json_deep_copy(given);
    for (size_t i = 0; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        if (!check_role(message, error) || (normalizes && !normalize(message, error)) ||
            !flatten_content(message, error)) {
            error_prefix(error, "message %zu", i + 1);
            json_decref(messages);
            return NULL;
        }
        if (has_member(message, "role", "developer")) {
            json_object_set_new(message, "role", json_string("system"));
        }
    }
    return messages;
}

json_t *chat_message_create(const char *role, json_t *content)
{
    return json_pack("{ssso}", "role", role, "content", content);
}

json_t *chat_messages_find_last(const json_t *messages, const char *role)
{
    for (size_t i = json_array_size(messages); i-- > 0;) {
        if (has_member(json_array_get(messages, i), "role", role)) {
            return json_array_get(messages, i);
        }
    }
    return NULL;
}
