/* An extra key never spells a declared one, so a declared property appears at most once. Extra keys
 * may repeat each other, which no grammar can prevent; their values all obey one schema, so the
 * object is valid whichever a parser keeps. */
#include "grammar/schema/objects.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/characters.h"
#include "grammar/scanner.h"

enum {
    MAX_AVOIDED_NAME_BYTES = 500
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The rest of a key that is none of `names`, which are sorted, and share their first `offset` bytes
 * with it. */
static grammar_node key_avoiding(struct schema_translation *translation, const char **names,
                                 size_t count, size_t offset)
{
    const struct schema_text *text = &translation->text;
    if (!schema_spend(translation, 1 + count)) {
        return GRAMMAR_NOTHING;
    }

    bool spells_a_name = count > 0 && names[0][offset] == '\0';
    grammar_node key = spells_a_name ? GRAMMAR_NOTHING : GRAMMAR_EMPTY;
    struct range_set taken = {0};

    for (size_t first = spells_a_name, end = first; first < count; first = end) {
        struct scanner name = {
            .text = names[first], .size = strlen(names[first]), .offset_bytes = offset};
        uint32_t code_point = scanner_character(&name);
        while (end < count && strncmp(names[first], names[end], name.offset_bytes) == 0) {
            end++;
        }

        struct range only = {code_point, code_point + 1};
        grammar_node character =
            schema_text_characters(text, &(struct range_set){.ranges = &only, .count = 1});
        grammar_node rest =
            key_avoiding(translation, names + first, end - first, name.offset_bytes);
        key = CHOICE(text->builder, key, SEQUENCE(text->builder, character, rest));
        range_set_add(&taken, only);
    }

    characters_invert(&taken);
    grammar_node other =
        count == spells_a_name ? text->character : schema_text_characters(text, &taken);
    grammar_node anything = grammar_repeat(text->builder, text->character, 0, GRAMMAR_UNBOUNDED);
    range_set_free(&taken);
    return CHOICE(text->builder, key, SEQUENCE(text->builder, other, anything));
}

/* One property that is not among `names`, where the set invites such. */
static grammar_node extra_member(struct schema_translation *translation,
                                 const struct schema_set *set, json_t *names)
{
    const json_t *inviting = schema_set_find(set, "additionalProperties");
    struct schema_set value = schema_set_property(translation, set, NULL);
    if (value.is_false || (inviting == NULL && schema_set_find(set, "properties") != NULL)) {
        return GRAMMAR_NOTHING;
    }

    const char **sorted = memory_allocate(json_object_size(names), sizeof *sorted);
    size_t count = 0;
    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        sorted[count] = json_object_iter_key(at);
        if (strlen(sorted[count++]) > MAX_AVOIDED_NAME_BYTES) {
            schema_refuse(translation, inviting, "additionalProperties",
                          "extra keys cannot be kept apart from a declared name of over %d bytes",
                          MAX_AVOIDED_NAME_BYTES);
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_names);

    const struct schema_text *text = &translation->text;
    grammar_node key = key_avoiding(translation, sorted, count, 0);
    free(sorted);
    return SEQUENCE(text->builder, text->quote, key, text->quote, text->colon,
                    schema_set_rule(translation, &value));
}

struct member {
    grammar_node node;
    bool is_required;
};

static struct member *declared_members(struct schema_translation *translation,
                                       const struct schema_set *set, json_t *names)
{
    struct member *members = memory_allocate(json_object_size(names), sizeof *members);
    size_t count = 0;
    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        struct schema_set value = schema_set_property(translation, set, name);
        grammar_node key = schema_text_key(&translation->text, name);

        members[count++] = (struct member){
            .node = SEQUENCE(translation->builder, key, schema_set_rule(translation, &value)),
            .is_required = json_is_true(json_object_iter_value(at)),
        };
    }
    return members;
}

grammar_node schema_object(struct schema_translation *translation, const struct schema_set *set)
{
    struct grammar_builder *builder = translation->builder;
    grammar_node comma = translation->text.comma;

    json_t *names = schema_set_names(translation, set);
    struct member *members = declared_members(translation, set, names);
    grammar_node extra = extra_member(translation, set, names);

    /* From the last property back: what may follow an earlier one, and what may open the object. */
    grammar_node following =
        grammar_repeat(builder, SEQUENCE(builder, comma, extra), 0, GRAMMAR_UNBOUNDED);
    grammar_node opening = SEQUENCE(builder, extra, following);
    bool may_be_empty = true;

    for (size_t i = json_object_size(names); i > 0; i--) {
        grammar_node from_here = SEQUENCE(builder, members[i - 1].node, following);
        if (members[i - 1].is_required) {
            opening = from_here;
            following = SEQUENCE(builder, comma, opening);
            may_be_empty = false;
        } else {
            opening = CHOICE(builder, from_here, opening);
            following = CHOICE(builder, SEQUENCE(builder, comma, opening),
                               may_be_empty ? GRAMMAR_EMPTY : GRAMMAR_NOTHING);
        }
    }

    free(members);
    json_decref(names);
    return schema_text_enclose(&translation->text, "{}", opening, may_be_empty);
}
