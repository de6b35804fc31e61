/* A place in the text of a regular expression or grammar, and errors that name a place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    SCANNER_END = -1,
    SCANNER_MAX_BYTES = 1 << 20,
    SCANNER_MAX_DEPTH = 100,
};

struct scanner {
    const char *text;
    size_t size;
    size_t offset_bytes;
    unsigned depth;   /* groups that are open */
    bool names_lines; /* whether an error names the line even when that is the first */
    struct error *error;
};

/* Refuses text that is too long or is not UTF-8. The other calls rely on it. */
bool scanner_check(struct scanner *scanner);

/* The byte so far ahead, or SCANNER_END. */
int scanner_peek(const struct scanner *scanner, size_t ahead_bytes);

/* Whether the next byte is one of `bytes`. */
bool scanner_sees_any(const struct scanner *scanner, const char *bytes);

/* Whether `word` comes next. Only scanner_accept moves past it. */
bool scanner_sees(const struct scanner *scanner, const char *word);
bool scanner_accept(struct scanner *scanner, const char *word);

/* Moves past any of `bytes`, and returns how many there were. */
size_t scanner_skip(struct scanner *scanner, const char *bytes);

/* Takes one code point, which must be there. */
uint32_t scanner_character(struct scanner *scanner);

/* Takes up to `most` digits in a base up to 16, and returns how many. The value saturates just
 * below UINT32_MAX. */
size_t scanner_number(struct scanner *scanner, unsigned base, size_t most, uint32_t *value);

/* Takes the digits of the escape \xHH, \uHHHH or \UHHHHHHHH, whose letter was just taken. */
bool scanner_hexadecimal_escape(struct scanner *scanner, uint32_t *code_point);

/* Counts a group that opens at `offset_bytes`, and refuses one that is too deep. The caller
 * lowers `depth` when it closes. */
bool scanner_enter(struct scanner *scanner, size_t offset_bytes);

/* Sets ERROR_BAD_SETTING, with the line and column before the message. Always returns false. */
bool scanner_fail(const struct scanner *scanner, size_t offset_bytes, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
