/* A user's message may spell a marker, so one counts only if it ends the prompt, where the template
 * wrote it, or if the reply that is being continued has it. */
#include "job/render/reply_start.h"

#include <ctype.h>
#include <string.h>

#include "job/models/thinking.h"

/* How many tokens the prompt has up to the end of the marker's last use; 0 if it has none. */
static size_t find_last(const struct marker *marker, const struct vocabulary *vocabulary,
                        const struct token_list *prompt)
{
    size_t end = 0;
    struct marker_match match = {0};
    for (size_t i = 0; i < prompt->count; i++) {
        marker_seek(marker, vocabulary, prompt->ids[i], &match);
        if (marker_is_whole(marker, &match)) {
            end = i + 1;
            match = (struct marker_match){0};
        }
    }
    return end;
}

static bool is_space(const struct vocabulary *vocabulary, token_id id)
{
    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    size_t count = 0;
    while (count < size && isspace((unsigned char)bytes[count])) {
        count++;
    }
    return size > 0 && count == size;
}

static size_t count_before_spaces(const struct vocabulary *vocabulary,
                                  const struct token_list *prompt)
{
    size_t count = prompt->count;
    while (count > 1 && is_space(vocabulary, prompt->ids[count - 1])) {
        count--;
    }
    return count;
}

enum reply_start reply_start_find(const struct job_models *models,
                                  const struct conversation *conversation,
                                  const struct token_list *prompt)
{
    const struct thinking_markers *markers = models->thinking;
    if (!markers || !conversation) {
        return REPLY_ANSWERS;
    }

    const struct vocabulary *vocabulary = models->vocabulary;
    size_t opened = find_last(&markers->open, vocabulary, prompt);
    size_t closed = find_last(&markers->close, vocabulary, prompt);

    const json_t *continues = conversation_continues(conversation);
    const json_t *messages = conversation->messages;
    const json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    const char *content = json_string_value(json_object_get(last, "content"));
    if (json_is_string(continues) && strcmp(json_string_value(continues), "content") != 0) {
        return opened > closed ? REPLY_IS_THINKING : REPLY_ANSWERS;
    }
    if (continues && content && content[0]) {
        bool opens = strstr(content, job_thinking_of(models->seal)->open) != NULL;
        return opens && opened > closed ? REPLY_IS_THINKING : REPLY_ANSWERS;
    }

    size_t end = count_before_spaces(vocabulary, prompt);
    if (opened >= end) {
        return REPLY_IS_THINKING;
    }

    /* Where the answer has a marker, every message may end as the thinking does. */
    bool has_marker = markers->answer_open.symbols.count > 0;
    size_t answered = has_marker ? find_last(&markers->answer_open, vocabulary, prompt) : closed;
    return answered >= end ? REPLY_ANSWERS : REPLY_MAY_THINK;
}
