/* The types of settings that hold one value. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "decoding/settings/types/type.h"

enum {
    SHOWN_VALUE_BYTES = 60,
    EXPECTED_BYTES = 128,
    INTEGER_OFF = -1,
};

bool setting_refuse(const struct setting *setting, const char *expected, const json_t *value,
                    struct error *error)
{
    char *shown = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    size_t size = shown == NULL ? 0 : utf8_valid_prefix(shown, strnlen(shown, SHOWN_VALUE_BYTES));
    bool is_cut = shown == NULL || shown[size] != '\0';

    error_set(error, ERROR_BAD_SETTING, "%s must be %s, not %.*s%s", setting->name, expected,
              (int)size, shown == NULL ? "" : shown, is_cut ? "..." : "");
    free(shown);
    return false;
}

json_t *setting_parse_number(const char *text)
{
    char *end = NULL;
    errno = 0;
    long long whole = strtoll(text, &end, 10);
    if (end != text && *end == '\0' && errno == 0) {
        return json_integer(whole);
    }

    double real = strtod(text, &end);
    if (end != text && *end == '\0' && isfinite(real)) {
        return json_real(real);
    }
    return json_string(text);
}

bool setting_read_whole(const json_t *value, int64_t *out)
{
    if (json_is_integer(value)) {
        *out = json_integer_value(value);
        return true;
    }

    /* Past 2^53 a real may already have lost digits. */
    double real = json_real_value(value);
    if (!json_is_real(value) || fabs(real) >= 0x1p53 || real != floor(real)) {
        return false;
    }
    *out = (int64_t)real;
    return true;
}

static bool is_in_range(const struct setting *setting, double number)
{
    bool high_enough =
        setting->excludes_lowest ? number > setting->lowest : number >= setting->lowest;
    return high_enough && number <= setting->highest;
}

static json_t *parse_switch(const char *text)
{
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        return json_boolean(text[0] == 't');
    }
    return json_string(text);
}

static bool read_switch(const struct setting *setting, const json_t *value, void *field,
                        struct error *error)
{
    if (!json_is_boolean(value)) {
        return setting_refuse(setting, "true or false", value, error);
    }

    *(bool *)field = json_is_true(value);
    return true;
}

static json_t *write_switch(const struct setting *setting, const void *field)
{
    (void)setting;
    return json_boolean(*(const bool *)field);
}

const struct setting_type setting_type_switch = {
    .name = "switch",
    .parse = parse_switch,
    .read = read_switch,
    .write = write_switch,
};

static bool read_integer(const struct setting *setting, const json_t *value, void *field,
                         struct error *error)
{
    int64_t number = 0;
    if (setting_read_whole(value, &number) && is_in_range(setting, (double)number)) {
        *(int64_t *)field = number;
        return true;
    }

    int64_t highest = setting->highest < 0x1p63 ? (int64_t)setting->highest : INT64_MAX;
    char expected[EXPECTED_BYTES];
    snprintf(expected, sizeof expected, "a whole number from %.0f to %" PRId64, setting->lowest,
             highest);
    return setting_refuse(setting, expected, value, error);
}

static json_t *write_integer(const struct setting *setting, const void *field)
{
    int64_t number = *(const int64_t *)field;
    return setting->baseline == NULL && number == INTEGER_OFF ? json_null() : json_integer(number);
}

static void clear_integer(void *field)
{
    *(int64_t *)field = INTEGER_OFF;
}

const struct setting_type setting_type_integer = {
    .name = "integer",
    .parse = setting_parse_number,
    .read = read_integer,
    .write = write_integer,
    .clear = clear_integer,
};

static bool read_real(const struct setting *setting, const json_t *value, void *field,
                      struct error *error)
{
    if (json_is_number(value) && is_in_range(setting, json_number_value(value))) {
        /* Adding zero turns -0 into 0, so that equal settings are written alike. */
        *(double *)field = json_number_value(value) + 0.0;
        return true;
    }

    char expected[EXPECTED_BYTES];
    snprintf(expected, sizeof expected, "a number %s %g %s %g",
             setting->excludes_lowest ? "above" : "from", setting->lowest,
             setting->excludes_lowest ? "and at most" : "to", setting->highest);
    return setting_refuse(setting, expected, value, error);
}

static json_t *write_real(const struct setting *setting, const void *field)
{
    (void)setting;
    return json_real(*(const double *)field);
}

const struct setting_type setting_type_real = {
    .name = "real",
    .parse = setting_parse_number,
    .read = read_real,
    .write = write_real,
};

static bool is_word(const json_t *value, const char *word)
{
    return json_is_string(value) && json_string_length(value) == strlen(word) &&
           strcmp(json_string_value(value), word) == 0;
}

static bool read_word(const struct setting *setting, const json_t *value, void *field,
                      struct error *error)
{
    const char *const *words = setting->words;
    for (int i = 0; words[i] != NULL; i++) {
        if (is_word(value, words[i])) {
            *(int *)field = i;
            return true;
        }
    }

    struct buffer expected = {0};
    for (size_t i = 0; words[i] != NULL; i++) {
        if (i > 0) {
            buffer_append_string(&expected, words[i + 1] == NULL ? " or " : ", ");
        }
        buffer_append_format(&expected, "\"%s\"", words[i]);
    }

    setting_refuse(setting, buffer_string(&expected), value, error);
    buffer_free(&expected);
    return false;
}

static json_t *write_word(const struct setting *setting, const void *field)
{
    return json_string(setting->words[*(const int *)field]);
}

const struct setting_type setting_type_word = {
    .name = "word",
    .parse = json_string,
    .read = read_word,
    .write = write_word,
};

static bool read_early_stopping(const struct setting *setting, const json_t *value, void *field,
                                struct error *error)
{
    if (json_is_boolean(value)) {
        *(int *)field = json_is_true(value) ? EARLY_STOPPING_TRUE : EARLY_STOPPING_FALSE;
    } else if (is_word(value, "never")) {
        *(int *)field = EARLY_STOPPING_NEVER;
    } else {
        return setting_refuse(setting, "true, false or \"never\"", value, error);
    }
    return true;
}

static json_t *write_early_stopping(const struct setting *setting, const void *field)
{
    (void)setting;
    int when = *(const int *)field;
    return when == EARLY_STOPPING_NEVER ? json_string("never")
                                        : json_boolean(when == EARLY_STOPPING_TRUE);
}

const struct setting_type setting_type_early_stopping = {
    .name = "early_stopping",
    .parse = parse_switch,
    .read = read_early_stopping,
    .write = write_early_stopping,
};
