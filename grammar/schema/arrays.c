#include "grammar/schema/arrays.h"

static grammar_node item_at(struct schema_translation *translation, const struct schema_set *set,
                            size_t index)
{
    struct schema_set item = {0};
    for (size_t i = 0; i < set->count; i++) {
        json_t *schema = json_array_get(json_object_get(set->parts[i], "prefixItems"), index);
        if (schema == NULL) {
            schema = json_object_get(set->parts[i], "items");
        }
        schema_set_add(translation, &item, schema);
    }
    return schema_set_rule(translation, &item);
}

/* How many items need a node of their own. The first always does, since it has no comma. */
static uint32_t leading_count(const struct schema_set *set, uint32_t most)
{
    size_t count = 1;
    for (size_t i = 0; i < set->count; i++) {
        size_t size = json_array_size(json_object_get(set->parts[i], "prefixItems"));
        count = size > count ? size : count;
    }
    return count < most ? (uint32_t)count : most;
}

grammar_node schema_array(struct schema_translation *translation, const struct schema_set *set)
{
    struct grammar_builder *builder = translation->builder;
    const struct schema_text *text = &translation->text;

    struct schema_counts counts = schema_set_counts(translation, set, "minItems", "maxItems");
    if (counts.most == 0 || counts.least > counts.most) {
        return schema_text_enclose(text, "[]", GRAMMAR_NOTHING, counts.least == 0);
    }

    uint32_t leading = leading_count(set, counts.most);
    grammar_node another = SEQUENCE(builder, text->comma, item_at(translation, set, leading));
    grammar_node rest =
        grammar_repeat(builder, another, counts.least > leading ? counts.least - leading : 0,
                       counts.most == GRAMMAR_UNBOUNDED ? counts.most : counts.most - leading);

    for (uint32_t index = leading - 1; index > 0; index--) {
        rest = SEQUENCE(builder, text->comma, item_at(translation, set, index), rest);
        if (index >= counts.least) {
            rest = CHOICE(builder, GRAMMAR_EMPTY, rest);
        }
    }

    grammar_node items = SEQUENCE(builder, item_at(translation, set, 0), rest);
    return schema_text_enclose(text, "[]", items, counts.least == 0);
}
