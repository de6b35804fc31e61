/* SentencePiece's spaces (Kudo and Richardson, 2018): each becomes a visible mark, usually U+2581,
 * and one more may stand before the text, so that its first word looks like any other. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/steps/replace.h"
#include "text/tokenizer/steps/split.h"
#include "text/tokenizer/steps/step.h"

enum prepend_scheme {
    PREPEND_ALWAYS,
    PREPEND_FIRST,
    PREPEND_NEVER,
};

static const char *const scheme_names[] = {
    [PREPEND_ALWAYS] = "always",
    [PREPEND_FIRST] = "first",
    [PREPEND_NEVER] = "never",
};

struct metaspace {
    struct buffer mark;
    struct pattern *spaces;
    struct pattern *marks;
    enum prepend_scheme scheme;
    bool splits;
};

static bool read_scheme(const json_t *config, enum prepend_scheme *out, struct error *error)
{
    /* Older files have this flag and no scheme. */
    bool add_prefix_space = true;
    if (!field_flag(config, "add_prefix_space", &add_prefix_space, error)) {
        return false;
    }

    struct piece name = {.bytes = scheme_names[add_prefix_space ? PREPEND_ALWAYS : PREPEND_NEVER]};
    if (!field_text(config, "prepend_scheme", &name, error)) {
        return false;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(scheme_names); i++) {
        if (strcmp(name.bytes, scheme_names[i]) == 0) {
            *out = (enum prepend_scheme)i;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT, "the prepend_scheme \"%s\" is not supported",
                     name.bytes);
}

static void *create(const json_t *config, struct error *error)
{
    struct metaspace metaspace = {.splits = true};
    struct piece mark;
    if (!field_character(config, "replacement", &mark, error) ||
        !field_flag(config, "split", &metaspace.splits, error) ||
        !read_scheme(config, &metaspace.scheme, error)) {
        return NULL;
    }

    buffer_append(&metaspace.mark, mark.bytes, mark.size);
    metaspace.spaces = pattern_of_string((struct piece){" ", 1});
    metaspace.marks = pattern_of_string(mark);
    return memory_copy(&metaspace, sizeof metaspace);
}

static void destroy(void *state)
{
    struct metaspace *metaspace = state;
    buffer_free(&metaspace->mark);
    pattern_free(metaspace->spaces);
    pattern_free(metaspace->marks);
    free(metaspace);
}

static bool prepends(enum prepend_scheme scheme, enum text_place place, size_t index)
{
    if (scheme == PREPEND_FIRST) {
        return place == TEXT_START && index == 0;
    }
    return scheme == PREPEND_ALWAYS && place != TEXT_GENERATED;
}

static bool pre_tokenize(const struct step_call *call)
{
    const struct metaspace *metaspace = call->state;
    const struct piece mark = {metaspace->mark.data, metaspace->mark.size};
    const struct split split = {metaspace->marks, .behavior = SPLIT_MERGED_WITH_NEXT};
    struct buffer marked = {0};

    bool ok = true;
    for (size_t i = 0; ok && i < call->in->count; i++) {
        struct piece text = pieces_get(call->in, i);
        bool has_space = text.bytes[0] == ' ' || piece_starts_with(text, mark);

        buffer_truncate(&marked, 0);
        if (!has_space && prepends(metaspace->scheme, call->place, i)) {
            buffer_append(&marked, mark.bytes, mark.size);
        }
        ok = replace_matches(metaspace->spaces, mark, text, &marked, call->error);

        text = (struct piece){marked.data, marked.size};
        if (metaspace->splits) {
            ok = ok && split_text(&split, text, call->out, call->error);
        } else {
            pieces_push(call->out, text);
        }
    }

    buffer_free(&marked);
    return ok;
}

static bool decode(const struct step_call *call)
{
    const struct metaspace *metaspace = call->state;
    bool ok = true;
    for (size_t i = 0; ok && i < call->in->count; i++) {
        /* As in `tokenizers`, the first token loses all its marks, not only a leading one. */
        bool drops = i == 0 && metaspace->scheme != PREPEND_NEVER;
        struct piece space = {" ", drops ? 0 : 1};
        ok = replace_matches(metaspace->marks, space, pieces_get(call->in, i), &call->out->bytes,
                             call->error);
        pieces_close(call->out);
    }
    return ok;
}

const struct step_kind pre_tokenizer_metaspace = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "Metaspace",
    .create = create,
    .destroy = destroy,
    .apply = pre_tokenize,
};

const struct step_kind decoder_metaspace = {
    .role = STAGE_DECODER,
    .type = "Metaspace",
    .create = create,
    .destroy = destroy,
    .apply = decode,
};
