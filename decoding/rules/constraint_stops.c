#include "decoding/rules/constraint_stops.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/tools/syntax.h"

bool constraint_stops_init(struct constraint_stops *stops, const struct decoder_request *request,
                           size_t vocabulary_size, struct error *error)
{
    const struct text_list *texts = &request->settings->stop;
    const struct vocabulary *vocabulary = request->vocabulary;
    stops->count = texts->count;
    stops->spellings = memory_allocate(texts->count, sizeof *stops->spellings);

    for (size_t i = 0; i < texts->count; i++) {
        const struct buffer *text = &texts->texts[i];
        if (!vocabulary->encode(vocabulary, text->data, text->size, &stops->spellings[i], error)) {
            return error_prefix(error, "stop");
        }

        /* The model cannot write one with a token that it lacks. */
        for (size_t j = 0; j < stops->spellings[i].count; j++) {
            if ((size_t)stops->spellings[i].ids[j] >= vocabulary_size) {
                stops->spellings[i].count = 0;
            }
        }
    }
    return true;
}

void constraint_stops_free(struct constraint_stops *stops)
{
    for (size_t i = 0; i < stops->count; i++) {
        token_list_free(&stops->spellings[i]);
    }
    free(stops->spellings);
}

/* A stop token would end the text before the stop string is whole and can be cut off. */
static bool holds_stop_token(const struct sequence *sequence, const struct token_list *spelling)
{
    for (size_t i = 0; i < spelling->count; i++) {
        if (sequence_is_stop_token(sequence, spelling->ids[i])) {
            return true;
        }
    }
    return false;
}

void constraint_stops_allow(const struct constraint_stops *stops, struct matcher *matcher,
                            const struct matcher_text *answer, const struct sequence *sequence,
                            uint32_t *mask)
{
    const struct token_list written = {.ids = (token_id *)answer->ids, .count = answer->count};
    for (size_t i = 0; i < stops->count; i++) {
        const struct token_list *spelling = &stops->spellings[i];
        size_t count = holds_stop_token(sequence, spelling) ? 0 : spelling->count;

        for (size_t begun = 0; begun < count; begun++) {
            if (begun > 0 && !token_list_ends_with(&written, spelling->ids, begun)) {
                continue;
            }

            struct matcher_text before = {.ids = answer->ids, .count = answer->count - begun};
            if (matcher_may_end(matcher, begun == 0 ? answer : &before)) {
                token_mask_add(mask, spelling->ids[begun]);
            }
        }
    }
}

/* Appends tokens that spell exactly these bytes; false if the tokenizer gives none. */
static bool respell(const struct vocabulary *vocabulary, const char *bytes, size_t size,
                    struct token_list *out)
{
    struct error ignored;
    size_t first = out->count;
    if (!vocabulary->encode_output(vocabulary, bytes, size, out, &ignored)) {
        return false;
    }

    size_t spelled = 0;
    for (size_t i = first; i < out->count; i++) {
        size_t part_size = 0;
        const char *part = vocabulary->token_bytes(vocabulary, out->ids[i], &part_size);
        if (part_size > size - spelled || memcmp(part, bytes + spelled, part_size) != 0) {
            return false;
        }
        spelled += part_size;
    }
    return spelled == size;
}

/* The matcher reads a call's special tokens, even where the text leaves them out. */
static bool is_marker_of_call(const struct decoder_request *request, token_id id)
{
    if (!request->holds_calls) {
        return false;
    }

    const struct vocabulary *marked = request->marked_vocabulary;
    size_t size = 0;
    const char *bytes = marked->token_bytes(marked, id, &size);
    return size == 1 && tool_is_marker(bytes[0]);
}

/* A matcher reads whole tokens, so the start of one that is cut is given tokens of its own. */
static bool keep_start(const struct vocabulary *vocabulary, token_id id, size_t size,
                       struct token_list *kept)
{
    size_t whole = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &whole);
    bool is_special = whole == 0;
    return size == 0 || (!is_special && respell(vocabulary, bytes, size, kept));
}

bool constraint_stops_may_cut(struct matcher *matcher, const struct matcher_text *answer,
                              const struct decoder_request *request, size_t size)
{
    struct token_list kept = {0};
    bool is_spelled = true;
    for (size_t i = 0; i < answer->count; i++) {
        token_id id = answer->ids[i];
        size_t token_size = 0;
        sequence_token_text(request->settings, request->vocabulary, id, &token_size);
        if (token_size > size) {
            is_spelled = keep_start(request->vocabulary, id, size, &kept);
            break;
        }

        if (size > 0 || is_marker_of_call(request, id)) {
            token_list_push(&kept, id);
        }
        size -= token_size;
    }

    struct matcher_text text = {.ids = kept.ids, .count = kept.count};
    bool may_cut = is_spelled && matcher_may_end(matcher, &text);
    token_list_free(&kept);
    return may_cut;
}
