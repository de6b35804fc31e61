/* The types of settings: how a value passes between a flag's text, JSON and its field. */
#pragma once

#include "decoding/settings/setting.h"

struct setting_type {
    const char *name; /* for programs that read the table of settings */

    /* A new value from a flag's text; one element, for a list. Text that means nothing to the type
     * comes back as a string, for `read` to refuse. NULL when it is not UTF-8. */
    json_t *(*parse)(const char *text);

    /* Checks the value and replaces the field; on failure the field is unchanged. */
    bool (*read)(const struct setting *setting, const json_t *value, void *field,
                 struct error *error);

    json_t *(*write)(const struct setting *setting, const void *field);

    /* Frees what the field holds, and leaves it off or empty. NULL for a type that holds nothing
     * and whose settings all have defaults. */
    void (*clear)(void *field);

    /* For a type that holds token ids: finds one that is `limit` or more. */
    bool (*find_token_from)(const void *field, size_t limit, token_id *out);

    bool is_list;
    bool takes_file;
};

/* The comments give the type of the value, and what the declaration must say. A type that
 * `union setting_value` lacks needs a field in `struct settings`. */
extern const struct setting_type setting_type_switch;  /* bool */
extern const struct setting_type setting_type_integer; /* int64_t, or -1 when off; its range */
extern const struct setting_type setting_type_real;    /* double; its range */
extern const struct setting_type setting_type_word;    /* int; its `words`, ending with NULL */
extern const struct setting_type setting_type_texts;   /* text_list; `highest` is the most */
extern const struct setting_type setting_type_tokens;  /* token_list; `highest` is the most */
extern const struct setting_type setting_type_text;    /* buffer; `highest` is the most bytes */
extern const struct setting_type setting_type_model;   /* char *, or NULL when off */
extern const struct setting_type setting_type_adapter; /* likewise, and NULL for "none" */
extern const struct setting_type setting_type_words;   /* word_list; its `words` */
extern const struct setting_type setting_type_phrases; /* phrase_groups; `highest` is the most */
extern const struct setting_type setting_type_biases;  /* bias_list; the range of a bias */
extern const struct setting_type setting_type_early_stopping; /* int: enum early_stopping */

/* Like text, but a job may give these as `@FILE`. A schema is JSON, or JSON's text. */
extern const struct setting_type setting_type_document;
extern const struct setting_type setting_type_schema;
extern const struct setting_type setting_type_tools; /* as a schema, but a list of functions */

extern const struct setting_type setting_type_tool_choice; /* struct tool_choice */

/* Whether the value is `@FILE`, for a setting that may be given so. Nothing here reads the file:
 * setting_parse_flag passes such a value on, and settings_set refuses it. */
bool setting_names_file(const struct setting *setting, const json_t *value);

/* Sets the error `NAME must be EXPECTED, not VALUE`, and returns false. */
bool setting_refuse(const struct setting *setting, const char *expected, const json_t *value,
                    struct error *error);

/* Reads a JSON integer, or a real that is a whole number. */
bool setting_read_whole(const json_t *value, int64_t *out);

/* The `parse` of numeric types. */
json_t *setting_parse_number(const char *text);
