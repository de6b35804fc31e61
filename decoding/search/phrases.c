#include "decoding/search/phrases.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static_assert(SETTINGS_MAX_PHRASES <= 32, "a mask has a bit for each entry");

static bool is_met(uint32_t met, size_t entry)
{
    return ((met >> entry) & 1) != 0;
}

/* ASCII only: other scripts may need no space between words. */
static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9');
}

static bool add_spelling(struct phrases *phrases, size_t entry, const struct buffer *text,
                         struct error *error)
{
    phrases->spellings = memory_grow(phrases->spellings, &phrases->spelling_capacity,
                                     phrases->spelling_count + 1, sizeof *phrases->spellings);
    struct spelling *spelling = &phrases->spellings[phrases->spelling_count++];
    *spelling = (struct spelling){
        .entry = entry,
        .begins_word = is_word_byte(text->data[0]),
        .ends_word = is_word_byte(text->data[text->size - 1]),
    };

    const struct vocabulary *vocabulary = phrases->request->vocabulary;
    if (!vocabulary->encode_output(vocabulary, text->data, text->size, &spelling->tokens, error)) {
        return false;
    }
    if (spelling->tokens.count == 0) {
        return error_set(error, ERROR_BAD_SETTING, "a phrase has no tokens");
    }

    phrases->token_count += spelling->tokens.count;
    if (!spelling->begins_word) {
        phrases->costs[entry] = size_min(phrases->costs[entry], spelling->tokens.count);
    }
    return true;
}

static bool add_phrase(struct phrases *phrases, size_t entry, const struct buffer *phrase,
                       struct error *error)
{
    if (!add_spelling(phrases, entry, phrase, error)) {
        return false;
    }
    if (phrase->data[0] == ' ') {
        return true;
    }

    struct buffer spaced = {0};
    buffer_append_byte(&spaced, ' ');
    buffer_append(&spaced, phrase->data, phrase->size);
    bool ok = add_spelling(phrases, entry, &spaced, error);
    buffer_free(&spaced);
    return ok;
}

bool phrases_init(struct phrases *phrases, const struct decoder_request *request,
                  struct error *error)
{
    const struct phrase_groups *entries = &request->settings->force_words;
    *phrases = (struct phrases){.request = request, .entry_count = entries->count};

    for (size_t entry = 0; entry < entries->count; entry++) {
        phrases->costs[entry] = SIZE_MAX;
        for (size_t i = 0; i < entries->groups[entry].count; i++) {
            if (!add_phrase(phrases, entry, &entries->groups[entry].texts[i], error)) {
                return error_prefix(error, "force_words");
            }
        }
    }
    return true;
}

void phrases_free(struct phrases *phrases)
{
    for (size_t i = 0; i < phrases->spelling_count; i++) {
        token_list_free(&phrases->spellings[i].tokens);
    }
    free(phrases->spellings);
}

static bool has_text(const struct vocabulary *vocabulary, token_id id)
{
    size_t size = 0;
    vocabulary->token_bytes(vocabulary, id, &size);
    return size > 0;
}

/* Whether a word ends just before the output's last `count` tokens. */
static bool follows_word(const struct vocabulary *vocabulary, const struct sequence *sequence,
                         size_t count)
{
    const token_id *end = sequence->history.ids + sequence->history.count;
    const token_id *start = end - count;
    while (start > end - sequence->count && !has_text(vocabulary, start[-1])) {
        start--;
    }

    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, start[-1], &size);
    return size > 0 && is_word_byte(bytes[size - 1]);
}

bool phrases_lengthens_word(const struct phrases *phrases, token_id id)
{
    const struct vocabulary *vocabulary = phrases->request->vocabulary;
    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    return size > 0 && is_word_byte(bytes[0]);
}

/* Whether the output ends with the spelling's first `count` tokens, in a place where it may begin.
 * Every length is tried afresh, so a false start hides no later match. */
static bool has_begun(const struct phrases *phrases, const struct spelling *spelling,
                      const struct sequence *sequence, size_t count)
{
    if (count > sequence->count) {
        return false;
    }

    const token_id *start = sequence->history.ids + sequence->history.count - count;
    return memcmp(start, spelling->tokens.ids, count * sizeof *start) == 0 &&
           !(spelling->begins_word && follows_word(phrases->request->vocabulary, sequence, count));
}

/* How many of the spelling's tokens the output ends with, once it takes `next`. */
static size_t matched_count(const struct phrases *phrases, const struct spelling *spelling,
                            const struct sequence *sequence, token_id next)
{
    for (size_t count = spelling->tokens.count; count > 0; count--) {
        if (spelling->tokens.ids[count - 1] == next &&
            has_begun(phrases, spelling, sequence, count - 1)) {
            return count;
        }
    }
    return 0;
}

size_t phrases_cost(const struct phrases *phrases, uint32_t met)
{
    size_t cost = 0;
    for (size_t entry = 0; entry < phrases->entry_count; entry++) {
        cost += is_met(met, entry) ? 0 : phrases->costs[entry];
    }
    return cost;
}

static struct phrase_marks mark(const struct phrases *phrases, const struct sequence *sequence,
                                struct phrase_marks before, token_id next)
{
    bool undoes = before.pending != 0 && phrases_lengthens_word(phrases, next);
    struct phrase_marks marks = {.met = undoes ? before.met & ~before.pending : before.met};
    if (!has_text(phrases->request->vocabulary, next)) {
        marks.pending = before.pending;
    }

    for (size_t i = 0; i < phrases->spelling_count; i++) {
        const struct spelling *spelling = &phrases->spellings[i];
        if (!is_met(marks.met, spelling->entry) &&
            matched_count(phrases, spelling, sequence, next) == spelling->tokens.count) {
            uint32_t bit = UINT32_C(1) << spelling->entry;
            marks.met |= bit;
            marks.pending |= spelling->ends_word ? bit : 0;
        }
    }
    return marks;
}

struct phrase_progress phrases_progress(const struct phrases *phrases,
                                        const struct sequence *sequence, struct phrase_marks marks,
                                        token_id next)
{
    marks = mark(phrases, sequence, marks, next);

    /* Several spellings may be under way, but only one can be counted on to go on from here. */
    size_t saving = 0;
    for (size_t i = 0; i < phrases->spelling_count; i++) {
        const struct spelling *spelling = &phrases->spellings[i];
        if (is_met(marks.met, spelling->entry)) {
            continue;
        }

        size_t matched = matched_count(phrases, spelling, sequence, next);
        size_t rest = spelling->tokens.count - matched;
        size_t cost = phrases->costs[spelling->entry];
        bool undoes =
            marks.pending != 0 && phrases_lengthens_word(phrases, spelling->tokens.ids[matched]);
        if (matched > 0 && rest < cost && !undoes) {
            saving = size_max(saving, cost - rest);
        }
    }
    return (struct phrase_progress){marks, phrases_cost(phrases, marks.met) - saving};
}

size_t phrases_advancing(const struct phrases *phrases, const struct sequence *sequence,
                         uint32_t met, token_id *out)
{
    size_t count = 0;
    for (size_t i = 0; i < phrases->spelling_count; i++) {
        const struct spelling *spelling = &phrases->spellings[i];
        if (is_met(met, spelling->entry)) {
            continue;
        }

        for (size_t begun = 0; begun < spelling->tokens.count; begun++) {
            if (has_begun(phrases, spelling, sequence, begun)) {
                out[count++] = spelling->tokens.ids[begun];
            }
        }
    }
    return count;
}

static bool splits_word(const struct buffer *text, size_t offset)
{
    return offset > 0 && offset < text->size && is_word_byte(text->data[offset - 1]) &&
           is_word_byte(text->data[offset]);
}

static bool holds(const struct buffer *text, const struct buffer *phrase)
{
    for (size_t start = 0; start + phrase->size <= text->size; start++) {
        if (memcmp(text->data + start, phrase->data, phrase->size) == 0 &&
            !splits_word(text, start) && !splits_word(text, start + phrase->size)) {
            return true;
        }
    }
    return false;
}

static bool holds_any(const struct buffer *text, const struct text_list *phrases)
{
    for (size_t i = 0; i < phrases->count; i++) {
        if (holds(text, &phrases->texts[i])) {
            return true;
        }
    }
    return false;
}

bool phrases_are_in_text(const struct phrases *phrases, const struct buffer *text)
{
    const struct phrase_groups *entries = &phrases->request->settings->force_words;
    for (size_t entry = 0; entry < entries->count; entry++) {
        if (!holds_any(text, &entries->groups[entry])) {
            return false;
        }
    }
    return true;
}
