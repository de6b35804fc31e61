#include "cli/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/suggest.h"

struct parser {
    struct known_flag *known;
    size_t known_count;

    char *const *words;
    size_t word_count;
    size_t next_word;
};

/* The flag that a word such as "--seed" or "--seed=1" names, or NULL. */
static const struct known_flag *find_flag(const struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < parser->known_count; i++) {
        const char *spelling = parser->known[i].spelling;
        if (strlen(spelling) == length && memcmp(spelling, word, length) == 0) {
            return &parser->known[i];
        }
    }
    return NULL;
}

static bool fail_unknown_flag(const struct parser *parser, const char *word, struct error *error)
{
    char *typed = memory_copy(word, strcspn(word, "="));
    struct suggestion suggestion = suggest_start(typed);
    for (size_t i = 0; i < parser->known_count; i++) {
        suggest_offer(&suggestion, parser->known[i].spelling);
    }
    suggest_offer(&suggestion, "--help");

    /* Other engines have --lora, --lora-path and the like. */
    if (strncmp(typed, "--lora", strlen("--lora")) == 0 && find_flag(parser, "--adapter")) {
        suggestion.nearest = "--adapter";
    }

    suggest_fail(&suggestion, "flag", ERROR_BAD_INPUT, error);
    free(typed);
    return false;
}

static bool is_truth_value(const char *word)
{
    return strcmp(word, "true") == 0 || strcmp(word, "false") == 0;
}

/* In "--chat false", the second word would be an operand, and the switch would be on. */
static bool check_bare_switch(const struct parser *parser, const struct known_flag *known,
                              struct error *error)
{
    const char *next =
        parser->next_word < parser->word_count ? parser->words[parser->next_word] : "";
    return !is_truth_value(next) || file_exists(next) ||
           error_set(error, ERROR_BAD_INPUT, "%s takes no separate value; write %s=%s",
                     known->spelling, known->spelling, next);
}

/* The value of the flag in `word`: what follows its '=', or else the next word. */
static const char *take_value(struct parser *parser, const struct known_flag *known,
                              const char *word, struct error *error)
{
    const char *equals = strchr(word, '=');

    if (!known->value[0] && !equals) {
        return check_bare_switch(parser, known, error) ? "true" : NULL;
    }
    if (!known->value[0]) {
        const char *value = equals + 1;
        if (!is_truth_value(value)) {
            error_set(error, ERROR_BAD_INPUT, "%s is true or false, not \"%s\"", known->spelling,
                      value);
            return NULL;
        }
        return value;
    }
    if (equals) {
        return equals + 1;
    }

    /* A value may start with a dash, but one of the command's own flags means it was left out. */
    if (parser->next_word == parser->word_count ||
        find_flag(parser, parser->words[parser->next_word])) {
        error_set(error, ERROR_BAD_INPUT, "%s needs a value: %s", known->spelling, known->value);
        return NULL;
    }
    return parser->words[parser->next_word++];
}

static bool parse_words(struct parser *parser, struct arguments *out, struct error *error)
{
    bool flags_ended = false;
    while (parser->next_word < parser->word_count) {
        const char *word = parser->words[parser->next_word++];

        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            out->operands[out->operand_count++] = word;
            out->operand = out->operands[0];
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            out->wants_help = true;
            return true;
        } else {
            const struct known_flag *known = find_flag(parser, word);
            if (!known) {
                return fail_unknown_flag(parser, word, error);
            }
            const char *value = take_value(parser, known, word, error);
            if (!value) {
                return false;
            }
            out->flags[out->flag_count++] =
                (struct given_flag){known->group, known->name, value, !known->value[0], NULL};
        }
    }
    return true;
}

bool arguments_parse(const struct flag_group *const *groups, size_t count, char *const *words,
                     struct arguments *out, struct error *error)
{
    *out = (struct arguments){.flags = memory_allocate(count, sizeof *out->flags),
                              .operands = memory_allocate(count, sizeof *out->operands)};

    struct parser parser = {.words = words, .word_count = count};
    parser.known = flag_list(groups, &parser.known_count);
    bool ok = parse_words(&parser, out, error);
    free(parser.known);
    return ok;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        if (arguments->flags[i].origin) {
            free(arguments->flags[i].origin);
            free((char *)arguments->flags[i].value);
        }
    }
    free(arguments->flags);
    free((void *)arguments->operands);
    *arguments = (struct arguments){0};
}

void arguments_add(struct arguments *arguments, struct given_flag flag)
{
    size_t capacity = arguments->flag_count;
    arguments->flags = memory_grow(arguments->flags, &capacity, capacity + 1, sizeof flag);
    arguments->flags[arguments->flag_count++] = flag;
}

bool arguments_blame(const struct arguments *arguments, const char *name, struct error *error)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (flag->origin && strcmp(flag->name, name) == 0) {
            return error_prefix(error, "%s", flag->origin);
        }
    }
    return false;
}

const char *arguments_text(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->flag_count; i > 0; i--) {
        if (strcmp(arguments->flags[i - 1].name, name) == 0) {
            return arguments->flags[i - 1].value;
        }
    }
    return NULL;
}

bool arguments_switch(const struct arguments *arguments, const char *name)
{
    const char *text = arguments_text(arguments, name);
    return text && strcmp(text, "true") == 0;
}

bool arguments_refuse(const struct arguments *arguments, const char *name, const char *condition,
                      struct error *error)
{
    const char *text = arguments_text(arguments, name);
    if (!text || *text == '\0' || strcmp(text, "false") == 0) {
        return true;
    }

    error_set(error, ERROR_BAD_INPUT, "--%s has no effect %s", name, condition);
    return arguments_blame(arguments, name, error);
}

bool arguments_refuse_group(const struct arguments *arguments, const struct flag_group *group,
                            const char *condition, struct error *error)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (flag->group == group && !arguments_refuse(arguments, flag->name, condition, error)) {
            return false;
        }
    }
    return true;
}

bool arguments_check_single(const struct arguments *arguments, const char *name,
                            struct error *error)
{
    const char *last = arguments_text(arguments, name);
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (strcmp(flag->name, name) == 0 && strcmp(flag->value, last) != 0) {
            return error_set(error, ERROR_BAD_INPUT,
                             "--%s takes one value, but was given \"%s\" and \"%s\"", name,
                             flag->value, last);
        }
    }
    return true;
}

bool arguments_number(const struct arguments *arguments, const char *name, size_t least,
                      size_t most, size_t *value, struct error *error)
{
    const char *text = arguments_text(arguments, name);
    if (!text) {
        return true;
    }

    char *end = NULL;
    errno = 0;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || number < least || number > most) {
        error_set(error, ERROR_BAD_INPUT, "--%s must be a whole number from %zu to %zu, not \"%s\"",
                  name, least, most, text);
        return arguments_blame(arguments, name, error);
    }
    *value = (size_t)number;
    return true;
}

/* How many bytes a unit such as "G", "GB" or "GiB" stands for; 0 for anything else. */
static double unit_bytes(const char *unit)
{
    if (*unit == '\0' || strcasecmp(unit, "B") == 0) {
        return 1;
    }

    static const char prefixes[] = "KMGT";
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    const char *rest = unit + 1;
    if (!prefix || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0)) {
        return 0;
    }
    return (double)(UINT64_C(1024) << (10 * (prefix - prefixes)));
}

bool arguments_bytes(const struct arguments *arguments, const char *name, size_t *value,
                     struct error *error)
{
    const char *text = arguments_text(arguments, name);
    if (!text) {
        return true;
    }

    char *unit = NULL;
    double number = strtod(text, &unit);
    double bytes = number * unit_bytes(unit);
    if (!(bytes >= 1 && bytes < (double)SIZE_MAX)) {
        error_set(error, ERROR_BAD_INPUT, "--%s must be a size such as 512M or 8G, not \"%s\"",
                  name, text);
        return arguments_blame(arguments, name, error);
    }
    *value = (size_t)bytes;
    return true;
}

bool arguments_choice(const struct arguments *arguments, const char *name,
                      const char *const *choices, size_t choice_count, size_t *value,
                      struct error *error)
{
    const char *text = arguments_text(arguments, name);
    if (!text) {
        return true;
    }
    for (size_t i = 0; i < choice_count; i++) {
        if (strcmp(text, choices[i]) == 0) {
            *value = i;
            return true;
        }
    }

    struct buffer list = {0};
    for (size_t i = 0; i < choice_count; i++) {
        buffer_append_format(&list, "%s%s", i > 0 ? ", " : "", choices[i]);
    }
    error_set(error, ERROR_BAD_INPUT, "--%s must be one of %s, not \"%s\"", name,
              buffer_string(&list), text);
    buffer_free(&list);
    return arguments_blame(arguments, name, error);
}
