/* Recursive descent, straight into a grammar builder. A line break ends a rule, except inside
 * parentheses, after ::=, and next to a bar. */
#include "grammar/gbnf.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "grammar/scanner.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

struct named_rule {
    char *name;
    grammar_node node;
    size_t first_offset_bytes;
    bool is_defined;
};

struct parser {
    struct scanner scanner;
    struct grammar_builder *builder;
    json_t *rule_indices; /* by name */
    struct named_rule *rules;
    size_t rule_count;
    size_t rule_capacity;
};

struct node_list {
    grammar_node *nodes;
    size_t count;
    size_t capacity;
};

static bool read_choice(struct parser *parser, grammar_node *out);

static void push_node(struct node_list *list, grammar_node node)
{
    list->nodes = memory_grow(list->nodes, &list->capacity, list->count + 1, sizeof *list->nodes);
    list->nodes[list->count++] = node;
}

static bool at_line_end(const struct scanner *scanner)
{
    return scanner_peek(scanner, 0) == SCANNER_END || scanner_sees_any(scanner, "\r\n");
}

/* Skips comments too. */
static void skip_space(struct scanner *scanner, bool across_lines)
{
    const char *space = across_lines ? " \t\r\n" : " \t";

    scanner_skip(scanner, space);
    while (scanner_sees(scanner, "#")) {
        while (!at_line_end(scanner)) {
            scanner->offset_bytes++;
        }
        scanner_skip(scanner, space);
    }
}

static void skip_space_in_rule(struct scanner *scanner)
{
    skip_space(scanner, scanner->depth > 0);
}

/* Takes a name, which must be there. The pointer lasts until the next name is read. */
static struct named_rule *read_name(struct parser *parser)
{
    size_t start = parser->scanner.offset_bytes;
    size_t size = scanner_skip(&parser->scanner, NAME_BYTES);
    char *name = memory_copy(parser->scanner.text + start, size);

    const json_t *index = json_object_get(parser->rule_indices, name);
    if (index != NULL) {
        free(name);
        return &parser->rules[json_integer_value(index)];
    }

    json_object_set_new(parser->rule_indices, name, json_integer((json_int_t)parser->rule_count));
    parser->rules = memory_grow(parser->rules, &parser->rule_capacity, parser->rule_count + 1,
                                sizeof *parser->rules);

    struct named_rule *rule = &parser->rules[parser->rule_count++];
    *rule = (struct named_rule){name, grammar_rule(parser->builder, name), start, false};
    return rule;
}

static bool read_escape(struct scanner *scanner, uint32_t *character)
{
    static const char letters[] = "nrt\\\"[]-^";
    static const char meanings[] = "\n\r\t\\\"[]-^";

    if (scanner_sees_any(scanner, "xuU")) {
        scanner->offset_bytes++;
        return scanner_hexadecimal_escape(scanner, character);
    }
    if (!scanner_sees_any(scanner, letters)) {
        return scanner_fail(scanner, scanner->offset_bytes - 1,
                            "unknown escape; write \\\\ for a backslash");
    }

    *character = (uint32_t)meanings[strchr(letters, (int)scanner_character(scanner)) - letters];
    return true;
}

/* Reads a character of the literal or class that opened at `start`. */
static bool read_character(struct scanner *scanner, size_t start, uint32_t *character)
{
    if (scanner_peek(scanner, 0) == SCANNER_END) {
        return scanner_fail(scanner, start, "this %c is never closed", scanner->text[start]);
    }

    /* It could mean both characters, or be how an editor saved a \n. */
    if (scanner_sees(scanner, "\r\n")) {
        return scanner_fail(
            scanner, start,
            "this %c is still open at a CRLF line break; close it, or write \\r or \\n",
            scanner->text[start]);
    }

    if (scanner_accept(scanner, "\\")) {
        return read_escape(scanner, character);
    }
    *character = scanner_character(scanner);
    return true;
}

static bool read_literal(struct parser *parser, size_t start, grammar_node *out)
{
    struct buffer bytes = {0};
    bool ok = true;

    while (ok && !scanner_accept(&parser->scanner, "\"")) {
        size_t offset = parser->scanner.offset_bytes;
        uint32_t character = 0;
        ok = read_character(&parser->scanner, start, &character);

        if (ok && !utf8proc_codepoint_valid((utf8proc_int32_t)character)) {
            ok = scanner_fail(&parser->scanner, offset,
                              "a surrogate is not a character; write \\U and 8 digits");
        }
        utf8_append_character(&bytes, (int32_t)character);
    }

    *out = grammar_literal(parser->builder, buffer_string(&bytes), bytes.size);
    buffer_free(&bytes);
    return ok;
}

static bool read_range(struct scanner *scanner, size_t class_start, struct code_range *range)
{
    size_t start = scanner->offset_bytes;
    if (!read_character(scanner, class_start, &range->first)) {
        return false;
    }

    range->last = range->first;
    if (scanner_sees(scanner, "-]") || !scanner_accept(scanner, "-")) {
        return true;
    }
    return read_character(scanner, class_start, &range->last) &&
           (range->first <= range->last ||
            scanner_fail(scanner, start, "the range runs backwards"));
}

static bool read_class(struct parser *parser, size_t start, grammar_node *out)
{
    bool negated = scanner_accept(&parser->scanner, "^");
    struct code_range *ranges = NULL;
    size_t count = 0;
    size_t capacity = 0;
    bool ok = true;

    while (ok && !scanner_accept(&parser->scanner, "]")) {
        ranges = memory_grow(ranges, &capacity, count + 1, sizeof *ranges);
        ok = read_range(&parser->scanner, start, &ranges[count++]);
    }

    if (ok) {
        *out = grammar_characters(parser->builder, ranges, count, negated);
    }
    free(ranges);
    return ok;
}

static bool read_group(struct parser *parser, size_t start, grammar_node *out)
{
    struct scanner *scanner = &parser->scanner;
    if (!scanner_enter(scanner, start) || !read_choice(parser, out)) {
        return false;
    }

    scanner->depth--;
    return scanner_accept(scanner, ")") || scanner_fail(scanner, start, "this ( is never closed");
}

static bool read_atom(struct parser *parser, grammar_node *out)
{
    struct scanner *scanner = &parser->scanner;
    size_t start = scanner->offset_bytes;

    if (scanner_accept(scanner, "\"")) {
        return read_literal(parser, start, out);
    }
    if (scanner_accept(scanner, "[")) {
        return read_class(parser, start, out);
    }
    if (scanner_accept(scanner, "(")) {
        return read_group(parser, start, out);
    }
    if (scanner_accept(scanner, ".")) {
        *out = grammar_characters(parser->builder, NULL, 0, true);
        return true;
    }
    if (scanner_sees_any(scanner, NAME_BYTES)) {
        *out = read_name(parser)->node;
        return true;
    }

    if (scanner_sees(scanner, "<") || scanner_sees(scanner, "!<")) {
        return scanner_fail(scanner, start, "matching a token, as <...>, is not supported");
    }
    if (scanner_sees(scanner, "::=")) {
        return scanner_fail(scanner, start, "::= inside a rule; the rule before it is unfinished");
    }
    return scanner_fail(scanner, start, "expected a \"literal\", [class], (group), dot or name");
}

/* Reads {m}, {m,} or {m,n}, whose opening brace was just taken. */
static bool read_count(struct scanner *scanner, uint32_t *least, uint32_t *most)
{
    size_t start = scanner->offset_bytes - 1;

    skip_space_in_rule(scanner);
    bool has_least = scanner_number(scanner, 10, SIZE_MAX, least) > 0;
    *most = *least;

    skip_space_in_rule(scanner);
    if (scanner_accept(scanner, ",")) {
        skip_space_in_rule(scanner);
        if (scanner_number(scanner, 10, SIZE_MAX, most) == 0) {
            *most = GRAMMAR_UNBOUNDED;
        }
        skip_space_in_rule(scanner);
    }

    if (!has_least || !scanner_accept(scanner, "}")) {
        return scanner_fail(scanner, start, "expected {m}, {m,} or {m,n}");
    }
    return *least <= *most || scanner_fail(scanner, start, "the least count is above the greatest");
}

/* Reads an atom, its quantifiers, and the space after them. */
static bool read_piece(struct parser *parser, grammar_node *out)
{
    struct scanner *scanner = &parser->scanner;
    if (!read_atom(parser, out)) {
        return false;
    }

    skip_space_in_rule(scanner);
    while (scanner_sees_any(scanner, "*+?{")) {
        uint32_t sign = scanner_character(scanner);
        uint32_t least = sign == '+' ? 1 : 0;
        uint32_t most = sign == '?' ? 1 : GRAMMAR_UNBOUNDED;
        if (sign == '{' && !read_count(scanner, &least, &most)) {
            return false;
        }

        *out = grammar_repeat(parser->builder, *out, least, most);
        skip_space_in_rule(scanner);
    }
    return true;
}

static bool read_sequence(struct parser *parser, grammar_node *out)
{
    struct scanner *scanner = &parser->scanner;
    struct node_list pieces = {0};
    bool ok = true;

    skip_space(scanner, true);
    while (ok && !at_line_end(scanner) && !scanner_sees_any(scanner, "|)")) {
        grammar_node piece = GRAMMAR_NOTHING;
        ok = read_piece(parser, &piece);
        push_node(&pieces, piece);
    }

    *out = grammar_sequence(parser->builder, pieces.nodes, pieces.count);
    free(pieces.nodes);
    return ok;
}

/* Takes a bar, even one that starts a later line. */
static bool accept_bar(struct scanner *scanner)
{
    struct scanner ahead = *scanner;
    skip_space(&ahead, true);
    if (!scanner_accept(&ahead, "|")) {
        return false;
    }

    *scanner = ahead;
    return true;
}

static bool read_choice(struct parser *parser, grammar_node *out)
{
    struct node_list branches = {0};
    bool ok = true;

    do {
        grammar_node branch = GRAMMAR_NOTHING;
        ok = read_sequence(parser, &branch);
        push_node(&branches, branch);
    } while (ok && accept_bar(&parser->scanner));

    *out = grammar_choice(parser->builder, branches.nodes, branches.count);
    free(branches.nodes);
    return ok;
}

static bool read_rule(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;
    size_t start = scanner->offset_bytes;
    if (!scanner_sees_any(scanner, NAME_BYTES)) {
        return scanner_fail(scanner, start,
                            "expected a rule's name; to continue a rule, put it in parentheses");
    }

    struct named_rule *rule = read_name(parser);
    skip_space(scanner, false);
    if (!scanner_accept(scanner, "::=")) {
        return scanner_fail(scanner, scanner->offset_bytes, "expected ::= after \"%s\"",
                            rule->name);
    }
    if (rule->is_defined) {
        return scanner_fail(scanner, start, "rule \"%s\" is defined twice", rule->name);
    }
    rule->is_defined = true;

    grammar_node node = rule->node;
    grammar_node body = GRAMMAR_NOTHING;
    if (!read_choice(parser, &body)) {
        return false;
    }
    if (!at_line_end(scanner)) {
        return scanner_fail(scanner, scanner->offset_bytes, "this ) closes nothing");
    }

    grammar_define(parser->builder, node, body);
    return grammar_builder_check(parser->builder, scanner->error);
}

static struct grammar *read_grammar(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;

    skip_space(scanner, true);
    while (scanner_peek(scanner, 0) != SCANNER_END) {
        if (!read_rule(parser)) {
            return NULL;
        }
        skip_space(scanner, true);
    }

    const struct named_rule *root = NULL;
    for (size_t i = 0; i < parser->rule_count; i++) {
        const struct named_rule *rule = &parser->rules[i];
        if (!rule->is_defined) {
            scanner_fail(scanner, rule->first_offset_bytes, "rule \"%s\" is not defined",
                         rule->name);
            return NULL;
        }
        if (strcmp(rule->name, "root") == 0) {
            root = rule;
        }
    }

    if (root == NULL) {
        error_set(scanner->error, ERROR_BAD_SETTING, "there is no rule named \"root\"");
        return NULL;
    }
    return grammar_compile(parser->builder, root->node, scanner->error);
}

struct grammar *gbnf_compile(const char *text, size_t size, struct error *error)
{
    size_t mark_size = utf8_mark_size(text, size);
    struct parser parser = {
        .scanner = {text + mark_size, size - mark_size, .names_lines = true, .error = error},
        .builder = grammar_builder_create(),
        .rule_indices = json_object(),
    };

    struct grammar *grammar = scanner_check(&parser.scanner) ? read_grammar(&parser) : NULL;

    for (size_t i = 0; i < parser.rule_count; i++) {
        free(parser.rules[i].name);
    }
    free(parser.rules);
    json_decref(parser.rule_indices);
    grammar_builder_free(parser.builder);
    return grammar;
}
