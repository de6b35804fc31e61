#include "text/tokenizer/post_processor.h"

#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"

struct post_processor_kind {
    const char *type;

    /* NULL for one that adds no tokens. */
    bool (*apply)(const json_t *config, size_t id_count, struct token_frame *frame,
                  struct error *error);
};

static bool apply_sequence(const json_t *config, size_t id_count, struct token_frame *frame,
                           struct error *error)
{
    const json_t *members = field_list(config, "processors", error);
    bool ok = members != NULL;
    for (size_t i = 0; ok && i < json_array_size(members); i++) {
        ok = post_processor_apply(json_array_get(members, i), id_count, frame, error);
    }
    return ok;
}

static bool append_special(const json_t *config, const json_t *part, size_t id_count,
                           struct token_list *out, struct error *error)
{
    const json_t *special = json_object_get(part, "SpecialToken");
    const char *name = json_string_value(json_object_get(special, "id"));
    if (name == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "expected a \"Sequence\" or a \"SpecialToken\"");
    }

    const json_t *entry = json_object_get(json_object_get(config, "special_tokens"), name);
    const json_t *ids = json_object_get(entry, "ids");
    if (!json_is_array(ids)) {
        return error_set(error, ERROR_BAD_INPUT, "\"special_tokens\" has no ids for \"%s\"", name);
    }

    for (size_t i = 0; i < json_array_size(ids); i++) {
        const json_t *value = json_array_get(ids, i);
        json_int_t id = json_integer_value(value);
        if (!json_is_integer(value) || id < 0 || (size_t)id >= id_count) {
            return error_set(error, ERROR_BAD_INPUT, "\"%s\" has an id outside the vocabulary",
                             name);
        }
        token_list_push(out, (token_id)id);
    }
    return true;
}

static bool apply_template(const json_t *config, size_t id_count, struct token_frame *frame,
                           struct error *error)
{
    const json_t *parts = field_list(config, "single", error);
    struct token_list before = {0};
    size_t texts = 0;

    bool ok = parts != NULL;
    for (size_t i = 0; ok && i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        if (json_object_get(part, "Sequence") != NULL) {
            texts++;
        } else {
            ok =
                append_special(config, part, id_count, texts == 0 ? &before : &frame->after, error);
        }
    }
    if (ok && texts != 1) {
        ok = error_set(error, ERROR_BAD_INPUT, "\"single\" must hold the text exactly once");
    }

    token_list_append(&before, frame->before.ids, frame->before.count);
    token_list_free(&frame->before);
    frame->before = before;
    return ok;
}

static const struct post_processor_kind registry[] = {
    {"ByteLevel", NULL}, /* only adjusts the offsets of tokens in the text */
    {"Sequence", apply_sequence},
    {"TemplateProcessing", apply_template},
};

bool post_processor_apply(const json_t *config, size_t id_count, struct token_frame *frame,
                          struct error *error)
{
    const char *type = field_type(config, error);
    if (type == NULL) {
        return false;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (strcmp(registry[i].type, type) == 0) {
            return registry[i].apply == NULL || registry[i].apply(config, id_count, frame, error);
        }
    }
    return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not supported", type);
}
