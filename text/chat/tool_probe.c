#include "text/chat/tool_probe.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/tools/reply.h"

static const char name[] = "sheaf_probe";
static const char arguments[] = "{\"count\":3,\"word\":\"one\"}";
static const char question[] = "SheafQuestion";

static json_t *create_tools(void)
{
    json_t *properties = json_pack("{s{ssss} s{ssss}}", "count", "type", "integer", "description",
                                   "A count", "word", "type", "string", "description", "A word");
    json_t *schema = json_pack("{ss so s[ss]}", "type", "object", "properties", properties,
                               "required", "count", "word");
    return json_pack("[{ss s{ss ss so}}]", "type", "function", "function", "name", name,
                     "description", "A tool", "parameters", schema);
}

static json_t *create_reply(void)
{
    json_t *call = json_pack("{ss ss s{ss so}}", "id", "a1b2c3d4e", "type", "function", "function",
                             "name", name, "arguments", json_loads(arguments, 0, NULL));
    return json_pack("{ss ss s[o]}", "role", "assistant", "content", "", "tool_calls", call);
}

static bool render(const struct chat_template *template, json_t *tools, bool has_reply,
                   struct buffer *out, struct error *error)
{
    json_t *messages = json_pack("[{ss ss}]", "role", "user", "content", question);
    if (has_reply) {
        json_array_append_new(messages, create_reply());
    }

    json_t *kwargs = json_pack("{sO sb}", "tools", tools, "add_generation_prompt", !has_reply);
    bool ok = chat_template_render(template, messages, kwargs, out, error);
    json_decref(kwargs);
    json_decref(messages);
    return ok;
}

static bool starts_with_call(const struct tool_syntax *syntax, const json_t *tools,
                             const char *text)
{
    struct tool_reply reply = {0};
    bool is_call = tool_reply_read_calls(syntax, tools, text, &reply) && reply.count == 1 &&
                   strcmp(buffer_string(&reply.calls[0].arguments_json), arguments) == 0;
    tool_reply_free(&reply);
    return is_call;
}

/* `prompt` and `whole` are the conversation without its reply and with it. */
static bool writes_format(size_t index, const json_t *tools, const char *prompt, const char *whole)
{
    const struct tool_format *format = tool_format_at(index);
    if (format->instruction) {
        return strstr(prompt, format->instruction) != NULL;
    }

    prompt = strstr(prompt, question);
    whole = strstr(whole, question);
    if (!prompt || !whole) {
        return false;
    }

    struct tool_syntax *syntax = tool_syntax_create(index, NULL);
    bool found = false;
    if (format->stands_alone) {
        size_t size = strlen(prompt);
        found = strncmp(whole, prompt, size) == 0 && starts_with_call(syntax, tools, whole + size);
    } else {
        for (const char *at = whole; !found && (at = tool_syntax_find_opening(syntax, at)); at++) {
            found = starts_with_call(syntax, tools, at);
        }
    }
    tool_syntax_free(syntax);
    return found;
}

static void add_markers(const struct tokenizer *tokenizer, const char *part, json_t *found)
{
    while (*part != '\0') {
        size_t size = tokenizer_special_token_at(tokenizer, part, strlen(part)).size;
        if (size > 0 && json_object_size(found) < TOOL_OTHER_MARK - TOOL_FIRST_MARK) {
            json_object_setn_new(found, part, size, json_true());
        }
        part += size > 0 ? size : 1;
    }
}

static struct tool_syntax *create_syntax(size_t index, const struct tokenizer *tokenizer)
{
    const struct tool_format *format = tool_format_at(index);
    json_t *found = json_object();
    for (size_t i = 0; i < TOOL_PART_COUNT; i++) {
        add_markers(tokenizer, format->parts[i] ? format->parts[i] : "", found);
    }

    json_t *markers = json_array();
    for (void *at = json_object_iter(found); at; at = json_object_iter_next(found, at)) {
        json_array_append_new(markers, json_string(json_object_iter_key(at)));
    }

    struct tool_syntax *syntax = tool_syntax_create(index, markers);
    json_decref(markers);
    json_decref(found);
    return syntax;
}

static struct tool_syntax *find_syntax(const struct chat_template *template,
                                       const struct tokenizer *tokenizer, json_t *tools,
                                       const char *prompt)
{
    /* A template that fails on a call may still ask for a format in words. */
    struct error ignored;
    struct buffer whole = {0};
    render(template, tools, true, &whole, &ignored);

    struct tool_syntax *syntax = NULL;
    for (size_t i = 0; !syntax && tool_format_at(i); i++) {
        if (writes_format(i, tools, prompt, buffer_string(&whole))) {
            syntax = create_syntax(i, tokenizer);
        }
    }
    buffer_free(&whole);
    return syntax;
}

struct tool_probe tool_probe_run(const struct chat_template *template,
                                 const struct tokenizer *tokenizer)
{
    struct tool_probe probe = {0};
    error_set(&probe.fault, ERROR_BAD_SETTING,
              "the chat template leaves them out; use a model that was tuned for tools, or give "
              "--chat-template");
    if (!chat_template_mentions(template, "tools")) {
        return probe;
    }

    json_t *tools = create_tools();
    struct buffer prompt = {0};
    probe.shows_tools = render(template, tools, false, &prompt, &probe.fault) &&
                        strstr(buffer_string(&prompt), name) != NULL;
    if (probe.shows_tools) {
        probe.syntax = find_syntax(template, tokenizer, tools, prompt.data);
        error_set(&probe.fault, ERROR_BAD_SETTING,
                  "the chat template writes calls in no format that Sheaf knows; give the tools in "
                  "chat_template_kwargs to get the calls as text");
    }
    buffer_free(&prompt);
    json_decref(tools);
    return probe;
}
