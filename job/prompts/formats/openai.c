#include "job/prompts/formats/openai.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/prompts/openai/request.h"

bool openai_is_request(const json_t *line)
{
    if (json_object_get(line, "prompt") || json_object_get(line, "prompt_token_ids")) {
        return false;
    }
    bool has_url = json_object_get(line, "url") != NULL;
    if (json_object_get(line, "custom_id")) {
        return has_url || json_object_get(line, "body");
    }
    return has_url && json_is_object(json_object_get(line, "body"));
}

static bool check_envelope(const json_t *line, struct error *error)
{
    const json_t *id = json_object_get(line, "custom_id");
    if (!id || json_is_null(id)) {
        return error_set(error, ERROR_BAD_ROW, "the request has no \"custom_id\"");
    }

    const json_t *method = json_object_get(line, "method");
    if (method && !(json_is_string(method) && strcmp(json_string_value(method), "POST") == 0)) {
        return error_set(error, ERROR_BAD_ROW, "the request's \"method\" must be \"POST\"");
    }
    return json_is_object(json_object_get(line, "body")) ||
           error_set(error, ERROR_BAD_ROW, "the request's \"body\" must be an object");
}

void openai_begin(const json_t *line, struct row_draft *draft)
{
    struct error error;
    const char *given = json_string_value(json_object_get(line, "url"));
    const char *url = openai_request_find_url(draft->job.spec, given, &error);

    if (url && check_envelope(line, &error)) {
        draft->request.url = url;
    } else {
        row_draft_fail(draft, &error);
    }
}

void openai_add_field(struct row_draft *draft, const char *name, const struct buffer *json)
{
    if (strcmp(name, "custom_id") == 0) {
        row_draft_set_id(draft, name, json);
    } else if (strcmp(name, "body") == 0) {
        if (draft->request.url) {
            openai_request_read(draft, draft->request.url, json);
        }
    } else if (strcmp(name, "method") != 0 && strcmp(name, "url") != 0) {
        /* The prefix keeps these apart from the fields that the body gives. */
        char *data_name = memory_format("request.%s", name);
        row_draft_add_field(draft, data_name, json);
        free(data_name);
    }
}
