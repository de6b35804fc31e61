#include "grammar/schema/arrays.h"

#include "grammar/schema/canonical.h"
#include "grammar/schema/proofs.h"

struct schema_set schema_set_item(struct schema_translation *translation,
                                  const struct schema_set *set, size_t index)
{
    struct schema_set item = {0};
    for (size_t i = 0; i < set->count; i++) {
        json_t *schema = json_array_get(json_object_get(set->parts[i], "prefixItems"), index);
        if (schema == NULL) {
            schema = json_object_get(set->parts[i], "items");
        }
        schema_set_add(translation, &item, schema);
    }
    return item;
}

static grammar_node item_at(struct schema_translation *translation, const struct schema_set *set,
                            size_t index)
{
    struct schema_set item = schema_set_item(translation, set, index);
    return schema_set_rule(translation, &item);
}

/* How many of the first `most` places of a tuple can only hold items that differ. */
static uint32_t count_distinct_places(struct schema_translation *translation,
                                      const struct schema_set *set, uint32_t most)
{
    for (uint32_t count = 1; count < most; count++) {
        struct schema_set item = schema_set_item(translation, set, count);
        for (uint32_t i = 0; i < count; i++) {
            struct schema_set earlier = schema_set_item(translation, set, i);
            if (!schema_are_disjoint(translation, &item, &earlier, NULL)) {
                return count;
            }
        }
        if (item.is_false) {
            return count;
        }
    }
    return most;
}

static grammar_node distinct_items(struct schema_translation *translation,
                                   const struct schema_set *set, struct schema_counts counts)
{
    struct schema_set item = schema_set_item(translation, set, 0);
    struct grammar_member member = {schema_canonical_rule(translation, &item), GRAMMAR_EMPTY};
    return grammar_distinct(translation->builder, &member, 1, translation->text.comma, counts.least,
                            counts.most);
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

static grammar_node make_array(struct schema_translation *translation, const struct schema_set *set)
{
    struct grammar_builder *builder = translation->builder;
    const struct schema_text *text = &translation->text;

    struct schema_counts counts = schema_set_counts(translation, set, "minItems", "maxItems");
    if (counts.most == 0 || counts.least > counts.most) {
        return schema_text_enclose(text, "[]", GRAMMAR_NOTHING, counts.least == 0);
    }

    const json_t *unique = schema_set_find(set, "uniqueItems");
    if (unique != NULL && counts.most > 1) {
        if (schema_set_find(set, "prefixItems") == NULL) {
            grammar_node items = distinct_items(translation, set, counts);
            return schema_text_enclose(text, "[]", items, counts.least == 0);
        }

        schema_narrow(translation, unique, "uniqueItems");
        counts.most = count_distinct_places(translation, set, counts.most);
        if (counts.least > counts.most) {
            return GRAMMAR_NOTHING;
        }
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

grammar_node schema_array(struct schema_translation *translation, const struct schema_set *set)
{
    const struct schema_text *own = translation->rule_text;
    schema_use_texts(translation, own, schema_text_of_members(own));
    grammar_node node = make_array(translation, set);
    schema_use_texts(translation, own, own);
    return node;
}
