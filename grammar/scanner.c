#include "grammar/scanner.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"
#include "grammar/grammar.h"

bool scanner_check(struct scanner *scanner)
{
    if (scanner->size > SCANNER_MAX_BYTES) {
        return error_set(scanner->error, ERROR_BAD_SETTING, "%zu bytes is over the limit of %d",
                         scanner->size, SCANNER_MAX_BYTES);
    }

    size_t valid = utf8_valid_prefix(scanner->text, scanner->size);
    return valid == scanner->size || scanner_fail(scanner, valid, "the text is not UTF-8");
}

int scanner_peek(const struct scanner *scanner, size_t ahead_bytes)
{
    size_t offset = scanner->offset_bytes + ahead_bytes;
    return offset < scanner->size ? (unsigned char)scanner->text[offset] : SCANNER_END;
}

bool scanner_sees_any(const struct scanner *scanner, const char *bytes)
{
    int next = scanner_peek(scanner, 0);
    return next > 0 && strchr(bytes, next) != NULL;
}

bool scanner_sees(const struct scanner *scanner, const char *word)
{
    size_t size = strlen(word);
    return size <= scanner->size - scanner->offset_bytes &&
           memcmp(scanner->text + scanner->offset_bytes, word, size) == 0;
}

bool scanner_accept(struct scanner *scanner, const char *word)
{
    if (!scanner_sees(scanner, word)) {
        return false;
    }

    scanner->offset_bytes += strlen(word);
    return true;
}

size_t scanner_skip(struct scanner *scanner, const char *bytes)
{
    size_t start = scanner->offset_bytes;
    while (scanner_sees_any(scanner, bytes)) {
        scanner->offset_bytes++;
    }
    return scanner->offset_bytes - start;
}

uint32_t scanner_character(struct scanner *scanner)
{
    assert(scanner->offset_bytes < scanner->size);
    return (uint32_t)utf8_next(scanner->text, &scanner->offset_bytes);
}

/* UINT32_MAX for what is not a digit. */
static uint32_t digit_value(int byte)
{
    if (byte >= '0' && byte <= '9') {
        return (uint32_t)(byte - '0');
    }
    if (byte >= 'a' && byte <= 'f') {
        return (uint32_t)(byte - 'a' + 10);
    }
    if (byte >= 'A' && byte <= 'F') {
        return (uint32_t)(byte - 'A' + 10);
    }
    return UINT32_MAX;
}

size_t scanner_number(struct scanner *scanner, unsigned base, size_t most, uint32_t *value)
{
    size_t count = 0;
    *value = 0;

    while (count < most && digit_value(scanner_peek(scanner, 0)) < base) {
        uint64_t next = (uint64_t)*value * base + digit_value(scanner_peek(scanner, 0));
        *value = next < UINT32_MAX ? (uint32_t)next : UINT32_MAX - 1;
        scanner->offset_bytes++;
        count++;
    }
    return count;
}

bool scanner_hexadecimal_escape(struct scanner *scanner, uint32_t *code_point)
{
    size_t start = scanner->offset_bytes - 2;
    char letter = scanner->text[start + 1];

    size_t digits = 2;
    if (letter != 'x') {
        digits = letter == 'u' ? 4 : 8;
    }

    if (scanner_number(scanner, 16, digits, code_point) != digits) {
        return scanner_fail(scanner, start, "\\%c needs %zu hexadecimal digits", letter, digits);
    }
    return *code_point <= GRAMMAR_MAX_CODE_POINT ||
           scanner_fail(scanner, start, "the escape is past U+10FFFF, the last code point");
}

bool scanner_enter(struct scanner *scanner, size_t offset_bytes)
{
    scanner->depth++;
    return scanner->depth <= SCANNER_MAX_DEPTH ||
           scanner_fail(scanner, offset_bytes, "nested more than %d deep", SCANNER_MAX_DEPTH);
}

bool scanner_fail(const struct scanner *scanner, size_t offset_bytes, const char *format, ...)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < offset_bytes; i++) {
        if (scanner->text[i] == '\n') {
            line++;
            column = 1;
        } else if (!utf8_is_continuation(scanner->text[i])) {
            column++;
        }
    }

    char cause[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    if (line == 1 && !scanner->names_lines) {
        return error_set(scanner->error, ERROR_BAD_SETTING, "column %zu: %s", column, cause);
    }
    return error_set(scanner->error, ERROR_BAD_SETTING, "line %zu, column %zu: %s", line, column,
                     cause);
}
