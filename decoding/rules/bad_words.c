/* Bad words: ban the token that would complete a phrase, spelt with or without a leading space.
 * As in transformers, the tokens before it may lie in the prompt. */
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/rules/rule.h"

enum {
    SPELLINGS = 2
};

/* The tokens of each spelling, end to end. None is empty. */
struct phrases {
    struct token_list tokens;
    size_t *ends;
    size_t count;
};

static const struct setting setting = {
    .name = "bad_words",
    .placeholder = "TEXT",
    .help = "never generate this word or phrase",
    .type = &setting_type_texts,
    .highest = 4096,
};

static void release(void *data)
{
    struct phrases *phrases = data;
    token_list_free(&phrases->tokens);
    free(phrases->ends);
    free(phrases);
}

static bool add_spelling(struct phrases *phrases, const struct vocabulary *vocabulary,
                         const char *text, size_t size, struct error *error)
{
    size_t start = phrases->tokens.count;
    if (!vocabulary->encode(vocabulary, text, size, &phrases->tokens, error)) {
        return false;
    }

    if (phrases->tokens.count > start) {
        phrases->ends[phrases->count++] = phrases->tokens.count;
    }
    return true;
}

static bool add_phrase(struct phrases *phrases, const struct vocabulary *vocabulary,
                       const struct buffer *phrase, struct error *error)
{
    struct buffer spaced = {0};
    if (phrase->data[0] != ' ') {
        buffer_append_byte(&spaced, ' ');
    }
    buffer_append(&spaced, phrase->data, phrase->size);

    bool ok = add_spelling(phrases, vocabulary, spaced.data, spaced.size, error) &&
              add_spelling(phrases, vocabulary, spaced.data + 1, spaced.size - 1, error);
    buffer_free(&spaced);
    return ok;
}

static bool prepare(const struct rule_context *context, void **data, struct error *error)
{
    const struct text_list *words = &context->values[0].texts;
    struct phrases *phrases = memory_allocate(1, sizeof *phrases);
    phrases->ends = memory_allocate(SPELLINGS * words->count, sizeof *phrases->ends);

    for (size_t i = 0; i < words->count; i++) {
        if (!add_phrase(phrases, context->request->vocabulary, &words->texts[i], error)) {
            release(phrases);
            return false;
        }
    }

    *data = phrases;
    return true;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct phrases *phrases = context->data;
    size_t start = 0;
    for (size_t i = 0; i < phrases->count; i++) {
        const token_id *phrase = phrases->tokens.ids + start;
        size_t last = phrases->ends[i] - start - 1;
        if (token_list_ends_with(&context->sequence->history, phrase, last)) {
            candidates_ban(set, phrase[last]);
        }
        start = phrases->ends[i];
    }
}

const struct rule rule_bad_words = {
    .name = "bad_words",
    .kind = RULE_BAN,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1, .rank = 1},
    .apply = apply,
    .keeps_best = true,
    .prepare = prepare,
    .release = release,
};
