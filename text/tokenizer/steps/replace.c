/* Replace, as a normalizer and as a decoder: every match of a pattern becomes a fixed string. */
#include "text/tokenizer/steps/replace.h"

#include <stdlib.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/steps/step.h"

struct replace {
    struct pattern *pattern;
    struct buffer content;
};

struct replacing {
    struct piece content;
    struct buffer *out;
};

static void take_part(void *context, struct piece part, bool is_match)
{
    const struct replacing *replacing = context;
    struct piece kept = is_match ? replacing->content : part;
    buffer_append(replacing->out, kept.bytes, kept.size);
}

bool replace_matches(const struct pattern *pattern, struct piece content, struct piece text,
                     struct buffer *out, struct error *error)
{
    struct replacing replacing = {content, out};
    return pattern_walk(pattern, text, take_part, &replacing, error);
}

static void *create(const json_t *config, struct error *error)
{
    struct piece content = field_piece(json_object_get(config, "content"));
    if (content.bytes == NULL) {
        error_set(error, ERROR_BAD_INPUT, "\"content\" must be a string");
        return NULL;
    }

    struct replace replace = {.pattern = pattern_read(config, error)};
    if (replace.pattern == NULL) {
        return NULL;
    }
    buffer_append(&replace.content, content.bytes, content.size);
    return memory_copy(&replace, sizeof replace);
}

/* A decoder may see parts of characters, and must not fail. */
static void *create_decoder(const json_t *config, struct error *error)
{
    if (json_object_get(json_object_get(config, "pattern"), "Regex") != NULL) {
        error_set(error, ERROR_BAD_INPUT, "a \"Regex\" is not supported");
        return NULL;
    }
    return create(config, error);
}

static void destroy(void *state)
{
    struct replace *replace = state;
    pattern_free(replace->pattern);
    buffer_free(&replace->content);
    free(replace);
}

static bool apply(const struct step_call *call)
{
    const struct replace *replace = call->state;
    struct piece content = {buffer_string(&replace->content), replace->content.size};

    bool ok = true;
    for (size_t i = 0; ok && i < call->in->count; i++) {
        ok = replace_matches(replace->pattern, content, pieces_get(call->in, i), &call->out->bytes,
                             call->error);
        pieces_close(call->out);
    }
    return ok;
}

const struct step_kind normalizer_replace = {
    .role = STAGE_NORMALIZER,
    .type = "Replace",
    .create = create,
    .destroy = destroy,
    .apply = apply,
};

const struct step_kind decoder_replace = {
    .role = STAGE_DECODER,
    .type = "Replace",
    .create = create_decoder,
    .destroy = destroy,
    .apply = apply,
};
