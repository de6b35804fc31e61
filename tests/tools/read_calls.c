/* Reads replies as a job would, for scripts/check-tool-formats. Each line of the input is
 * {"template": TEXT, "tokenizer": PATH, "tools": LIST, "reply": TEXT}. It is answered by a line
 * with "refusal", or else with "format", "several", "text", "calls", and whether the grammars of
 * "auto" and "required" allow the reply. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "grammar/automaton.h"
#include "grammar/compiled.h"
#include "grammar/tools/reply.h"
#include "grammar/tools/reply_grammar.h"
#include "text/chat/tool_probe.h"

static const char *text_of(const json_t *request, const char *key)
{
    return json_string_value(json_object_get(request, key));
}

static void mark_text(const struct tokenizer *tokenizer, const struct tool_syntax *syntax,
                      const char *text, struct buffer *out)
{
    while (*text != '\0') {
        size_t size = tokenizer_special_token_at(tokenizer, text, strlen(text)).size;
        buffer_append_byte(out, (char)(size > 0 ? tool_syntax_mark(syntax, text, size) : *text));
        text += size > 0 ? size : 1;
    }
}

/* True, false, or why there is no grammar. */
static json_t *judge(const struct tool_syntax *syntax, const json_t *tools,
                     enum tool_choice_kind kind, const struct buffer *reply)
{
    char *tools_json = json_to_text(tools);
    struct reply_terms terms = {
        .syntax = syntax,
        .tools_json = tools_json,
        .choice = &(struct tool_choice){.kind = kind},
        .allows_several = true,
    };
    struct buffer source = {0};
    reply_grammar_describe(&terms, &source);

    struct error error;
    struct grammar *grammar = reply_grammar_compile(source.data, source.size, &error);
    buffer_free(&source);
    free(tools_json);
    if (!grammar) {
        return json_string(error.message);
    }

    struct automaton *automaton = automaton_create(grammar->terms);
    term_id rest = automaton_read(automaton, grammar->root, buffer_string(reply), reply->size);
    bool is_allowed = automaton->terms->all[rest].nullable;
    automaton_free(automaton);
    grammar_free(grammar);
    return json_boolean(is_allowed);
}

static json_t *read_reply(const json_t *request, const struct tokenizer *tokenizer,
                          const struct tool_syntax *syntax)
{
    const json_t *tools = json_object_get(request, "tools");
    struct buffer text = {0};
    mark_text(tokenizer, syntax, text_of(request, "reply"), &text);

    struct tool_reply reply = {0};
    tool_reply_parse(syntax, tools, buffer_string(&text), &reply);
    json_t *calls = json_array();
    for (size_t i = 0; i < reply.count; i++) {
        const struct tool_call *call = &reply.calls[i];
        json_array_append_new(calls, json_pack("[ss]", call->name, call->arguments_json.data));
    }

    json_t *answer = json_pack("{ss sb so so so so}", "format", syntax->format->name, "several",
                               syntax->parts[TOOL_BETWEEN] != NULL, "calls", calls, "text",
                               json_stringn_nocheck(buffer_string(&text) + reply.text_start,
                                                    reply.text_end - reply.text_start),
                               "auto", judge(syntax, tools, TOOL_CHOICE_AUTO, &text), "required",
                               judge(syntax, tools, TOOL_CHOICE_REQUIRED, &text));
    tool_reply_free(&reply);
    buffer_free(&text);
    return answer;
}

static json_t *answer(const json_t *request)
{
    struct tokenizer_config config = {
        .named_tokens = json_pack("{ssss}", "bos_token", "<s>", "eos_token", "</s>")};
    const char *source = text_of(request, "template");

    struct tool_probe probe = {0};
    struct tokenizer *tokenizer = tokenizer_load(text_of(request, "tokenizer"), NULL, &probe.fault);
    struct chat_template *template =
        tokenizer ? chat_template_compile(source, strlen(source), &config, &probe.fault) : NULL;
    if (template) {
        probe = tool_probe_run(template, tokenizer);
    }

    json_t *result = probe.syntax ? read_reply(request, tokenizer, probe.syntax)
                                  : json_pack("{ss}", "refusal", probe.fault.message);
    tool_syntax_free(probe.syntax);
    chat_template_free(template);
    tokenizer_free(tokenizer);
    json_decref(config.named_tokens);
    return result;
}

int main(void)
{
    json_t *request = NULL;
    while ((request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)) != NULL) {
        json_t *result = answer(request);
        char *text = json_to_text(result);
        puts(text);
        free(text);
        json_decref(result);
        json_decref(request);
    }
    return feof(stdin) ? EXIT_SUCCESS : EXIT_FAILURE;
}
