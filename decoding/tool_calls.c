#include "decoding/tool_calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "decoding/sequence.h"
#include "decoding/settings/settings.h"

/* The answer as marked text. */
struct marked_answer {
    struct buffer text;
    size_t *offsets; /* for each of its bytes and for its end, the place in the output's text */
    size_t capacity;
};

static void add_byte(struct marked_answer *answer, char byte, size_t offset)
{
    size_t index = answer->text.size;
    answer->offsets = memory_grow(answer->offsets, &answer->capacity, index + 1, sizeof(size_t));
    answer->offsets[index] = offset;
    buffer_append_byte(&answer->text, byte);
}

/* The output's text lacks a final stop token or stop string, and so does this. */
static void mark_answer(const struct decoder_request *request, const struct decoder_output *output,
                        struct marked_answer *answer)
{
    const struct vocabulary *marked = request->marked_vocabulary;
    size_t offset = 0;
    for (size_t i = output->reasoning_count; i < output->count; i++) {
        size_t text_size = 0;
        sequence_token_text(request->settings, request->vocabulary, output->ids[i], &text_size);
        size_t size = 0;
        const char *bytes = marked->token_bytes(marked, output->ids[i], &size);

        size_t left = output->text_size - offset;
        if (size == 1 && tool_is_mark(bytes[0])) {
            if (left > 0 || (text_size == 0 && tool_is_marker(bytes[0]))) {
                add_byte(answer, bytes[0], offset);
            }
        } else {
            for (size_t j = 0; j < size_min(size, left); j++) {
                add_byte(answer, bytes[j], offset + j);
            }
        }
        offset += size_min(text_size, left);
    }
    add_byte(answer, '\0', output->text_size);
}

void tool_calls_read(const struct decoder_request *request, const struct decoder_output *output,
                     struct tool_calls *out)
{
    struct hash prompt = hash_bytes(request->prompt, request->prompt_count * sizeof(token_id));
    *out = (struct tool_calls){
        .tools = settings_tools(request->settings),
        .origin = hash_chain(prompt, output->ids, output->count * sizeof(token_id)),
    };

    struct marked_answer answer = {0};
    mark_answer(request, output, &answer);

    struct tool_reply *reply = &out->reply;
    tool_reply_parse(request->tool_syntax, out->tools, answer.text.data, reply);
    reply->text_start = answer.offsets[reply->text_start];
    reply->text_end = answer.offsets[reply->text_end];

    /* JSON that a schema holds may begin as a call does. */
    reply->is_cut &= settings_constraint_count(request->settings) == 0;

    free(answer.offsets);
    buffer_free(&answer.text);
}

void tool_calls_id(const struct tool_calls *calls, size_t index, char out[TOOL_CALL_ID_SIZE + 1])
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    uint64_t number = hash_chain_number(calls->origin, index).low;
    for (size_t i = 0; i < TOOL_CALL_ID_SIZE; i++) {
        out[i] = digits[number % strlen(digits)];
        number /= strlen(digits);
    }
    out[TOOL_CALL_ID_SIZE] = '\0';
}

void tool_calls_free(struct tool_calls *calls)
{
    tool_reply_free(&calls->reply);
    json_decref(calls->tools);
}
