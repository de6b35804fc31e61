/* Each declared property is written or left out in turn. What the earlier choices mean for the
 * later ones is a state; without dependentRequired or bounds on their number, there is only one. */
#include "grammar/schema/objects.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/schema/canonical.h"
#include "grammar/schema/extras.h"
#include "grammar/schema/properties.h"

enum {
    MAX_LINKED_NAMES = 64,
    COMPARISONS_PER_STEP = 16,
};

static const size_t no_state = SIZE_MAX;

struct member {
    const char *name;
    grammar_node node;
    bool is_required;

    /* Each name in dependentRequired has a bit. */
    uint64_t bit;
    uint64_t needs;
    uint64_t needed_by;
};

struct state {
    uint32_t count;  /* of the properties so far, as far as it matters */
    uint64_t needed; /* the later ones that must be written */
    uint64_t barred; /* and that must not */

    size_t if_written;
    size_t if_left_out;
    grammar_node rest; /* one or more further members */
    bool may_end;
};

struct object {
    struct schema_translation *translation;
    struct schema_counts counts;
    struct member *members;
    size_t member_count;
    unsigned linked_count;

    struct state *states; /* those before the first member, then those before the second... */
    size_t state_count;
    size_t state_capacity;
};

static void add_members(struct object *object, const struct schema_set *set, json_t *names)
{
    struct schema_translation *translation = object->translation;
    bool limits_keys = schema_set_find(set, "propertyNames") != NULL;
    const struct language *keys = limits_keys ? schema_set_keys(translation, set) : NULL;

    object->members = memory_allocate(json_object_size(names), sizeof *object->members);
    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        struct schema_set value = schema_set_property(translation, set, name);
        value.is_false |= limits_keys && !language_has(keys, name, strlen(name));

        grammar_node node = schema_set_rule(translation, &value);
        object->members[object->member_count++] = (struct member){
            .name = name,
            .node = SEQUENCE(translation->builder, schema_key(translation, name), node),
            .is_required = json_is_true(json_object_iter_value(at)),
        };
    }
}

/* The member, with a bit of its own. NULL after a failure. */
static struct member *linked_member(struct object *object, const json_t *schema, const char *name)
{
    if (!schema_spend(object->translation, 1 + object->member_count / COMPARISONS_PER_STEP)) {
        return NULL;
    }
    struct member *member = object->members;
    while (strcmp(member->name, name) != 0) {
        member++;
    }

    if (member->bit == 0 && object->linked_count == MAX_LINKED_NAMES) {
        schema_refuse(object->translation, schema, "dependentRequired",
                      "more than %d properties depend on each other", MAX_LINKED_NAMES);
    } else if (member->bit == 0) {
        member->bit = (uint64_t)1 << object->linked_count++;
    }
    return member;
}

static void link_members(struct object *object, const json_t *schema)
{
    json_t *lists = json_object_get(schema, "dependentRequired");
    for (void *at = json_object_iter(lists); at != NULL; at = json_object_iter_next(lists, at)) {
        const json_t *list = json_object_iter_value(at);
        for (size_t i = 0; i < json_array_size(list); i++) {
            struct member *member = linked_member(object, schema, json_object_iter_key(at));
            struct member *needed =
                linked_member(object, schema, json_string_value(json_array_get(list, i)));
            if (member == NULL || needed == NULL) {
                return;
            }

            if (needed > member) {
                member->needs |= needed->bit;
            } else if (needed < member) {
                needed->needed_by |= member->bit;
            }
        }
    }
}

/* The index of an equal state from `first` on, which is added if there is none. */
static size_t find_state(struct object *object, size_t first, struct state state)
{
    schema_spend(object->translation, 1 + (object->state_count - first) / COMPARISONS_PER_STEP);
    for (size_t i = first; i < object->state_count; i++) {
        const struct state *known = &object->states[i];
        if (known->count == state.count && known->needed == state.needed &&
            known->barred == state.barred) {
            return i;
        }
    }

    object->states =
        memory_grow(object->states, &object->state_capacity, object->state_count + 1, sizeof state);
    object->states[object->state_count] = state;
    return object->state_count++;
}

static void add_choices(struct object *object, size_t index, const struct member *member,
                        size_t first_next)
{
    struct state from = object->states[index];
    struct state next = {.count = from.count,
                         .needed = from.needed & ~member->bit,
                         .barred = from.barred & ~member->bit};

    from.if_written = no_state;
    if ((from.barred & member->bit) == 0 && from.count < object->counts.most) {
        struct state written = next;
        written.needed |= member->needs;
        written.count += object->counts.most != GRAMMAR_UNBOUNDED ||
                         from.count < object->counts.least ||
                         (from.count == 0 && object->translation->text.is_canonical);
        from.if_written = find_state(object, first_next, written);
    }

    from.if_left_out = no_state;
    if ((from.needed & member->bit) == 0 && !member->is_required) {
        next.barred |= member->needed_by;
        from.if_left_out = find_state(object, first_next, next);
    }
    object->states[index] = from;
}

static void finish_with_extras(const struct object *object, struct state *state,
                               const struct schema_extras *extras)
{
    struct schema_counts counts = object->counts;
    counts.least = counts.least > state->count ? counts.least - state->count : 0;
    counts.most -= counts.most == GRAMMAR_UNBOUNDED ? 0 : state->count;

    /* Several keys could come in any order, so in a canonical object an extra one stands alone. */
    if (object->translation->text.is_canonical) {
        counts.most = state->count == 0 && counts.most > 0 ? 1 : 0;
    }

    state->rest = schema_extras_list(&object->translation->text, extras, counts);
    state->may_end = counts.least == 0;
}

static void finish_with_member(const struct object *object, struct state *state,
                               const struct member *member)
{
    const struct schema_text *text = &object->translation->text;
    if (state->if_written != no_state) {
        const struct state *next = &object->states[state->if_written];
        grammar_node more = SEQUENCE(text->builder, text->comma, next->rest);
        state->rest = SEQUENCE(text->builder, member->node,
                               next->may_end ? CHOICE(text->builder, more, GRAMMAR_EMPTY) : more);
    }
    if (state->if_left_out != no_state) {
        const struct state *next = &object->states[state->if_left_out];
        state->rest = CHOICE(text->builder, state->rest, next->rest);
        state->may_end = next->may_end;
    }
}

/* Finds the states from the first member on, and then their nodes from the last one back. */
static void build_states(struct object *object, const struct schema_extras *extras)
{
    size_t last = object->member_count;
    size_t *ends = memory_allocate(last + 1, sizeof *ends); /* of the states before each member */
    ends[0] = find_state(object, 0, (struct state){0}) + 1;

    size_t state = 0;
    for (size_t i = 0; i < last; i++) {
        for (; state < ends[i] && !object->translation->has_failed; state++) {
            add_choices(object, state, &object->members[i], ends[i]);
        }
        ends[i + 1] = object->state_count;
    }

    size_t i = last;
    for (state = object->state_count; state > 0 && schema_spend(object->translation, 1); state--) {
        while (i > 0 && state <= ends[i - 1]) {
            i--;
        }
        if (i == last) {
            finish_with_extras(object, &object->states[state - 1], extras);
        } else {
            finish_with_member(object, &object->states[state - 1], &object->members[i]);
        }
    }
    free(ends);
}

grammar_node schema_object(struct schema_translation *translation, const struct schema_set *set)
{
    struct object object = {
        .translation = translation,
        .counts = schema_set_counts(translation, set, "minProperties", "maxProperties"),
    };
    if (object.counts.least > 1) {
        schema_narrow(translation, schema_set_find(set, "minProperties"), "minProperties");
    }

    const struct schema_text *own = translation->rule_text;
    schema_use_texts(translation, schema_text_of_keys(own), schema_text_of_members(own));

    json_t *names = schema_set_names(translation, set);
    if (own->is_canonical) {
        schema_canonical_order(translation, names);
    }
    add_members(&object, set, names);
    for (size_t i = 0; i < set->count; i++) {
        link_members(&object, set->parts[i]);
    }

    struct schema_extras extras =
        schema_extras_create(translation, set, names, object.counts.least);
    if (extras.count == 0 && object.counts.most >= object.member_count) {
        object.counts.most = GRAMMAR_UNBOUNDED;
    }
    build_states(&object, &extras);
    grammar_node node = schema_text_enclose(&translation->text, "{}", object.states[0].rest,
                                            object.states[0].may_end);

    schema_use_texts(translation, own, own);
    schema_extras_free(&extras);
    free(object.states);
    free(object.members);
    json_decref(names);
    return node;
}
