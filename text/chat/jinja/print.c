#include "text/chat/jinja/print.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/chat/jinja/compare.h"

enum {
    STEPS_PER_FLOAT_ATTEMPT = 16
};

/* The fewest digits that read back the same, with an exponent only outside [1e-4, 1e16). */
static void add_float(struct composer *out, double real)
{
    char text[32];
    int decimals = -1;
    do {
        pass_spend(out->pass, STEPS_PER_FLOAT_ATTEMPT);
        decimals++;
        snprintf(text, sizeof text, "%.*e", decimals, real);
    } while (decimals < DBL_DECIMAL_DIG - 1 && strtod(text, NULL) != real);

    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) {
        composer_add_string(out, text);
    } else {
        composer_add_format(out, "%.*f", decimals > exponent ? decimals - exponent : 1, real);
    }
}

/* What repr() needs. The pattern is compiled on first use, in the pass's memory. */
struct printer {
    struct composer out;
    pcre2_code *unprintable;
    pcre2_match_data *match;
};

static void *allocate_for_pattern(size_t size, void *pass)
{
    return pass_allocate(pass, size, 1);
}

static void leave_to_pass(void *memory, void *pass)
{
    (void)memory;
    (void)pass;
}

static bool is_printable(struct printer *printer, struct jinja_span character)
{
    if (character.size == 1) {
        return character.bytes[0] >= ' ' && character.bytes[0] <= '~';
    }

    if (printer->unprintable == NULL) {
        pcre2_general_context *memory =
            pcre2_general_context_create(allocate_for_pattern, leave_to_pass, printer->out.pass);
        int code = 0;
        size_t offset = 0;
        printer->unprintable =
            pcre2_compile((PCRE2_SPTR) "[\\p{C}\\p{Z}]", PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code,
                          &offset, pcre2_compile_context_create(memory));
        assert(printer->unprintable != NULL);
        printer->match = pcre2_match_data_create(1, memory);
    }
    return pcre2_match(printer->unprintable, (PCRE2_SPTR)character.bytes, character.size, 0, 0,
                       printer->match, NULL) < 0;
}

/* Writes a backslash and the matching one of `letters`, if the character is among `special`. */
static bool add_short_escape(struct composer *out, struct jinja_span character, const char *special,
                             const char *letters)
{
    const char *found = character.bytes[0] != '\0' ? strchr(special, character.bytes[0]) : NULL;
    if (found != NULL) {
        char escape[] = {'\\', letters[found - special]};
        composer_add(out, (struct jinja_span){escape, sizeof escape});
    }
    return found != NULL;
}

static void add_quoted(struct printer *printer, struct jinja_span text)
{
    struct composer *out = &printer->out;
    bool has_single = memchr(text.bytes, '\'', text.size) != NULL;
    const char *quote = has_single && memchr(text.bytes, '"', text.size) == NULL ? "\"" : "'";

    composer_add_string(out, quote);
    while (text.size > 0) {
        struct jinja_span character = span_first(text);
        text = span_after(text, character.size);
        if (add_short_escape(out, character, "\\\n\r\t", "\\nrt") ||
            add_short_escape(out, character, quote, quote)) {
            continue;
        }

        uint32_t code_point = span_code_point(character);
        if (is_printable(printer, character)) {
            composer_add(out, character);
        } else if (code_point <= 0xFF) {
            composer_add_format(out, "\\x%02x", code_point);
        } else {
            composer_add_format(out, code_point <= 0xFFFF ? "\\u%04x" : "\\U%08x", code_point);
        }
    }
    composer_add_string(out, quote);
}

static void add_repr(struct printer *printer, struct value value);

/* `keys` is NULL except for a dict. */
static void add_repr_items(struct printer *printer, const char *open, const struct list *keys,
                           const struct list *values, const char *close)
{
    pass_enter(printer->out.pass);
    composer_add_string(&printer->out, open);
    for (size_t i = 0; i < values->count; i++) {
        composer_add_string(&printer->out, i > 0 ? ", " : "");
        if (keys != NULL) {
            add_repr(printer, keys->items[i]);
            composer_add_string(&printer->out, ": ");
        }
        add_repr(printer, values->items[i]);
    }
    composer_add_string(&printer->out, close);
    pass_leave(printer->out.pass);
}

static void add_repr(struct printer *printer, struct value value)
{
    struct composer *out = &printer->out;
    switch (value.kind) {
    case VALUE_UNDEFINED:
        composer_add_string(out, "Undefined");
        break;
    case VALUE_NONE:
        composer_add_string(out, "None");
        break;
    case VALUE_BOOLEAN:
        composer_add_string(out, value.integer ? "True" : "False");
        break;
    case VALUE_INTEGER:
        composer_add_format(out, "%" PRId64, value.integer);
        break;
    case VALUE_FLOAT:
        add_float(out, value.real);
        break;
    case VALUE_STRING:
        composer_add_string(out, value.is_markup ? "Markup(" : "");
        add_quoted(printer, value.text);
        composer_add_string(out, value.is_markup ? ")" : "");
        break;
    case VALUE_LIST:
        add_repr_items(printer, "[", NULL, value.list, "]");
        break;
    case VALUE_TUPLE:
        add_repr_items(printer, "(", NULL, value.list, value.list->count == 1 ? ",)" : ")");
        break;
    case VALUE_DICT:
        add_repr_items(printer, "{", &value.dict->keys, &value.dict->values, "}");
        break;
    default:
        pass_fail(out->pass, "printing %s is not supported", value_kind_name(value));
    }
}

struct jinja_span print_to_repr(struct jinja_pass *pass, struct value value)
{
    struct printer printer = {.out = {.pass = pass}};
    add_repr(&printer, value);
    return composer_span(&printer.out);
}

struct jinja_span print_to_span(struct jinja_pass *pass, struct value value)
{
    if (value.kind == VALUE_STRING) {
        return value.text;
    }
    return value.kind == VALUE_UNDEFINED ? span_of("") : print_to_repr(pass, value);
}

static void add_json_string(struct composer *out, struct jinja_span text, bool is_ascii)
{
    composer_add_string(out, "\"");
    while (text.size > 0) {
        struct jinja_span character = span_first(text);
        text = span_after(text, character.size);
        if (add_short_escape(out, character, "\"\\\b\f\n\r\t", "\"\\bfnrt")) {
            continue;
        }

        uint32_t code_point = span_code_point(character);
        if (code_point >= ' ' && (code_point <= '~' || !is_ascii)) {
            composer_add(out, character);
        } else if (code_point <= 0xFFFF) {
            composer_add_format(out, "\\u%04x", code_point);
        } else {
            uint32_t bits = code_point - 0x10000;
            composer_add_format(out, "\\u%04x\\u%04x", 0xD800 | bits >> 10,
                                0xDC00 | (bits & 0x3FF));
        }
    }
    composer_add_string(out, "\"");
}

static void add_json_line(struct composer *out, const struct print_json_style *style, int level)
{
    if (style->is_indented) {
        composer_add_string(out, "\n");
        for (int i = 0; i < level; i++) {
            composer_add(out, style->indent);
        }
    }
}

static void add_json_key(struct composer *out, struct value key,
                         const struct print_json_style *style)
{
    bool is_scalar = value_is_number(key) || key.kind == VALUE_NONE;
    struct jinja_span text =
        is_scalar ? print_to_json(out->pass, key, style) : value_as_string(out->pass, key);
    add_json_string(out, text, style->is_ascii);
    composer_add(out, style->colon);
}

static void add_json(struct composer *out, struct value value, const struct print_json_style *style,
                     int level);

static void add_json_items(struct composer *out, struct value value,
                           const struct print_json_style *style, int level)
{
    bool is_dict = value.kind == VALUE_DICT;
    struct list items;
    if (!is_dict) {
        items = *value.list;
    } else if (style->is_sorted) {
        items = dict_sorted_pairs(out->pass, value.dict);
    } else {
        items = dict_pairs(out->pass, value.dict);
    }

    composer_add_string(out, is_dict ? "{" : "[");
    for (size_t i = 0; i < items.count; i++) {
        if (i > 0) {
            composer_add(out, style->comma);
        }
        add_json_line(out, style, level + 1);

        struct value item = items.items[i];
        if (is_dict) {
            add_json_key(out, item.list->items[0], style);
            item = item.list->items[1];
        }
        add_json(out, item, style, level + 1);
    }
    if (items.count > 0) {
        add_json_line(out, style, level);
    }
    composer_add_string(out, is_dict ? "}" : "]");
}

static void add_json(struct composer *out, struct value value, const struct print_json_style *style,
                     int level)
{
    pass_enter(out->pass);
    switch (value.kind) {
    case VALUE_NONE:
        composer_add_string(out, "null");
        break;
    case VALUE_BOOLEAN:
        composer_add_string(out, value.integer ? "true" : "false");
        break;
    case VALUE_INTEGER:
    case VALUE_FLOAT:
        composer_add(out, print_to_span(out->pass, value));
        break;
    case VALUE_STRING:
        add_json_string(out, value.text, style->is_ascii);
        break;
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_DICT:
        add_json_items(out, value, style, level);
        break;
    default:
        value_refuse(out->pass, value, "something that JSON can hold");
    }
    pass_leave(out->pass);
}

struct jinja_span print_to_json(struct jinja_pass *pass, struct value value,
                                const struct print_json_style *style)
{
    struct composer out = {.pass = pass};
    add_json(&out, value, style, 0);
    return composer_span(&out);
}
