/* Recursive descent over Python's syntax. Each function adds what it reads to a parent before it
 * can fail, so freeing the root frees everything. */
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "grammar/characters.h"
#include "grammar/properties.h"
#include "grammar/regex_tree.h"
#include "grammar/scanner.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    MAX_PATTERN_BYTES = 1 << 16,
    MAX_UNICODE_CLASSES = 200,
};

struct flags {
    bool ignores_case;
    bool dot_takes_all;
    bool is_unicode;
};

struct parser {
    struct scanner scanner;
    struct flags flags;
    size_t unicode_class_count;
};

/* What read_member gives for a class such as \d, which cannot end a range. */
static const uint32_t many_characters = UINT32_MAX;

static const struct {
    const char *opening;
    const char *name;
} unsupported_syntax[] = {
    {"(?=", "look-ahead"},      {"(?!", "look-ahead"},          {"(?<=", "look-behind"},
    {"(?<!", "look-behind"},    {"(?P=", "a back-reference"},   {"\\k", "a back-reference"},
    {"(?>", "an atomic group"}, {"(?(", "a conditional group"}, {"(?#", "a comment"},
    {"\\b", "a word boundary"}, {"\\B", "a word boundary"},     {"\\N", "a character name"},
};

static bool read_choice(struct parser *parser, struct regex_node *parent);

static struct regex_node *add_node(struct regex_node *parent, enum regex_kind kind, size_t offset)
{
    struct regex_node *node = regex_node_new(kind, offset);
    regex_node_add(parent, node);
    return node;
}

static bool check_supported(const struct scanner *scanner)
{
    for (size_t i = 0; i < ARRAY_LENGTH(unsupported_syntax); i++) {
        if (scanner_sees(scanner, unsupported_syntax[i].opening)) {
            return scanner_fail(scanner, scanner->offset_bytes, "%s, %s, is not supported",
                                unsupported_syntax[i].name, unsupported_syntax[i].opening);
        }
    }
    return true;
}

/* Outside brackets, digits are octal only if they start with 0 or there are three of them. */
static bool read_octal(struct scanner *scanner, bool in_brackets, uint32_t *character)
{
    size_t start = scanner->offset_bytes - 1;
    bool starts_with_zero = scanner_sees(scanner, "0");
    size_t digits = scanner_number(scanner, 8, 3, character);

    if (!in_brackets && !starts_with_zero && digits < 3) {
        return scanner_fail(scanner, start, "a back-reference is not supported");
    }
    return (digits > 0 && *character <= 0377) ||
           scanner_fail(scanner, start, "an octal escape runs from \\0 to \\377");
}

/* Reads a character, escaped or not. */
static bool read_character(struct scanner *scanner, bool in_brackets, uint32_t *character)
{
    static const char letters[] = "abfnrtv";
    static const char controls[] = "\a\b\f\n\r\t\v";
    size_t start = scanner->offset_bytes;

    if (scanner_accept(scanner, "\\")) {
        int next = scanner_peek(scanner, 0);
        if (next == SCANNER_END) {
            return scanner_fail(scanner, start, "the pattern ends in a backslash");
        }
        if (scanner_sees_any(scanner, DIGITS)) {
            return read_octal(scanner, in_brackets, character);
        }
        if (scanner_sees_any(scanner, "xuU")) {
            scanner->offset_bytes++;
            return scanner_hexadecimal_escape(scanner, character);
        }
        if (scanner_sees_any(scanner, letters)) {
            scanner->offset_bytes++;
            *character = (uint32_t)controls[strchr(letters, next) - letters];
            return true;
        }
        if (scanner_sees_any(scanner, LETTERS)) {
            scanner->offset_bytes = start;
            return check_supported(scanner) &&
                   scanner_fail(scanner, start, "unknown escape \\%c", next);
        }
    }

    *character = scanner_character(scanner);
    return true;
}

/* Reads what follows \p or \P: a letter, or a name in braces. */
static bool read_property(struct scanner *scanner, size_t start, bool largest,
                          struct range_set *set)
{
    bool has_braces = scanner_accept(scanner, "{");
    const char *text = scanner->text + scanner->offset_bytes;
    size_t size = 0;
    if (has_braces) {
        size = scanner_skip(scanner, LETTERS DIGITS " -_=");
    } else if (scanner_sees_any(scanner, LETTERS)) {
        scanner->offset_bytes++;
        size = 1;
    }
    if (size == 0 || (has_braces && !scanner_accept(scanner, "}"))) {
        return scanner_fail(scanner, start, "expected a Unicode class, such as \\p{L} or \\p{Han}");
    }

    struct buffer name = {0};
    buffer_append(&name, text, size);
    bool ok =
        properties_add_class(set, name.data, largest) ||
        scanner_fail(scanner, start, "\"%s\" is not a general category or a script", name.data);
    buffer_free(&name);
    return ok;
}

/* Reads a class such as \d or \p{L}, at the size that characters_add_class describes. */
static bool read_class(struct parser *parser, bool negated, struct range_set *set)
{
    struct scanner *scanner = &parser->scanner;
    size_t start = scanner->offset_bytes++;
    char letter = (char)scanner_character(scanner);
    bool is_property = letter == 'p' || letter == 'P';
    if (!is_property && !parser->flags.is_unicode) {
        characters_add_class(set, letter, negated);
        return true;
    }
    if (++parser->unicode_class_count > MAX_UNICODE_CLASSES) {
        return scanner_fail(scanner, start, "a pattern may have at most %d Unicode classes",
                            MAX_UNICODE_CLASSES);
    }

    bool is_complement = letter < 'a';
    bool largest = negated != is_complement;
    struct range_set members = {0};
    if (!is_property) {
        properties_add_shorthand(&members, (char)(is_complement ? letter - 'A' + 'a' : letter),
                                 largest);
    } else if (!read_property(scanner, start, largest, &members)) {
        return false;
    }

    /* Dialects disagree on whether ignoring case widens a class. */
    if (parser->flags.ignores_case && largest) {
        properties_add_other_cases(&members, true);
    }
    if (is_complement) {
        characters_invert(&members);
    }
    characters_add_all(set, &members);
    range_set_free(&members);
    return true;
}

static void add_span(const struct parser *parser, bool negated, struct range_set *set,
                     uint32_t first, uint32_t last)
{
    struct range_set span = {0};
    characters_add(&span, first, last);
    if (parser->flags.ignores_case) {
        properties_add_other_cases(&span, negated);
    }
    characters_add_all(set, &span);
    range_set_free(&span);
}

/* Reads a character or a class, and adds it to the set. */
static bool read_member(struct parser *parser, bool in_brackets, bool negated,
                        struct range_set *set, uint32_t *character)
{
    struct scanner ahead = parser->scanner;
    if (scanner_accept(&ahead, "\\") && scanner_sees_any(&ahead, "dDwWsSpP")) {
        *character = many_characters;
        return read_class(parser, negated, set);
    }

    if (!read_character(&parser->scanner, in_brackets, character)) {
        return false;
    }
    add_span(parser, negated, set, *character, *character);
    return true;
}

/* Python reads [:alpha:] as its separate characters, which nobody means. */
static bool sees_posix_class(struct scanner ahead)
{
    return scanner_accept(&ahead, "[:") && scanner_skip(&ahead, LETTERS) > 0 &&
           scanner_sees(&ahead, ":]");
}

static bool read_range(struct parser *parser, bool negated, struct range_set *set)
{
    struct scanner *scanner = &parser->scanner;
    size_t start = scanner->offset_bytes;
    if (sees_posix_class(*scanner)) {
        return scanner_fail(scanner, start, "a POSIX class is not supported");
    }

    uint32_t first = 0;
    if (!read_member(parser, true, negated, set, &first)) {
        return false;
    }

    int after_dash = scanner_peek(scanner, 1);
    if (after_dash == ']' || after_dash == SCANNER_END || !scanner_accept(scanner, "-")) {
        return true;
    }

    uint32_t last = 0;
    if (!read_member(parser, true, negated, set, &last)) {
        return false;
    }
    if (first == many_characters || last == many_characters) {
        return scanner_fail(scanner, start, "a range cannot end at a class; write \\- for a dash");
    }
    if (first > last) {
        return scanner_fail(scanner, start, "the range runs backwards");
    }

    add_span(parser, negated, set, first, last);
    return true;
}

static bool read_brackets(struct parser *parser, struct regex_node *node)
{
    struct scanner *scanner = &parser->scanner;
    bool negated = scanner_accept(scanner, "^");

    /* A ] that comes first is a member. */
    do {
        if (scanner_peek(scanner, 0) == SCANNER_END) {
            return scanner_fail(scanner, node->offset_bytes, "this [ is never closed");
        }
        if (!read_range(parser, negated, &node->characters)) {
            return false;
        }
    } while (!scanner_accept(scanner, "]"));

    if (negated) {
        characters_invert(&node->characters);
    }
    return true;
}

static void read_flag_letters(struct parser *parser, bool value)
{
    for (;;) {
        if (scanner_accept(&parser->scanner, "i")) {
            parser->flags.ignores_case = value;
        } else if (scanner_accept(&parser->scanner, "s")) {
            parser->flags.dot_takes_all = value;
        } else if (scanner_accept(&parser->scanner, "u")) {
            parser->flags.is_unicode = value;
        } else {
            return;
        }
    }
}

/* Reads groups such as (?i), which hold for the whole pattern. */
static void read_opening_flags(struct parser *parser)
{
    for (;;) {
        struct scanner ahead = parser->scanner;
        if (!scanner_accept(&ahead, "(?") || scanner_skip(&ahead, "isu") == 0 ||
            !scanner_accept(&ahead, ")")) {
            return;
        }
        scanner_accept(&parser->scanner, "(?");
        read_flag_letters(parser, true);
        parser->scanner = ahead;
    }
}

/* Reads the flags of a group such as (?i-s:x), and the colon. */
static bool read_group_flags(struct parser *parser, size_t start)
{
    struct scanner *scanner = &parser->scanner;
    read_flag_letters(parser, true);
    if (scanner_accept(scanner, "-")) {
        read_flag_letters(parser, false);
    }

    if (scanner_sees_any(scanner, "aLmx")) {
        return scanner_fail(scanner, start, "a flag, (?%c, is not supported",
                            scanner_peek(scanner, 0));
    }
    if (scanner_sees(scanner, ")")) {
        return scanner_fail(scanner, start,
                            "a flag is supported only at the start, or for a group: (?i:text)");
    }
    return scanner_accept(scanner, ":") || scanner_fail(scanner, start, "unknown kind of group");
}

static bool read_group_kind(struct parser *parser, size_t start)
{
    struct scanner *scanner = &parser->scanner;
    if (!scanner_accept(scanner, "?")) {
        return true;
    }

    if (scanner_accept(scanner, "P<") || scanner_accept(scanner, "<")) {
        bool is_named = !scanner_sees_any(scanner, DIGITS) &&
                        scanner_skip(scanner, LETTERS DIGITS "_") > 0 &&
                        scanner_accept(scanner, ">");
        return is_named || scanner_fail(scanner, start, "expected a group's name, then >");
    }
    return read_group_flags(parser, start);
}

static bool read_group(struct parser *parser, size_t start, struct regex_node *sequence)
{
    struct scanner *scanner = &parser->scanner;
    struct flags outer_flags = parser->flags;
    if (!scanner_enter(scanner, start) || !read_group_kind(parser, start) ||
        !read_choice(parser, sequence)) {
        return false;
    }

    parser->flags = outer_flags;
    scanner->depth--;
    return scanner_accept(scanner, ")") || scanner_fail(scanner, start, "this ( is never closed");
}

static bool read_atom(struct parser *parser, struct regex_node *sequence)
{
    struct scanner *scanner = &parser->scanner;
    size_t start = scanner->offset_bytes;
    if (!check_supported(scanner)) {
        return false;
    }

    if (scanner_accept(scanner, "(")) {
        return read_group(parser, start, sequence);
    }
    if (scanner_accept(scanner, "^") || scanner_accept(scanner, "\\A")) {
        add_node(sequence, REGEX_START, start);
        return true;
    }
    if (scanner_accept(scanner, "$") || scanner_accept(scanner, "\\Z")) {
        add_node(sequence, REGEX_END, start);
        return true;
    }

    struct regex_node *node = add_node(sequence, REGEX_CHARACTER, start);
    if (scanner_accept(scanner, "[")) {
        return read_brackets(parser, node);
    }
    if (scanner_accept(scanner, ".")) {
        if (!parser->flags.dot_takes_all) {
            characters_add(&node->characters, '\n', '\n');
        }
        characters_invert(&node->characters);
        return true;
    }

    uint32_t character = 0;
    return read_member(parser, false, false, &node->characters, &character);
}

/* A brace that does not start a count is an ordinary character. */
static bool accept_count(struct scanner *scanner, uint32_t *least, uint32_t *most)
{
    struct scanner ahead = *scanner;
    if (!scanner_accept(&ahead, "{") || scanner_sees(&ahead, "}")) {
        return false;
    }

    scanner_number(&ahead, 10, SIZE_MAX, least);
    *most = *least;
    if (scanner_accept(&ahead, ",") && scanner_number(&ahead, 10, SIZE_MAX, most) == 0) {
        *most = GRAMMAR_UNBOUNDED;
    }
    if (!scanner_accept(&ahead, "}")) {
        return false;
    }

    *scanner = ahead;
    return true;
}

static bool accept_quantifier(struct scanner *scanner, uint32_t *least, uint32_t *most)
{
    if (!scanner_sees_any(scanner, "*+?")) {
        return accept_count(scanner, least, most);
    }

    uint32_t sign = scanner_character(scanner);
    *least = sign == '+' ? 1 : 0;
    *most = sign == '?' ? 1 : GRAMMAR_UNBOUNDED;
    return true;
}

/* Reads an atom and its quantifier, if it has one. */
static bool read_piece(struct parser *parser, struct regex_node *sequence)
{
    struct scanner *scanner = &parser->scanner;
    uint32_t least = 0;
    uint32_t most = 0;

    size_t start = scanner->offset_bytes;
    if (accept_quantifier(scanner, &least, &most)) {
        return scanner_fail(scanner, start, "nothing to repeat");
    }
    if (!read_atom(parser, sequence)) {
        return false;
    }

    start = scanner->offset_bytes;
    if (!accept_quantifier(scanner, &least, &most)) {
        return true;
    }
    if (least > most) {
        return scanner_fail(scanner, start, "the least count is above the greatest");
    }
    if (scanner_sees(scanner, "+")) {
        return scanner_fail(scanner, start, "a possessive quantifier is not supported");
    }

    /* Laziness changes which match is found, not whether there is one. */
    scanner_accept(scanner, "?");

    struct regex_node *atom = sequence->children[--sequence->child_count];
    struct regex_node *repeat = add_node(sequence, REGEX_REPEAT, start);
    repeat->least = least;
    repeat->most = most;
    regex_node_add(repeat, atom);
    return true;
}

static bool read_choice(struct parser *parser, struct regex_node *parent)
{
    struct scanner *scanner = &parser->scanner;
    struct regex_node *choice = add_node(parent, REGEX_CHOICE, scanner->offset_bytes);

    do {
        struct regex_node *sequence = add_node(choice, REGEX_SEQUENCE, scanner->offset_bytes);
        while (scanner_peek(scanner, 0) != SCANNER_END && !scanner_sees_any(scanner, "|)")) {
            if (!read_piece(parser, sequence)) {
                return false;
            }
        }
    } while (scanner_accept(scanner, "|"));
    return true;
}

static struct regex_node *any_text(size_t offset_bytes)
{
    struct regex_node *repeat = regex_node_new(REGEX_REPEAT, offset_bytes);
    repeat->most = GRAMMAR_UNBOUNDED;

    struct regex_node *character = add_node(repeat, REGEX_CHARACTER, offset_bytes);
    characters_add(&character->characters, 0, GRAMMAR_MAX_CODE_POINT);
    return repeat;
}

static const struct regex_node *find(const struct regex_node *node, enum regex_kind kind)
{
    const struct regex_node *found = node->kind == kind ? node : NULL;
    for (size_t i = 0; found == NULL && i < node->child_count; i++) {
        found = find(node->children[i], kind);
    }
    return found;
}

/* Removes the anchors from one end of a node, and under REGEX_SEARCH lets any text stand at that
 * end of the branches that have none. Returns what takes the node's place. */
static struct regex_node *settle_end(struct regex_node *node, enum regex_kind anchor,
                                     enum regex_scope scope)
{
    if (find(node, anchor) == NULL) {
        if (scope == REGEX_WHOLE) {
            return node;
        }

        struct regex_node *padded = regex_node_new(REGEX_SEQUENCE, node->offset_bytes);
        struct regex_node *padding = any_text(node->offset_bytes);
        regex_node_add(padded, anchor == REGEX_START ? padding : node);
        regex_node_add(padded, anchor == REGEX_START ? node : padding);
        return padded;
    }

    if (node->kind == anchor) {
        node->kind = REGEX_SEQUENCE;
    } else if (node->kind == REGEX_CHOICE) {
        for (size_t i = 0; i < node->child_count; i++) {
            node->children[i] = settle_end(node->children[i], anchor, scope);
        }
    } else if (node->kind == REGEX_SEQUENCE) {
        size_t outermost = anchor == REGEX_START ? 0 : node->child_count - 1;
        node->children[outermost] = settle_end(node->children[outermost], anchor, scope);
    }
    return node;
}

static bool check_no_anchor(const struct scanner *scanner, const struct regex_node *root,
                            enum regex_kind anchor)
{
    const struct regex_node *stray = find(root, anchor);
    return stray == NULL ||
           scanner_fail(scanner, stray->offset_bytes,
                        "an anchor is supported only at the %s of the pattern, and not repeated",
                        anchor == REGEX_START ? "start" : "end");
}

struct regex_node *regex_parse(const char *pattern, size_t size, enum regex_scope scope,
                               struct error *error)
{
    if (size > MAX_PATTERN_BYTES) {
        error_set(error, ERROR_BAD_SETTING, "%zu bytes is over the limit of %d", size,
                  MAX_PATTERN_BYTES);
        return NULL;
    }

    struct parser parser = {.scanner = {.text = pattern, .size = size, .error = error}};
    struct scanner *scanner = &parser.scanner;
    struct regex_node *root = regex_node_new(REGEX_SEQUENCE, 0);

    read_opening_flags(&parser);
    bool ok = scanner_check(scanner) && read_choice(&parser, root);
    if (ok && scanner->offset_bytes < size) {
        ok = scanner_fail(scanner, scanner->offset_bytes, "this ) closes nothing");
    }
    if (ok) {
        root = settle_end(root, REGEX_START, scope);
        root = settle_end(root, REGEX_END, scope);
        ok = check_no_anchor(scanner, root, REGEX_START) &&
             check_no_anchor(scanner, root, REGEX_END);
    }

    if (!ok) {
        regex_free(root);
        return NULL;
    }
    return root;
}
