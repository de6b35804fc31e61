/* Errors as values. A fallible call takes a `struct error *` last, and fills it when it returns
 * false or NULL. Callers add context on the way up; only cli/ prints. */
#pragma once

#include <stdbool.h>

/* The names of these codes are public: they appear in failed results. */
enum error_code {
    ERROR_NONE,
    ERROR_SYSTEM,          /* the host or the network failed, not the input */
    ERROR_OUT_OF_MEMORY,   /* more memory is needed than may be used */
    ERROR_BAD_INPUT,       /* a command line, job or model that cannot be used */
    ERROR_BAD_ROW,         /* a row of a prompt file that cannot be read */
    ERROR_BAD_SETTING,     /* an unknown setting, a value out of range, or a bad combination */
    ERROR_BAD_TOKEN,       /* a token id outside the vocabulary */
    ERROR_PROMPT_TOO_LONG, /* the prompt does not fit in the model's context */
    ERROR_NO_CANDIDATES,   /* a rule left no token to choose */
    ERROR_BAD_LOGITS,      /* the model produced NaN or infinity */
    ERROR_WORKER_CRASH,    /* the item crashed or stalled its worker, even when run alone */
    ERROR_INCOMPLETE,      /* constrained output was cut before its end */
    ERROR_DAMAGED,         /* a store does not hold what was written to it */
    ERROR_BACKEND, /* a device has failed, and this process may not be able to use it again */
};

enum {
    ERROR_MESSAGE_BYTES = 1024
};

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_BYTES];
};

/* These three always return false, so that a caller can write `return error_set(...)`. */
bool error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets ERROR_SYSTEM, with ": " and the text of errno after the message. */
bool error_set_errno(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts context and ": " before the message. */
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The stable word for a code, such as "prompt_too_long". */
const char *error_code_name(enum error_code code);
