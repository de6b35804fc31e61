#include "grammar/schema/text.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/characters.h"

enum {
    MAX_INDENT = 20
};

void schema_nodes_add(struct schema_nodes *list, grammar_node node)
{
    if (node != GRAMMAR_NOTHING) {
        list->nodes = memory_grow(list->nodes, &list->capacity, list->count + 1, sizeof node);
        list->nodes[list->count++] = node;
    }
}

/* One byte of `bytes`. */
static grammar_node one_of(struct grammar_builder *builder, const char *bytes)
{
    struct code_range *ranges = memory_allocate(strlen(bytes), sizeof *ranges);
    for (size_t i = 0; bytes[i] != '\0'; i++) {
        ranges[i] = (struct code_range){(uint8_t)bytes[i], (uint8_t)bytes[i]};
    }

    grammar_node node = grammar_characters(builder, ranges, strlen(bytes), false);
    free(ranges);
    return node;
}

/* What follows \u. A surrogate comes only as half of a pair. */
static grammar_node hexadecimal_escape(struct grammar_builder *builder)
{
    grammar_node digit = one_of(builder, "0123456789abcdefABCDEF");
    grammar_node d = one_of(builder, "dD");

    grammar_node lead = CHOICE(builder, SEQUENCE(builder, d, one_of(builder, "01234567")),
                               SEQUENCE(builder, one_of(builder, "0123456789abcefABCEF"), digit));
    grammar_node high = SEQUENCE(builder, d, one_of(builder, "89abAB"), digit, digit);
    grammar_node low = SEQUENCE(builder, d, one_of(builder, "cdefCDEF"), digit, digit);

    return CHOICE(builder, SEQUENCE(builder, lead, digit, digit),
                  SEQUENCE(builder, high, grammar_string(builder, "\\u"), low));
}

static grammar_node any_character(struct grammar_builder *builder)
{
    static const struct code_range special[] = {{0, ' ' - 1}, {'"', '"'}, {'\\', '\\'}};

    grammar_node numbered =
        SEQUENCE(builder, grammar_string(builder, "u"), hexadecimal_escape(builder));
    grammar_node escape = CHOICE(builder, one_of(builder, "\"\\/bfnrt"), numbered);

    return CHOICE(builder, grammar_characters(builder, special, ARRAY_LENGTH(special), true),
                  SEQUENCE(builder, grammar_string(builder, "\\"), escape));
}

/* `blank` is a space or a tab. */
static void set_white_space(struct schema_text *text, grammar_node space, grammar_node blank,
                            grammar_node line_break)
{
    struct grammar_builder *builder = text->builder;
    grammar_node optional_space = grammar_repeat(builder, space, 0, 1);
    grammar_node indent = grammar_repeat(builder, blank, 0, MAX_INDENT);

    text->gap = CHOICE(builder, optional_space, SEQUENCE(builder, line_break, indent));
    text->comma = SEQUENCE(builder, grammar_string(builder, ","), text->gap);
    text->colon = SEQUENCE(builder, grammar_string(builder, ":"), optional_space);
}

static void set_words(struct schema_text *text)
{
    text->null_word = grammar_string(text->builder, "null");
    text->true_word = grammar_string(text->builder, "true");
    text->false_word = grammar_string(text->builder, "false");
}

/* Any code point that the notation can write, in one spelling. */
static grammar_node canonical_character(const struct schema_text *text)
{
    struct range_set all = {0};
    characters_invert(&all);
    grammar_node node = schema_text_characters(text, &all);
    range_set_free(&all);
    return node;
}

struct schema_text schema_text_create(struct grammar_builder *builder)
{
    struct schema_text text = {
        .builder = builder,
        .quote = grammar_string(builder, "\""),
        .character = any_character(builder),
    };
    set_white_space(&text, grammar_string(builder, " "), one_of(builder, " \t"),
                    grammar_string(builder, "\n"));
    set_words(&text);
    return text;
}

struct schema_text schema_text_canonical(const struct schema_text *text)
{
    struct grammar_builder *builder = text->builder;
    struct schema_text canonical = *text;
    canonical.is_canonical = true;
    canonical.character = canonical_character(text);
    set_words(&canonical);

    if (text->gap != GRAMMAR_EMPTY) {
        grammar_node space = grammar_ignored_byte(builder, ' ');
        grammar_node blank = CHOICE(builder, space, grammar_ignored_byte(builder, '\t'));
        set_white_space(&canonical, space, blank, grammar_ignored_byte(builder, '\n'));
    }
    return canonical;
}

void schema_text_unescape(struct schema_text *text, const char *excluded)
{
    text->excluded = excluded;
    text->character = canonical_character(text);
}

const struct schema_text *schema_text_of_keys(const struct schema_text *text)
{
    return text->of_keys != NULL ? text->of_keys : text;
}

const struct schema_text *schema_text_of_members(const struct schema_text *text)
{
    return text->of_members != NULL ? text->of_members : text;
}

grammar_node schema_text_any_string(const struct schema_text *text, uint32_t least, uint32_t most)
{
    if (text->ending != NULL && least <= 1 && most == GRAMMAR_UNBOUNDED) {
        return text->free_strings[least];
    }
    return grammar_repeat(text->builder, text->character, least, most);
}

static grammar_node unescaped_characters(const struct schema_text *text,
                                         const struct range_set *set)
{
    struct range_set allowed = {0};
    range_set_assign(&allowed, set);

    /* NUL is excluded too. */
    for (size_t i = 0; i <= strlen(text->excluded); i++) {
        uint8_t code = (uint8_t)text->excluded[i];
        range_set_remove(&allowed, (struct range){code, code + 1});
    }

    grammar_node node = characters_build(text->builder, &allowed);
    range_set_free(&allowed);
    return node;
}

/* With its quotes; GRAMMAR_NOTHING if the notation cannot write it. */
static grammar_node exact_string(const struct schema_text *text, const char *bytes, size_t size)
{
    struct grammar_builder *builder = text->builder;
    if (text->excluded == NULL) {
        struct buffer quoted = {0};
        json_append_string(&quoted, bytes, size);
        grammar_node node = grammar_literal(builder, quoted.data, quoted.size);
        buffer_free(&quoted);
        return node;
    }

    const char *obstacle =
        text->ending != NULL ? strstr(bytes, text->ending) : strpbrk(bytes, text->excluded);
    if (obstacle != NULL || strlen(bytes) < size) {
        return GRAMMAR_NOTHING;
    }
    return SEQUENCE(builder, text->quote, grammar_literal(builder, bytes, size), text->quote);
}

static grammar_node escaped(struct grammar_builder *builder, char byte)
{
    struct buffer quoted = {0};
    json_append_string(&quoted, &byte, 1);
    grammar_node node = grammar_literal(builder, quoted.data + 1, quoted.size - 2);
    buffer_free(&quoted);
    return node;
}

grammar_node schema_text_characters(const struct schema_text *text, const struct range_set *set)
{
    if (text->excluded != NULL) {
        return unescaped_characters(text, set);
    }

    struct range_set plain = {0};
    range_set_assign(&plain, set);

    grammar_node spellings[' ' + 3]; /* the controls, two marks, and everything else */
    size_t count = 0;
    for (unsigned code = 0; code <= '\\'; code++) {
        bool is_special = code < ' ' || code == '"' || code == '\\';
        if (is_special && range_set_contains(set, code)) {
            spellings[count++] = escaped(text->builder, (char)code);
            range_set_remove(&plain, (struct range){code, code + 1});
        }
    }
    spellings[count++] = characters_build(text->builder, &plain);

    range_set_free(&plain);
    return grammar_choice(text->builder, spellings, count);
}

grammar_node schema_text_enclose(const struct schema_text *text, const char *brackets,
                                 grammar_node contents, bool may_be_empty)
{
    struct grammar_builder *builder = text->builder;
    if (brackets[0] == '{' && text->object_open != GRAMMAR_NOTHING) {
        return CHOICE(builder, SEQUENCE(builder, text->object_open, contents, text->object_close),
                      may_be_empty ? GRAMMAR_EMPTY : GRAMMAR_NOTHING);
    }

    grammar_node inside = CHOICE(builder, SEQUENCE(builder, contents, text->gap),
                                 may_be_empty ? GRAMMAR_EMPTY : GRAMMAR_NOTHING);

    return SEQUENCE(builder, grammar_literal(builder, brackets, 1), text->gap, inside,
                    grammar_literal(builder, brackets + 1, 1));
}

grammar_node schema_text_key(const struct schema_text *text, const char *name)
{
    grammar_node key = exact_string(text, name, strlen(name));

    /* One that cannot be bare is quoted as a value is, if values have quotes. */
    const struct schema_text *values = schema_text_of_members(text);
    if (key == GRAMMAR_NOTHING && values->quote != GRAMMAR_EMPTY) {
        key = exact_string(values, name, strlen(name));
    }
    return SEQUENCE(text->builder, key, text->colon);
}

static grammar_node container(const struct schema_text *text, json_t *value)
{
    const struct schema_text *of_members = schema_text_of_members(text);
    text = json_is_object(value) ? schema_text_of_keys(text) : text;

    size_t count = json_array_size(value) + json_object_size(value);
    grammar_node *members = memory_allocate(count, sizeof *members);

    void *entry = json_object_iter(value);
    for (size_t i = 0; i < count; i++) {
        grammar_node key = GRAMMAR_EMPTY;
        json_t *member = json_array_get(value, i);
        if (entry != NULL) {
            key = schema_text_key(text, json_object_iter_key(entry));
            member = json_object_iter_value(entry);
            entry = json_object_iter_next(value, entry);
        }

        grammar_node node = schema_text_value(of_members, member);
        members[i] = SEQUENCE(text->builder, i > 0 ? text->comma : GRAMMAR_EMPTY, key, node);
    }

    grammar_node contents = grammar_sequence(text->builder, members, count);
    free(members);
    return schema_text_enclose(text, json_is_array(value) ? "[]" : "{}",
                               count > 0 ? contents : GRAMMAR_NOTHING, count == 0);
}

grammar_node schema_text_value(const struct schema_text *text, json_t *value)
{
    if (json_is_array(value) || json_is_object(value)) {
        return container(text, value);
    }

    if (json_is_string(value)) {
        return exact_string(text, json_string_value(value), json_string_length(value));
    }
    if (json_is_null(value)) {
        return text->null_word;
    }
    if (json_is_boolean(value)) {
        return json_is_true(value) ? text->true_word : text->false_word;
    }

    char *written = json_to_text(value);
    grammar_node node = grammar_string(text->builder, written);
    free(written);
    return node;
}
