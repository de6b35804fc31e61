#include "grammar/tools/notation.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "grammar/schema/schema.h"
#include "grammar/tools/free_text.h"
#include "grammar/tools/offer.h"

/* Templates print Python's values, so models learn these too. */
static void allow_python_words(struct schema_text *text)
{
    struct grammar_builder *builder = text->builder;
    text->null_word = CHOICE(builder, text->null_word, grammar_string(builder, "None"));
    text->true_word = CHOICE(builder, text->true_word, grammar_string(builder, "True"));
    text->false_word = CHOICE(builder, text->false_word, grammar_string(builder, "False"));
}

/* A string that has a pattern or a greatest length cannot be kept from spelling the ending by its
 * own grammar. So it does without the < with which every ending that is text begins. */
static void end_strings_with(struct schema_text *text, const char *ending)
{
    schema_text_unescape(text, tool_is_mark(ending[0]) ? "" : "<");
    text->ending = ending;
    text->free_strings[0] = free_text_of_string(text->builder, ending, true);
    text->free_strings[1] = free_text_of_string(text->builder, ending, false);
}

static void init_quoted(struct notation *notation, const char *quote)
{
    struct schema_text *values = &notation->values;
    struct grammar_builder *builder = values->builder;
    values->gap = GRAMMAR_EMPTY;
    values->comma = grammar_string(builder, ",");
    values->colon = grammar_string(builder, ":");
    values->of_keys = &notation->keys;
    values->of_members = values;

    notation->keys = *values;
    notation->keys.quote = GRAMMAR_EMPTY;
    schema_text_unescape(&notation->keys, ":{}<\n");

    values->quote = grammar_string(builder, quote);
    end_strings_with(values, quote);
    notation->arguments = values;
}

/* What closes one argument and opens the next takes the place of the comma. */
static void init_tagged(struct notation *notation, char *const *parts, grammar_node gap)
{
    struct schema_text *keys = &notation->keys;
    struct grammar_builder *builder = keys->builder;
    keys->gap = keys->quote = GRAMMAR_EMPTY;
    keys->object_open = grammar_string(builder, parts[TOOL_KEY_OPEN]);
    keys->colon = grammar_string(builder, parts[TOOL_KEY_CLOSE]);
    keys->object_close = SEQUENCE(builder, grammar_string(builder, parts[TOOL_VALUE_CLOSE]), gap);
    keys->comma = SEQUENCE(builder, keys->object_close, keys->object_open);
    keys->of_members = &notation->values;
    schema_text_unescape(keys, "<>\"\n");

    struct schema_text *values = &notation->values;
    values->quote = GRAMMAR_EMPTY;
    values->of_keys = values->of_members = &notation->json;
    end_strings_with(values, parts[TOOL_VALUE_CLOSE]);
    notation->arguments = keys;
}

void notation_init(struct notation *notation, struct grammar_builder *builder,
                   const struct tool_syntax *syntax, grammar_node gap)
{
    struct schema_text json = schema_text_create(builder);
    *notation = (struct notation){
        .json = json,
        .keys = json,
        .values = json,
        .arguments = &notation->json,
        .sorts_keys = syntax->format->sorts_keys,
    };
    allow_python_words(&notation->values);

    if (syntax->parts[TOOL_QUOTE]) {
        init_quoted(notation, syntax->parts[TOOL_QUOTE]);
    } else if (syntax->parts[TOOL_KEY_OPEN]) {
        init_tagged(notation, syntax->parts, gap);
    }
}

/* As Jinja's dictsort. */
static int compare_keys(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int order = strcasecmp(a, b);
    return order != 0 ? order : strcmp(a, b);
}

/* The depth is bounded by that of jansson's parser. */
static void sort_keys(json_t *node)
{
    for (size_t i = 0; i < json_array_size(node); i++) {
        sort_keys(json_array_get(node, i));
    }
    if (json_object_size(node) == 0) {
        return;
    }

    json_t *members = json_copy(node);
    const char **keys = memory_allocate(json_object_size(members), sizeof *keys);
    size_t count = 0;
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        keys[count++] = json_object_iter_key(at);
    }
    qsort(keys, count, sizeof *keys, compare_keys);

    json_object_clear(node);
    for (size_t i = 0; i < count; i++) {
        json_t *member = json_object_get(members, keys[i]);
        sort_keys(member);
        json_object_set(node, keys[i], member);
    }
    free(keys);
    json_decref(members);
}

static bool build_arguments(const struct schema_text *text, const json_t *tool, bool sorts_keys,
                            grammar_node *out, struct error *error)
{
    json_t *schema = tool_parameters(tool);
    if (sorts_keys) {
        sort_keys(schema);
    }

    bool ok = schema_build(text, schema, true, out, error);
    json_decref(schema);
    return ok;
}

bool notation_arguments(const struct notation *notation, const json_t *tool, grammar_node *out,
                        struct error *error)
{
    return build_arguments(notation->arguments, tool, notation->sorts_keys, out, error);
}

bool notation_json(const struct notation *notation, json_t *schema, grammar_node *out,
                   struct error *error)
{
    return schema_build(&notation->json, schema, false, out, error);
}

struct grammar *notation_compile_json(const json_t *tool, struct error *error)
{
    struct grammar_builder *builder = grammar_builder_create();
    struct schema_text json = schema_text_create(builder);

    grammar_node root = GRAMMAR_NOTHING;
    bool ok = build_arguments(&json, tool, false, &root, error);
    ok = ok && (grammar_has_text(builder, root) ||
                error_set(error, ERROR_BAD_SETTING,
                          "arguments are an object, and the schema allows none"));
    struct grammar *grammar = ok ? grammar_compile(builder, root, error) : NULL;
    grammar_builder_free(builder);
    return grammar;
}
