#include "job/prompts/template.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const struct escape {
    const char *spelling;
    char meaning;
} escapes[] = {
    {"\\n", '\n'}, {"\\t", '\t'}, {"\\\\", '\\'}, {"{{", '{'}, {"}}", '}'},
};

static const struct escape *escape_at(const char *text)
{
    for (size_t i = 0; i < ARRAY_LENGTH(escapes); i++) {
        if (strncmp(text, escapes[i].spelling, strlen(escapes[i].spelling)) == 0) {
            return &escapes[i];
        }
    }
    return NULL;
}

/* Moves `*text` from a slot's opening brace to just past its closing one. */
static bool add_slot(struct prompt_template *pattern, const char **text, struct error *error)
{
    const char *name = *text + 1;
    size_t size = strcspn(name, "{}");
    if (size == 0 || name[size] != '}') {
        return error_set(error, ERROR_BAD_INPUT,
                         "a { must start a field, such as {text}; write {{ for the brace itself");
    }
    if (pattern->slot_count == TEMPLATE_MAX_SLOTS) {
        return error_set(error, ERROR_BAD_INPUT, "it names more than %d fields",
                         TEMPLATE_MAX_SLOTS);
    }

    pattern->slots[pattern->slot_count++] = (struct template_slot){
        .field = memory_copy(name, size),
        .offset = pattern->frame.size,
    };
    *text = name + size + 1;
    return true;
}

bool template_parse(const char *text, struct prompt_template *out, struct error *error)
{
    while (*text) {
        const struct escape *escape = escape_at(text);
        if (escape) {
            buffer_append_byte(&out->frame, escape->meaning);
            text += strlen(escape->spelling);
        } else if (*text != '{') {
            buffer_append_byte(&out->frame, *text++);
        } else if (!add_slot(out, &text, error)) {
            return false;
        }
    }

    return out->slot_count > 0 ||
           error_set(error, ERROR_BAD_INPUT,
                     "it names no field, such as {text}, so every prompt would be the same");
}

void template_escape_backslashes(const char *text, struct buffer *out)
{
    for (; *text; text++) {
        if (*text == '\\') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, *text);
    }
}

static void append_literal(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\' || text[i] == '{' || text[i] == '}') {
            buffer_append_byte(out, text[i]);
        }
        buffer_append_byte(out, text[i]);
    }
}

char *template_fill(const char *text, const json_t *variables, json_t *slots)
{
    struct error ignored;
    struct prompt_template pattern = {0};
    template_parse(text, &pattern, &ignored);

    const char *frame = buffer_string(&pattern.frame);
    struct buffer out = {0};
    size_t done = 0;
    for (size_t i = 0; i < pattern.slot_count; i++) {
        const struct template_slot *slot = &pattern.slots[i];
        append_literal(&out, frame + done, slot->offset - done);
        done = slot->offset;

        const json_t *value = json_object_get(variables, slot->field);
        if (value) {
            append_literal(&out, json_string_value(value), json_string_length(value));
        } else {
            buffer_append_format(&out, "{%s}", slot->field);
        }
        json_object_set_new(slots, slot->field, json_null());
    }
    append_literal(&out, frame + done, pattern.frame.size - done);

    template_free(&pattern);
    return buffer_take(&out);
}

void template_free(struct prompt_template *pattern)
{
    buffer_free(&pattern->frame);
    for (size_t i = 0; i < pattern->slot_count; i++) {
        free(pattern->slots[i].field);
    }
}
