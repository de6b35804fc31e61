#include "grammar/schema/notes.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "grammar/schema/formats.h"
#include "grammar/schema/keywords.h"

enum {
    MAX_NOTES = 100,
    MAX_SLIPS = 2,
    LETTERS_PER_SLIP = 4,
};

static void add(json_t *notes, const char *note)
{
    if (json_object_size(notes) < MAX_NOTES) {
        json_object_set_new_nocheck(notes, note, json_true());
    }
}

static void add_unknown(json_t *notes, const char *kind, const struct suggestion *suggestion)
{
    struct buffer note = {0};
    buffer_append_format(&note, "the %s \"%.100s\" is unknown, and constrains nothing", kind,
                         suggestion->typed);

    /* Most unknown names are meant, so only a near miss gets a suggestion. */
    if (suggestion->distance <= MAX_SLIPS &&
        suggestion->distance * LETTERS_PER_SLIP <= strlen(suggestion->typed)) {
        buffer_append_format(&note, "; did you mean \"%s\"?", suggestion->nearest);
    }
    add(notes, buffer_string(&note));
    buffer_free(&note);
}

void schema_note_keyword(json_t *notes, const char *name)
{
    struct suggestion suggestion = suggest_start(name);
    schema_keywords_offer(&suggestion);
    add_unknown(notes, "keyword", &suggestion);
}

void schema_note_format(json_t *notes, const char *name)
{
    struct suggestion suggestion = suggest_start(name);
    schema_formats_offer(&suggestion);
    add_unknown(notes, "format", &suggestion);
}

void schema_note_unique_items(json_t *notes, const json_t *items)
{
    const json_t *others = json_object_get(items, "additionalProperties");
    const char *type = json_string_value(json_object_get(items, "type"));
    bool is_bare_object =
        type != NULL && strcmp(type, "object") == 0 && json_object_size(items) == 1;
    if (is_bare_object || (others != NULL && !json_is_false(others)) ||
        json_object_get(items, "patternProperties") != NULL) {
        add(notes, "with \"uniqueItems\", an item has either declared properties or one other key");
    }
}
