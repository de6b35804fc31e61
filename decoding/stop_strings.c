/* A stop string is looked for in the text, and also in the tokens, where it may spell out special
 * tokens that the text lacks. It must spell those whole, or "end" would stop at <|im_end|>. */
#include "decoding/stop_strings.h"

#include <stdint.h>
#include <string.h>

#include "base/bounds.h"

/* The searches below give the place in the text where the stop string starts, or this. */
static const size_t not_found = SIZE_MAX;

static bool may_cut(const struct stop_search *search, size_t start)
{
    return search->may_cut == NULL || search->may_cut(search, start);
}

static size_t find_in_text(const struct stop_search *search, const struct buffer *stop)
{
    const struct buffer *text = search->text;
    size_t from = search->old_size >= stop->size ? search->old_size - stop->size + 1 : 0;
    for (const char *found;
         (found = memmem(text->data + from, text->size - from, stop->data, stop->size));) {
        size_t start = (size_t)(found - text->data);
        if (may_cut(search, start)) {
            return start;
        }
        from = start + 1;
    }
    return not_found;
}

struct spelling {
    const char *bytes;
    size_t size;
    bool is_special;
};

static struct spelling spelling_of(const struct stop_search *search, size_t position)
{
    const struct vocabulary *vocabulary = search->request->vocabulary;
    token_id id = search->ids[position];

    struct spelling spelling = {0};
    spelling.bytes = vocabulary->special_text(vocabulary, id, &spelling.size);
    spelling.is_special = spelling.size > 0;
    if (!spelling.is_special) {
        spelling.bytes = vocabulary->token_bytes(vocabulary, id, &spelling.size);
    }
    return spelling;
}

/* Finds the first `size` bytes of a stop string at the end of the tokens before the last. */
static size_t find_start(const struct stop_search *search, const char *stop, size_t size)
{
    bool skips_special = search->request->settings->skip_special_tokens;
    size_t start = search->old_size;

    for (size_t count = search->count - 1; size > 0 && count > 0; count--) {
        struct spelling token = spelling_of(search, count - 1);
        size_t shared = size_min(token.size, size);
        size -= shared;
        if ((token.is_special && shared < token.size) ||
            memcmp(token.bytes + token.size - shared, stop + size, shared) != 0) {
            return not_found;
        }

        if (!token.is_special || !skips_special) {
            start -= shared;
        }
    }
    return size == 0 ? start : not_found;
}

static size_t find_in_tokens(const struct stop_search *search, const struct buffer *stop)
{
    struct spelling last = spelling_of(search, search->count - 1);
    size_t least = last.is_special ? last.size : 1;
    size_t most = last.is_special ? last.size : search->text->size - search->old_size;

    /* The more of the stop string lies before the last token, the earlier it starts. */
    for (size_t shared = least; shared <= size_min(most, stop->size); shared++) {
        size_t before = stop->size - shared;
        if (memcmp(last.bytes, stop->data + before, shared) != 0) {
            continue;
        }

        size_t start = find_start(search, stop->data, before);
        if (start != not_found && may_cut(search, start)) {
            return start;
        }
    }
    return not_found;
}

bool stop_strings_cut(const struct stop_search *search)
{
    const struct decoder_request *request = search->request;
    const struct text_list *stops = &request->settings->stop;

    const struct buffer *found = NULL;
    size_t earliest = not_found;
    for (size_t i = 0; i < stops->count; i++) {
        size_t start = find_in_text(search, &stops->texts[i]);
        if (!request->is_version_1 && search->count > 0) {
            start = size_min(start, find_in_tokens(search, &stops->texts[i]));
        }
        if (start < earliest) {
            earliest = start;
            found = &stops->texts[i];
        }
    }
    if (found == NULL) {
        return false;
    }

    buffer_truncate(search->text, earliest);
    if (request->settings->include_stop_str_in_output) {
        buffer_append(search->text, found->data, found->size);
    }
    return true;
}
