#include "text/chat/turns.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "text/chat/messages.h"

struct probe_message {
    const char *role;
    const char *content;
};

static const struct probe_message dialogue[] = {
    {"system", "SheafSystem"},
    {"user", "SheafQuestion"},
    {"assistant", "SheafAnswer"},
    {"user", "SheafFollowUp"},
};

enum {
    SYSTEM,
    QUESTION,
    ANSWER,
    FOLLOW_UP
};

static const char spaces[] = " \t\r\n";

/* The text of the dialogue's messages `first` to `last`, to free(); empty if the template fails. */
static char *render(const struct chat_template *template, size_t first, size_t last)
{
    json_t *messages = json_array();
    for (size_t i = first; i <= last; i++) {
        json_t *content = json_string(dialogue[i].content);
        json_array_append_new(messages, chat_message_create(dialogue[i].role, content));
    }

    struct error ignored;
    struct buffer text = {0};
    json_t *kwargs = json_pack("{sb}", "add_generation_prompt", last != ANSWER);
    chat_template_render(template, messages, kwargs, &text, &ignored);
    json_decref(kwargs);
    json_decref(messages);
    return buffer_take(&text);
}

/* Ends the text where a message's content starts. False if it is not there. */
static bool cut_before(char *text, size_t message)
{
    char *content = strstr(text, dialogue[message].content);
    if (content) {
        *content = '\0';
    }
    return content != NULL;
}

static void add_opening(json_t *openings, const char *text, size_t size)
{
    json_t *opening = json_stringn(text, size);
    for (size_t i = 0; i < json_array_size(openings); i++) {
        if (json_equal(json_array_get(openings, i), opening)) {
            json_decref(opening);
            return;
        }
    }
    json_array_append_new(openings, opening);
}

/* An opening is the first added token after any BOS, or else all the text before the message. */
static void find_opening(const char *before_message, const struct tokenizer *tokenizer,
                         const char *bos, json_t *openings)
{
    const char *text = before_message + strspn(before_message, spaces);
    const char *start = text;
    if (bos && strncmp(start, bos, strlen(bos)) == 0) {
        start += strlen(bos);
        start += strspn(start, spaces);
    }

    size_t size = tokenizer_added_token_at(tokenizer, start, strlen(start)).size;
    if (size == 0) {
        size = strlen(start);
        while (size > 0 && strchr(spaces, start[size - 1])) {
            size--;
        }
    }
    if (size > 0) {
        add_opening(openings, start, size);
        add_opening(openings, text, (size_t)(start - text) + size);
    }
}

/* Adds the tokens that follow the answer, up to the first ordinary text. */
static void find_boundary(char *text, const struct tokenizer *tokenizer, struct token_list *out)
{
    cut_before(text, FOLLOW_UP);
    const char *at = strstr(text, dialogue[ANSWER].content);
    if (!at) {
        return;
    }
    at += strlen(dialogue[ANSWER].content);

    for (at += strspn(at, spaces); *at; at += strspn(at, spaces)) {
        struct spelled_token token = tokenizer_added_token_at(tokenizer, at, strlen(at));
        if (token.size == 0) {
            return;
        }
        token_list_push(out, token.id);
        at += token.size;
    }
}

struct chat_turns chat_turns_find(const struct chat_template *template,
                                  const struct tokenizer *tokenizer, const char *bos)
{
    struct chat_turns turns = {.openings = json_array()};
    if (!template) {
        return turns;
    }

    for (size_t first = SYSTEM; first <= QUESTION; first++) {
        char *text = render(template, first, QUESTION);
        if (cut_before(text, first)) {
            find_opening(text, tokenizer, bos, turns.openings);
        } else if (first == SYSTEM) {
            turns.drops_system_message = text[0] != '\0';
        }
        free(text);
    }

    /* gpt-oss closes its last turn with another token than its earlier ones, and GLM with none. */
    for (size_t last = ANSWER; last <= FOLLOW_UP; last++) {
        char *text = render(template, QUESTION, last);
        find_boundary(text, tokenizer, &turns.boundary);
        free(text);
    }
    return turns;
}

void chat_turns_free(struct chat_turns *turns)
{
    json_decref(turns->openings);
    token_list_free(&turns->boundary);
}
