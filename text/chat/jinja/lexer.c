#include "text/chat/jinja/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

#define DIGITS "0123456789"

struct lexer {
    struct jinja_pass *pass;
    struct jinja_span source;
    struct jinja_span rest; /* a NUL follows it, so looking one byte ahead is safe */
    struct lexeme *lexemes;
    size_t count;
    size_t capacity;
};

/* As Jinja does, makes every line end with "\n", and the last with nothing. */
static struct jinja_span normalize_lines(struct jinja_pass *pass, struct jinja_span source)
{
    char *bytes = pass_allocate(pass, source.size + 1, 1);
    size_t size = 0;
    for (size_t i = 0; i < source.size; i++) {
        if (source.bytes[i] == '\r') {
            bytes[size++] = '\n';
        } else if (source.bytes[i] != '\n' || i == 0 || source.bytes[i - 1] != '\r') {
            bytes[size++] = source.bytes[i];
        }
    }
    if (size > 0 && bytes[size - 1] == '\n') {
        bytes[--size] = '\0';
    }
    return (struct jinja_span){bytes, size};
}

static struct jinja_span advance(struct lexer *lexer, size_t size)
{
    struct jinja_span taken = span_part(lexer->rest, 0, size);
    for (size_t i = 0; i < size; i++) {
        lexer->pass->line += taken.bytes[i] == '\n';
    }
    lexer->rest = span_after(lexer->rest, size);
    return taken;
}

static bool take(struct lexer *lexer, const char *text)
{
    bool found = span_starts_with(lexer->rest, span_of(text));
    if (found) {
        advance(lexer, strlen(text));
    }
    return found;
}

static void skip_space(struct lexer *lexer)
{
    advance(lexer, lexer->rest.size - span_skip_space(lexer->rest).size);
}

static struct lexeme *emit(struct lexer *lexer, enum lexeme_kind kind, struct jinja_span text)
{
    lexer->lexemes = pass_grow(lexer->pass, lexer->lexemes, lexer->count, &lexer->capacity,
                               lexer->count + 1, sizeof *lexer->lexemes);
    struct lexeme *lexeme = &lexer->lexemes[lexer->count++];
    *lexeme = (struct lexeme){.kind = kind, .line = lexer->pass->line, .text = text};
    return lexeme;
}

/* Reads from `least` to `most` digits of an escape. */
static uint32_t read_code_point(struct lexer *lexer, uint32_t base, int least, int most)
{
    static const char digits[] = DIGITS "abcdef";
    uint32_t code_point = 0;
    int count = 0;
    for (; count < most; count++) {
        const char *digit = memchr(digits, tolower((unsigned char)lexer->rest.bytes[0]), base);
        if (digit == NULL) {
            break;
        }
        code_point = code_point * base + (uint32_t)(digit - digits);
        advance(lexer, 1);
    }

    if (count < least || code_point > 0x10FFFF || (code_point >= 0xD800 && code_point < 0xE000)) {
        pass_fail(lexer->pass, "an escape in a string is not a character");
    }
    return code_point;
}

/* Reads what follows a backslash. */
static void read_escape(struct lexer *lexer, struct composer *text)
{
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";

    unsigned char next = (unsigned char)lexer->rest.bytes[0];
    const char *letter = memchr(letters, next, sizeof letters - 1);
    if (letter != NULL) {
        advance(lexer, 1);
        composer_add(text, (struct jinja_span){&meanings[letter - letters], 1});
    } else if (next >= '0' && next <= '7') {
        composer_add_code_point(text, read_code_point(lexer, 8, 1, 3));
    } else if (take(lexer, "x")) {
        composer_add_code_point(text, read_code_point(lexer, 16, 2, 2));
    } else if (take(lexer, "u")) {
        composer_add_code_point(text, read_code_point(lexer, 16, 4, 4));
    } else if (take(lexer, "U")) {
        composer_add_code_point(text, read_code_point(lexer, 16, 8, 8));
    } else if (next == 'N' || next >= 0x80) {
        pass_fail(lexer->pass, "the escape \\%s is not supported",
                  span_to_string(lexer->pass, span_first(lexer->rest)));
    } else if (!take(lexer, "\n")) {
        composer_add_string(text, "\\");
    }
}

static void read_string(struct lexer *lexer)
{
    struct lexeme *lexeme = emit(lexer, LEXEME_LITERAL, span_of("a string"));
    const char *quote = advance(lexer, 1).bytes[0] == '"' ? "\"" : "'";

    struct composer text = {.pass = lexer->pass};
    while (!take(lexer, quote)) {
        if (lexer->rest.size == 0) {
            lexer->pass->line = lexeme->line;
            pass_fail(lexer->pass, "a string is not closed");
        }
        if (take(lexer, "\\")) {
            read_escape(lexer, &text);
        } else {
            composer_add(&text, advance(lexer, 1));
        }
    }
    lexeme->literal = value_string(composer_span(&text));
}

static void read_number(struct lexer *lexer)
{
    const char *start = lexer->rest.bytes;
    size_t whole = strspn(start, DIGITS);
    bool is_index = start[-1] == '.'; /* rows.0.1 holds no float */
    bool has_fraction = start[whole] == '.' && isdigit((unsigned char)start[whole + 1]);

    char *end = NULL;
    struct value number;
    errno = 0;
    if (!is_index && (has_fraction || tolower((unsigned char)start[whole]) == 'e')) {
        number = value_float(strtod(start, &end));
    } else {
        number = value_integer(strtoll(start, &end, 10));
    }
    if (number.kind == VALUE_FLOAT ? !isfinite(number.real) : errno != 0) {
        pass_fail(lexer->pass, "a number is too large");
    }

    advance(lexer, (size_t)(end - start));
    emit(lexer, LEXEME_LITERAL, span_of("a number"))->literal = number;
}

static void read_name(struct lexer *lexer)
{
    size_t size = 0;
    while (isalnum((unsigned char)lexer->rest.bytes[size]) || lexer->rest.bytes[size] == '_') {
        size++;
    }
    emit(lexer, LEXEME_NAME, advance(lexer, size));
}

/* Any other character is a symbol, which the parser refuses if it means nothing. */
static void read_symbol(struct lexer *lexer)
{
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    size_t size = span_first(lexer->rest).size;
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++) {
        if (span_starts_with(lexer->rest, span_of(pairs[i]))) {
            size = 2;
        }
    }
    emit(lexer, LEXEME_SYMBOL, advance(lexer, size));
}

/* Takes the end of a tag, if it is next, and the white space that goes with it. */
static bool take_close(struct lexer *lexer, bool is_statement)
{
    if (take(lexer, is_statement ? "-%}" : "-}}")) {
        skip_space(lexer);
        return true;
    }
    if (is_statement && take(lexer, "%}")) {
        take(lexer, "\n");
        return true;
    }
    return take(lexer, is_statement ? "+%}" : "}}");
}

static void read_tag(struct lexer *lexer, bool is_statement)
{
    int first_line = lexer->pass->line;
    emit(lexer, is_statement ? LEXEME_OPEN_STATEMENT : LEXEME_OPEN_PRINT, span_of("a tag"));

    int open_braces = 0;
    for (;;) {
        skip_space(lexer);
        int line = lexer->pass->line;
        if (open_braces <= 0 && take_close(lexer, is_statement)) {
            emit(lexer, LEXEME_CLOSE, span_of("the end of the tag"))->line = line;
            return;
        }
        if (lexer->rest.size == 0) {
            lexer->pass->line = first_line;
            pass_fail(lexer->pass, "a tag is not closed");
        }

        unsigned char next = (unsigned char)lexer->rest.bytes[0];
        if (next == '"' || next == '\'') {
            read_string(lexer);
        } else if (isdigit(next)) {
            read_number(lexer);
        } else if (isalpha(next) || next == '_') {
            read_name(lexer);
        } else {
            open_braces += (next == '{') - (next == '}');
            read_symbol(lexer);
        }
    }
}

static void skip_comment(struct lexer *lexer)
{
    size_t size = span_find(lexer->rest, span_of("#}"));
    if (size == lexer->rest.size) {
        pass_fail(lexer->pass, "a comment is not closed");
    }

    struct jinja_span comment = advance(lexer, size + 2);
    int sign = size > 0 ? comment.bytes[size - 1] : ' ';
    if (sign == '-') {
        skip_space(lexer);
    } else if (sign != '+') {
        take(lexer, "\n");
    }
}

static size_t find_tag(struct jinja_span text)
{
    for (size_t i = 0; i + 1 < text.size; i++) {
        char next = text.bytes[i + 1];
        if (text.bytes[i] == '{' && (next == '{' || next == '%' || next == '#')) {
            return i;
        }
    }
    return text.size;
}

/* Drops the end of the text if it is only white space from the start of a line. */
static struct jinja_span drop_indent(const struct lexer *lexer, struct jinja_span text)
{
    size_t start = text.size;
    while (start > 0 && text.bytes[start - 1] != '\n') {
        start--;
    }

    const char *indent = text.bytes + start;
    bool starts_line = indent == lexer->source.bytes || indent[-1] == '\n';
    if (starts_line && span_skip_space(span_after(text, start)).size == 0) {
        text.size = start;
    }
    return text;
}

static void read_text_and_tag(struct lexer *lexer)
{
    struct jinja_span text = advance(lexer, find_tag(lexer->rest));
    int opener = lexer->rest.size > 0 ? advance(lexer, 2).bytes[1] : '\0';
    if (take(lexer, "-")) {
        text = span_drop_trailing_space(text);
    } else if (!take(lexer, "+") && (opener == '%' || opener == '#')) {
        text = drop_indent(lexer, text);
    }

    if (text.size > 0) {
        emit(lexer, LEXEME_TEXT, text);
    }
    if (opener == '#') {
        skip_comment(lexer);
    } else if (opener != '\0') {
        read_tag(lexer, opener == '%');
    }
}

const struct lexeme *lexer_read(struct jinja_pass *pass, struct jinja_span source)
{
    struct lexer lexer = {.pass = pass, .source = normalize_lines(pass, source)};
    lexer.rest = lexer.source;

    size_t valid = utf8_valid_prefix(lexer.source.bytes, lexer.source.size);
    if (valid < lexer.source.size) {
        advance(&lexer, valid);
        pass_fail(pass, "the template is not valid UTF-8");
    }

    while (lexer.rest.size > 0) {
        read_text_and_tag(&lexer);
    }
    emit(&lexer, LEXEME_END, span_of("the end of the template"));
    return lexer.lexemes;
}
