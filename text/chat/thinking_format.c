#include "text/chat/thinking_format.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "text/chat/messages.h"

struct known_markers {
    const char *open;
    const char *close;
    const char *answer_open;

    /* For a template that does not show them. */
    const char *before_close;
    const char *after_close;

    const char *const *efforts; /* if the model knows only some */
    bool may_be_text;           /* otherwise `open` begins with an added token */
};

static const char *const all_efforts[] = {"none", "minimal", "low", "medium",
                                          "high", "xhigh",   NULL};
static const char *const three_efforts[] = {"low", "medium", "high", NULL};

/* The first of which the template spells `open` or `close` is the model's. */
static const struct known_markers known[] = {
    /* gpt-oss */
    {.open = "<|channel|>analysis<|message|>",
     .close = "<|end|><|start|>assistant",
     .answer_open = "<|channel|>final<|message|>",
     .efforts = three_efforts},

    /* Gemma 4 */
    {.open = "<|channel>thought", .close = "<channel|>", .before_close = "\n"},

    /* Solar Open */
    {.open = "<|think|>", .close = "<|end|><|begin|>assistant", .answer_open = "<|content|>"},

    /* Command R7B and Command A */
    {.open = "<|START_THINKING|>",
     .close = "<|END_THINKING|>",
     .answer_open = "<|START_RESPONSE|>"},

    /* Seed-OSS, Magistral and Apertus */
    {.open = "<seed:think>", .close = "</seed:think>"},
    {.open = "[THINK]", .close = "[/THINK]"},
    {.open = "<|inner_prefix|>", .close = "<|inner_suffix|>"},

    /* Qwen, DeepSeek, GLM, Kimi, MiniMax, Nemotron and many more */
    {.open = "<think>",
     .close = "</think>",
     .before_close = "\n",
     .after_close = "\n\n",
     .may_be_text = true},
};

static const char *const switch_variables[] = {"enable_thinking", "thinking"};

static const char spaces[] = " \n";
static const char thought[] = "SheafThought";
static const char answer[] = "SheafAnswer";

static const struct known_markers *find_markers(const struct chat_template *template,
                                                const struct tokenizer *tokenizer)
{
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
        const struct known_markers *row = &known[i];
        bool is_spelled =
            chat_template_spells(template, row->open) || chat_template_spells(template, row->close);
        if (is_spelled &&
            (row->may_be_text ||
             tokenizer_added_token_at(tokenizer, row->open, strlen(row->open)).size)) {
            return row;
        }
    }
    return NULL;
}

/* The text of a question, and perhaps of a reply, to free(). It takes over `kwargs`. */
static char *render(const struct chat_template *template, bool has_reply, json_t *kwargs)
{
    json_t *messages = json_pack("[o]", chat_message_create("user", json_string("SheafQuestion")));
    if (has_reply) {
        json_t *reply = chat_message_create("assistant", json_string(answer));
        chat_message_set_reasoning(reply, json_string(thought));
        json_array_append_new(messages, reply);
    }

    struct error ignored;
    struct buffer text = {0};
    json_object_set_new(kwargs, "add_generation_prompt", json_boolean(!has_reply));
    chat_template_render(template, messages, kwargs, &text, &ignored);
    json_decref(kwargs);
    json_decref(messages);
    return buffer_take(&text);
}

/* Whether two values of a variable, which it takes over, give different prompts. */
static bool matters(const struct chat_template *template, const char *variable, json_t *one,
                    json_t *other)
{
    char *first = render(template, false, json_pack("{so}", variable, one));
    char *second = render(template, false, json_pack("{so}", variable, other));
    bool differs = strcmp(first, second) != 0;
    free(first);
    free(second);
    return differs;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The white space at the start of the text if `next` follows it, and otherwise `usual`. */
static char *space_before(const char *text, const char *next, const char *usual)
{
    size_t size = text ? strspn(text, spaces) : 0;
    if (text && starts_with(text + size, next)) {
        return memory_copy(text, size);
    }
    return memory_copy_string(usual ? usual : "");
}

static const char *after(const char *text, const char *part)
{
    const char *found = text ? strstr(text, part) : NULL;
    return found ? found + strlen(part) : NULL;
}

static void find_spaces(const struct chat_template *template, const struct known_markers *row,
                        struct thinking_format *format)
{
    char *prompt = render(template, false, json_object());
    char *whole = render(template, true, json_object());
    const char *reply = starts_with(whole, prompt) ? whole + strlen(prompt) : NULL;
    const char *closing = after(whole, thought);

    format->lead = space_before(reply, row->open, NULL);
    format->before_close = space_before(closing, row->close, row->before_close);
    format->after_close = space_before(after(closing, row->close), answer, row->after_close);
    free(prompt);
    free(whole);
}

struct thinking_format thinking_format_find(const struct chat_template *template,
                                            const struct tokenizer *tokenizer)
{
    struct thinking_format format = {0};
    if (!template) {
        return format;
    }

    const struct known_markers *row = find_markers(template, tokenizer);
    if (row) {
        format.open = row->open;
        format.close = row->close;
        format.answer_open = row->answer_open;
        find_spaces(template, row, &format);
    }

    for (size_t i = 0; !format.switch_variable && i < ARRAY_LENGTH(switch_variables); i++) {
        if (matters(template, switch_variables[i], json_true(), json_false())) {
            format.switch_variable = switch_variables[i];
        }
    }
    if (matters(template, "reasoning_effort", json_string("low"), json_string("high"))) {
        format.efforts = row && row->efforts ? row->efforts : all_efforts;
    }
    format.reads_budget = matters(template, "thinking_budget", json_integer(0), json_integer(512));
    return format;
}

void thinking_format_free(struct thinking_format *format)
{
    free(format->lead);
    free(format->before_close);
    free(format->after_close);
}
