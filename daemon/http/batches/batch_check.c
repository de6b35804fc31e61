#include "daemon/http/batches/batch_check.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json_scan.h"
#include "daemon/http/batches/batch_record.h"
#include "job/row.h"

/* Such a row goes by its number, under which the client would not find its answer. */
static bool has_bad_id(const Sheaf__Row *row)
{
    return row_has_default_id(row) && strstr(row->error->message, "custom_id");
}

/* Each check returns NULL, or the code of the fault that it has described. */

static const char *check_envelope(const struct batch_check *check, const Sheaf__Row *row,
                                  struct error *fault)
{
    if (row->error && (!row->request_url || has_bad_id(row))) {
        error_set(fault, ERROR_BAD_ROW, "%s", row->error->message);
        return "invalid_request";
    }
    if (!row->request_url) {
        error_set(fault, ERROR_BAD_ROW,
                  "the line is no request with a custom_id, a url and a body");
        return "invalid_request";
    }
    if (strcmp(row->request_url, check->endpoint) != 0) {
        error_set(fault, ERROR_BAD_ROW, "the url is %s, but the batch's endpoint is %s",
                  row->request_url, check->endpoint);
        return "mismatched_url";
    }
    return NULL;
}

static const char *check_id(struct batch_check *check, const Sheaf__Row *row, struct error *fault)
{
    uint64_t key = hash_bytes(row->id, strlen(row->id)).low;
    uint64_t earlier = number_map_get(&check->lines, key);
    if (earlier == 0) {
        number_map_set(&check->lines, key, row->line);
        return NULL;
    }
    error_set(fault, ERROR_BAD_ROW, "line %" PRIu64 " has the custom_id \"%.200s\" too", earlier,
              row->id);
    return "duplicate_custom_id";
}

/* Leaves `name` without data if the request has no model. */
static void read_model_name(const Sheaf__Row *row, struct buffer *name)
{
    const char *cursor = row->meta_json;
    for (struct json_member member; cursor && json_next_member(&cursor, &member);) {
        if (!json_span_is(member.name, "\"model\"")) {
            continue;
        }
        buffer_append_string(name, "");
        if (member.value.text[0] == '"') {
            json_span_append_text(name, member.value);
        } else {
            buffer_append(name, member.value.text, member.value.size);
        }
    }
}

static const char *check_model(struct batch_check *check, const Sheaf__Row *row,
                               struct error *fault)
{
    struct buffer name = {0};
    read_model_name(row, &name);
    const struct served_model *model = served_models_find(check->models, name.data, fault);

    /* A body that could not be read seems to name no model. It fails alone, with its own cause. */
    bool fails_alone = row->error && !name.data;
    buffer_free(&name);
    if (!model) {
        return fails_alone ? NULL : "model_not_found";
    }

    if (check->model && model != check->model) {
        error_set(fault, ERROR_BAD_ROW, "the model is %s, but earlier requests use %s", model->name,
                  check->model->name);
        return "mismatched_model";
    }
    check->model = model;
    if (!served_models_check_row(row, fault)) {
        return "model_not_found";
    }
    return served_models_check_unmarked(row, fault) ? NULL : "invalid_request";
}

static const char *count_choices(struct batch_check *check, const Sheaf__Row *row,
                                 struct error *fault)
{
    json_t *settings = row_settings(row);
    uint64_t samples = size_max((size_t)json_integer_value(json_object_get(settings, "n")), 1);
    uint64_t choices = samples * size_max(row->prompt_count, 1);
    json_decref(settings);

    if (choices > BATCH_MOST_REQUEST_CHOICES) {
        error_set(fault, ERROR_BAD_ROW, "the request asks for %" PRIu64 " choices, and may for %d",
                  choices, BATCH_MOST_REQUEST_CHOICES);
        return "request_too_large";
    }
    check->choice_count += choices;
    check->request_count++;
    return NULL;
}

/* The rows of a request's later prompts differ from the first only in their prompt and id. */
static const char *find_fault(struct batch_check *check, const Sheaf__Row *row, struct error *fault)
{
    const char *code = check_envelope(check, row, fault);
    code = code ? code : check_id(check, row, fault);
    if (code || row->prompt_number > 0) {
        return code;
    }

    code = check_model(check, row, fault);
    return code ? code : count_choices(check, row, fault);
}

bool batch_check_row(struct batch_check *check, const Sheaf__Row *row)
{
    struct error fault;
    const char *code = find_fault(check, row, &fault);
    if (code) {
        batch_record_add_error(check->errors, code, row->line, fault.message);
    }

    if (row->index >= BATCH_MOST_PROMPTS || check->choice_count > BATCH_MOST_CHOICES) {
        error_set(&fault, ERROR_BAD_INPUT, "a batch may have %d prompts and %d choices",
                  BATCH_MOST_PROMPTS, BATCH_MOST_CHOICES);
        batch_record_add_error(check->errors, "batch_too_large", row->line, fault.message);
        return false;
    }
    return json_array_size(check->errors) < BATCH_MOST_ERRORS;
}

void batch_check_free(struct batch_check *check)
{
    number_map_free(&check->lines);
}
