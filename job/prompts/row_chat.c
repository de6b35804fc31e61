#include "job/prompts/row_chat.h"

#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "text/chat/chat_template.h"

static const char chat_kwargs_field[] = "chat_template_kwargs";

static bool is_among(const char *text, const char *const *spellings)
{
    while (*spellings && strcasecmp(*spellings, text) != 0) {
        spellings++;
    }
    return *spellings != NULL;
}

void row_chat_note_field(struct row_chat *chat, const char *name, const struct buffer *json,
                         bool takes_switches)
{
    if (strcmp(name, chat_kwargs_field) == 0) {
        buffer_append(&chat->kwargs_json, json->data, json->size);
    }

    bool is_switch =
        strcmp(name, "continue_final_message") == 0 || strcmp(name, "add_generation_prompt") == 0;
    if (!is_switch || !takes_switches || strcmp(json->data, "null") == 0) {
        return;
    }
    if (!chat->switches) {
        chat->switches = json_object();
    }

    /* A table's cell is text. Anything else is refused if the row may be a conversation. */
    bool is_on = is_among(json->data, (const char *[]){"true", "\"true\"", "1", "\"1\"", NULL});
    bool is_off = is_among(json->data, (const char *[]){"false", "\"false\"", "0", "\"0\"", NULL});
    json_object_set_new(chat->switches, name, is_on || is_off ? json_boolean(is_on) : json_null());
}

static json_t *parse_chat_kwargs(const struct buffer *json, struct error *error)
{
    json_t *kwargs = json_parse(json->data, json->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, error);
    if (kwargs && chat_template_check_kwargs(kwargs, error)) {
        return kwargs;
    }
    json_decref(kwargs);
    error_prefix(error, "%s", chat_kwargs_field);
    return NULL;
}

static bool add_chat_switches(struct row_chat *chat, json_t *kwargs, struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (chat->switches, name, value) {
        if (json_is_null(value)) {
            return error_set(error, ERROR_BAD_ROW, "%s must be true or false", name);
        }
        json_object_set(kwargs, name, value);
        buffer_truncate(&chat->kwargs_json, 0);
        json_append(&chat->kwargs_json, kwargs);
    }
    return true;
}

bool row_chat_settle(struct row_chat *chat, bool is_chat, struct error *error)
{
    struct buffer *json = &chat->kwargs_json;
    if (!is_chat || strcmp(buffer_string(json), "null") == 0) {
        buffer_truncate(json, 0);
    }
    if (!is_chat || (json->size == 0 && json_object_size(chat->switches) == 0)) {
        return true;
    }

    json_t *kwargs = json->size > 0 ? parse_chat_kwargs(json, error) : json_object();
    bool ok = kwargs && add_chat_switches(chat, kwargs, error);
    if (!ok) {
        error->code = ERROR_BAD_ROW;
        buffer_truncate(json, 0);
    }
    json_decref(kwargs);
    return ok;
}

void row_chat_free(struct row_chat *chat)
{
    buffer_free(&chat->kwargs_json);
    json_decref(chat->switches);
}
