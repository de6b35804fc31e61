#include "grammar/tools/reply_grammar.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/tools/free_text.h"
#include "grammar/tools/notation.h"

enum {
    MAX_INDENT = 12,
    MAX_ID_BYTES = 32,
};

struct reply_builder {
    struct grammar_builder *builder;
    const struct tool_syntax *syntax;
    grammar_node gap;
    grammar_node id;
    struct notation notation;
    struct error *error;
};

/* What $N and $A stand for. */
struct call_nodes {
    grammar_node name;
    grammar_node arguments;
};

static grammar_node build_gap(struct grammar_builder *builder)
{
    grammar_node space = grammar_string(builder, " ");
    grammar_node breaks = grammar_repeat(builder, grammar_string(builder, "\n"), 1, 2);
    return CHOICE(builder, GRAMMAR_EMPTY, space,
                  SEQUENCE(builder, breaks, grammar_repeat(builder, space, 0, MAX_INDENT)));
}

static grammar_node build_id(struct grammar_builder *builder)
{
    static const struct code_range ranges[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    grammar_node character = grammar_characters(builder, ranges, ARRAY_LENGTH(ranges), false);
    return grammar_repeat(builder, character, 1, MAX_ID_BYTES);
}

static grammar_node spelling(const struct reply_builder *reply, const char *pattern,
                             struct call_nodes call)
{
    size_t size = tool_pattern_size(pattern);
    grammar_node *nodes = memory_allocate(size, sizeof *nodes);
    size_t count = 0;

    for (size_t i = 0; i < size; i++) {
        if (pattern[i] == ' ') {
            nodes[count++] = reply->gap;
        } else if (pattern[i] != '$') {
            nodes[count++] = grammar_literal(reply->builder, pattern + i, 1);
        } else if (pattern[++i] == 'I') {
            nodes[count++] = reply->id;
        } else {
            nodes[count++] = pattern[i] == 'N' ? call.name : call.arguments;
        }
    }

    grammar_node node = grammar_sequence(reply->builder, nodes, count);
    free(nodes);
    return node;
}

static grammar_node any_spelling(const struct reply_builder *reply, const char *pattern,
                                 struct call_nodes call)
{
    grammar_node node = GRAMMAR_NOTHING;
    for (const char *at = pattern; at; at = tool_pattern_next(at)) {
        node = CHOICE(reply->builder, spelling(reply, at, call), node);
    }
    return node;
}

/* A part that the format lacks is empty. */
static grammar_node part(const struct reply_builder *reply, enum tool_part which)
{
    const char *text = reply->syntax->parts[which];
    if (!text) {
        return GRAMMAR_EMPTY;
    }
    return which <= TOOL_AFTER ? any_spelling(reply, text, (struct call_nodes){0})
                               : grammar_string(reply->builder, text);
}

/* A tool whose schema nothing satisfies would otherwise drop out unnoticed. */
static bool check_callable(const json_t *tool, struct error *error)
{
    struct grammar *alone = notation_compile_json(tool, error);
    bool is_callable = alone != NULL;
    grammar_free(alone);
    return is_callable;
}

static bool build_tool(const struct reply_builder *reply, const json_t *tool, grammar_node *out)
{
    struct call_nodes call = {.name = grammar_string(reply->builder, tool_name(tool))};
    if (!check_callable(tool, reply->error) ||
        !notation_arguments(&reply->notation, tool, &call.arguments, reply->error)) {
        return error_prefix(reply->error, "the parameters of %s", tool_name(tool));
    }

    *out = any_spelling(reply, reply->syntax->parts[TOOL_CALL], call);
    return true;
}

/* One call to any tool, or to the one named `only` if that is not NULL. */
static bool build_call(const struct reply_builder *reply, const json_t *tools, const char *only,
                       grammar_node *out)
{
    size_t count = json_array_size(tools);
    grammar_node *calls = memory_allocate(count, sizeof *calls);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *tool = json_array_get(tools, i);
        if (!only || strcmp(tool_name(tool), only) == 0) {
            ok = build_tool(reply, tool, &calls[i]);
        }
    }

    *out = grammar_choice(reply->builder, calls, count);
    free(calls);
    return ok;
}

static grammar_node build_calls(const struct reply_builder *reply, grammar_node call,
                                bool allows_several)
{
    struct grammar_builder *builder = reply->builder;
    char *const *parts = reply->syntax->parts;

    grammar_node more = GRAMMAR_EMPTY;
    if (allows_several && parts[TOOL_BETWEEN]) {
        grammar_node between = part(reply, TOOL_BETWEEN);
        more = grammar_repeat(builder, SEQUENCE(builder, between, call), 0, GRAMMAR_UNBOUNDED);

        /* White space after a call must not commit the model to another. */
        if (strcmp(parts[TOOL_BETWEEN], " ") == 0 && !parts[TOOL_AFTER]) {
            more = SEQUENCE(builder, more, between);
        }
    }
    return SEQUENCE(builder, part(reply, TOOL_BEFORE), call, more, part(reply, TOOL_AFTER));
}

/* The text of a reply without calls. */
static grammar_node build_text(const struct reply_builder *reply)
{
    const struct tool_syntax *syntax = reply->syntax;
    if (syntax->parts[TOOL_REPLY_OPEN]) {
        return free_text_of_reply(reply->builder, NULL, 0);
    }
    if (syntax->format->stands_alone) {
        return free_text_not_starting(reply->builder, syntax->openings[0][0]);
    }
    return free_text_of_reply(reply->builder, syntax->openings, syntax->opening_count);
}

/* What may come before calls. */
static grammar_node build_preface(const struct reply_builder *reply, bool allows_text)
{
    const struct tool_syntax *syntax = reply->syntax;
    struct grammar_builder *builder = reply->builder;
    if (!syntax->format->stands_alone) {
        return allows_text ? build_text(reply) : reply->gap;
    }
    if (!allows_text || !syntax->parts[TOOL_PREFACE_OPEN]) {
        return GRAMMAR_EMPTY;
    }

    grammar_node text = free_text_of_reply(builder, &syntax->parts[TOOL_PREFACE_CLOSE], 1);
    return CHOICE(
        builder, GRAMMAR_EMPTY,
        SEQUENCE(builder, part(reply, TOOL_PREFACE_OPEN), text, part(reply, TOOL_PREFACE_CLOSE)));
}

static bool build_plain_reply(const struct reply_builder *reply, json_t *schema, grammar_node *out)
{
    grammar_node text = GRAMMAR_NOTHING;
    if (!schema) {
        text = build_text(reply);
    } else if (notation_json(&reply->notation, schema, &text, reply->error)) {
        text = SEQUENCE(reply->builder, reply->gap, text);
    } else {
        return error_prefix(reply->error, "json_schema");
    }

    /* The marker is optional, because what sets thinking apart may have taken it already. */
    grammar_node opening = CHOICE(reply->builder, GRAMMAR_EMPTY, part(reply, TOOL_REPLY_OPEN));
    *out = SEQUENCE(reply->builder, opening, text);
    return true;
}

static struct grammar *compile(const struct reply_builder *reply, const json_t *terms)
{
    const json_t *tools = json_object_get(terms, "tools");
    json_t *text_schema = json_object_get(terms, "text_schema");
    struct tool_choice choice = {
        .kind = (enum tool_choice_kind)json_integer_value(json_object_get(terms, "choice"))};
    const char *only = json_string_value(json_object_get(terms, "name"));
    bool is_forced = tool_choice_forces(&choice);

    grammar_node plain = GRAMMAR_NOTHING;
    grammar_node call = GRAMMAR_NOTHING;
    if ((!is_forced && !build_plain_reply(reply, text_schema, &plain)) ||
        (choice.kind != TOOL_CHOICE_NONE && !build_call(reply, tools, only, &call))) {
        return NULL;
    }

    bool allows_several = !only && json_is_true(json_object_get(terms, "several"));
    grammar_node calling =
        SEQUENCE(reply->builder, build_preface(reply, !is_forced && !text_schema),
                 build_calls(reply, call, allows_several));
    return grammar_compile(reply->builder, CHOICE(reply->builder, plain, calling), reply->error);
}

void reply_grammar_describe(const struct reply_terms *terms, struct buffer *out)
{
    /* Threads share the markers, so their reference count is left alone. */
    json_t *head =
        json_pack("{sI so si ss? sb}", "format", (json_int_t)terms->syntax->format_index, "markers",
                  json_deep_copy(terms->syntax->markers), "choice", (int)terms->choice->kind,
                  "name", terms->choice->name, "several", terms->allows_several);
    json_append(out, head);
    json_decref(head);

    buffer_truncate(out, out->size - strlen("}"));
    if (terms->text_schema_json) {
        buffer_append_format(out, ",\"text_schema\":%s", terms->text_schema_json);
    }
    buffer_append_format(out, ",\"tools\":%s}", terms->tools_json);
}

struct grammar *reply_grammar_compile(const char *text, size_t size, struct error *error)
{
    json_t *terms = json_parse(text, size, JSON_ALLOW_NUL, error);
    if (!terms) {
        error->code = ERROR_BAD_SETTING;
        return NULL;
    }

    struct tool_syntax *syntax =
        tool_syntax_create((size_t)json_integer_value(json_object_get(terms, "format")),
                           json_object_get(terms, "markers"));
    struct reply_builder reply = {
        .builder = grammar_builder_create(), .syntax = syntax, .error = error};
    reply.gap = build_gap(reply.builder);
    reply.id = build_id(reply.builder);
    notation_init(&reply.notation, reply.builder, syntax, reply.gap);

    struct grammar *grammar = compile(&reply, terms);
    grammar_builder_free(reply.builder);
    tool_syntax_free(syntax);
    json_decref(terms);
    return grammar;
}
