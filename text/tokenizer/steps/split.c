/* The Split pre-tokenizer, and Digits and Punctuation, which are a Split at a class of characters.
 */
#include "text/tokenizer/steps/split.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/steps/step.h"

static const char *const behavior_names[] = {
    [SPLIT_REMOVED] = "Removed",
    [SPLIT_ISOLATED] = "Isolated",
    [SPLIT_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
    [SPLIT_MERGED_WITH_NEXT] = "MergedWithNext",
    [SPLIT_CONTIGUOUS] = "Contiguous",
};

struct cutting {
    const struct split *split;
    struct pieces *out;
    bool word_is_open;
    bool after_match;
};

static bool joins_previous(enum split_behavior behavior, bool after_match, bool is_match)
{
    switch (behavior) {
    case SPLIT_MERGED_WITH_PREVIOUS:
        return is_match && !after_match;
    case SPLIT_MERGED_WITH_NEXT:
        return after_match && !is_match;
    case SPLIT_CONTIGUOUS:
        return is_match == after_match;
    default:
        return false;
    }
}

static void take_part(void *context, struct piece part, bool is_match)
{
    struct cutting *cutting = context;
    enum split_behavior behavior = cutting->split->behavior;
    is_match = is_match != cutting->split->invert;
    if (is_match && behavior == SPLIT_REMOVED) {
        return;
    }

    if (cutting->word_is_open && !joins_previous(behavior, cutting->after_match, is_match)) {
        pieces_close(cutting->out);
    }
    buffer_append(&cutting->out->bytes, part.bytes, part.size);
    cutting->word_is_open = true;
    cutting->after_match = is_match;
}

bool split_text(const struct split *split, struct piece text, struct pieces *out,
                struct error *error)
{
    struct cutting cutting = {.split = split, .out = out};
    bool ok = pattern_walk(split->pattern, text, take_part, &cutting, error);
    if (cutting.word_is_open) {
        pieces_close(out);
    }
    return ok;
}

static bool read_behavior(const json_t *config, enum split_behavior *out, struct error *error)
{
    struct piece name = {.bytes = ""};
    if (!field_text(config, "behavior", &name, error)) {
        return false;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(behavior_names); i++) {
        if (strcmp(name.bytes, behavior_names[i]) == 0) {
            *out = (enum split_behavior)i;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT, "the behavior \"%s\" is not supported", name.bytes);
}

static void *create_split(const json_t *config, struct error *error)
{
    struct split split = {0};
    if (!read_behavior(config, &split.behavior, error) ||
        !field_flag(config, "invert", &split.invert, error)) {
        return NULL;
    }

    split.pattern = pattern_read(config, error);
    return split.pattern != NULL ? memory_copy(&split, sizeof split) : NULL;
}

static void *create_digits(const json_t *config, struct error *error)
{
    bool individual = false;
    if (!field_flag(config, "individual_digits", &individual, error)) {
        return NULL;
    }

    struct split split = {
        .pattern = pattern_of_class(&unicode_digits, error),
        .behavior = individual ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS,
    };
    return split.pattern != NULL ? memory_copy(&split, sizeof split) : NULL;
}

static void *create_punctuation(const json_t *config, struct error *error)
{
    struct split split = {.behavior = SPLIT_ISOLATED};
    if (json_object_get(config, "behavior") != NULL &&
        !read_behavior(config, &split.behavior, error)) {
        return NULL;
    }

    split.pattern = pattern_of_class(&unicode_split_punctuation, error);
    return split.pattern != NULL ? memory_copy(&split, sizeof split) : NULL;
}

static void destroy(void *state)
{
    struct split *split = state;
    pattern_free(split->pattern);
    free(split);
}

static bool pre_tokenize(const struct step_call *call)
{
    bool ok = true;
    for (size_t i = 0; ok && i < call->in->count; i++) {
        ok = split_text(call->state, pieces_get(call->in, i), call->out, call->error);
    }
    return ok;
}

const struct step_kind pre_tokenizer_split = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "Split",
    .create = create_split,
    .destroy = destroy,
    .apply = pre_tokenize,
};

const struct step_kind pre_tokenizer_digits = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "Digits",
    .create = create_digits,
    .destroy = destroy,
    .apply = pre_tokenize,
};

const struct step_kind pre_tokenizer_punctuation = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "Punctuation",
    .create = create_punctuation,
    .destroy = destroy,
    .apply = pre_tokenize,
};
