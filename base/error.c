#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[] = {
    [ERROR_NONE] = "none",
    [ERROR_SYSTEM] = "system",
    [ERROR_OUT_OF_MEMORY] = "out_of_memory",
    [ERROR_BAD_INPUT] = "bad_input",
    [ERROR_BAD_ROW] = "bad_row",
    [ERROR_BAD_SETTING] = "bad_setting",
    [ERROR_BAD_TOKEN] = "bad_token",
    [ERROR_PROMPT_TOO_LONG] = "prompt_too_long",
    [ERROR_NO_CANDIDATES] = "no_candidates",
    [ERROR_BAD_LOGITS] = "bad_logits",
    [ERROR_WORKER_CRASH] = "worker_crash",
    [ERROR_INCOMPLETE] = "incomplete",
    [ERROR_DAMAGED] = "damaged",
    [ERROR_BACKEND] = "backend",
};

static void append_cause(struct error *error, const char *cause)
{
    size_t length = strlen(error->message);
    strncat(error->message, ": ", sizeof error->message - length - 1);

    length = strlen(error->message);
    size_t kept = strnlen(cause, sizeof error->message - length - 1);
    memcpy(error->message + length, cause, kept);
    error->message[length + kept] = '\0';
}

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);

    error->code = code;
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...)
{
    const char *cause = strerror(errno);

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);

    append_cause(error, cause);
    error->code = ERROR_SYSTEM;
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);

    append_cause(error, cause.message);
    return false;
}

const char *error_code_name(enum error_code code)
{
    return code_names[code];
}
