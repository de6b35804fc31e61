#include "grammar/automaton.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "grammar/grammar.h"
#include "grammar/subsumption.h"
#include "grammar/text_set.h"

static void find_classes(struct automaton *automaton)
{
    bool starts_class[UINT8_MAX + 2] = {true};
    for (size_t id = 0; id < automaton->terms->count; id++) {
        const struct term *term = &automaton->terms->all[id];
        if (term->kind == TERM_BYTES) {
            starts_class[term->low] = true;
            starts_class[term->high + 1] = true;
            automaton->may_be_ignored[term->low] |= term->tail == TERM_IGNORED;
        }
    }

    for (size_t byte = 0; byte <= UINT8_MAX; byte++) {
        automaton->class_count += starts_class[byte];
        automaton->class_of[byte] = (uint8_t)(automaton->class_count - 1);
        automaton->class_ends[automaton->class_count - 1] = (uint16_t)(byte + 1);
    }
}

/* Every step of the new row leads to `to`. */
static uint32_t add_row(struct automaton *automaton, term_id to)
{
    size_t row = automaton->step_count;
    automaton->step_count += automaton->class_count;
    assert(automaton->step_count < UINT32_MAX);
    automaton->steps = memory_grow(automaton->steps, &automaton->step_capacity,
                                   automaton->step_count, sizeof(term_id));
    for (size_t i = row; i < automaton->step_count; i++) {
        automaton->steps[i] = to;
    }
    return (uint32_t)row;
}

struct automaton *automaton_create(const struct terms *terms)
{
    struct automaton *automaton = memory_allocate(1, sizeof(*automaton));
    automaton->terms = terms_copy(terms);
    find_classes(automaton);
    add_row(automaton, AUTOMATON_UNKNOWN);
    return automaton;
}

void automaton_free(struct automaton *automaton)
{
    terms_free(automaton->terms);
    free(automaton->states);
    free(automaton->steps);
    number_map_free(&automaton->novelty);
    free(automaton->pending.ids);
    free(automaton->openings.ids);
    free(automaton->results.ids);
    free(automaton->pairs.ids);
    free(automaton);
}

size_t automaton_bytes(const struct automaton *automaton)
{
    size_t term_bytes = sizeof(struct term) + sizeof(struct automaton_state);
    return automaton->terms->count * term_bytes +
           (automaton->terms->slot_count + automaton->step_count) * sizeof(term_id) +
           automaton->novelty.capacity * 2 * sizeof(uint64_t);
}

static struct automaton_state *state_of(struct automaton *automaton, term_id id)
{
    while (id >= automaton->state_count) {
        automaton->states = memory_grow(automaton->states, &automaton->state_capacity,
                                        automaton->state_count + 1, sizeof(*automaton->states));
        automaton->states[automaton->state_count++] = (struct automaton_state){0};
    }
    return &automaton->states[id];
}

static void push_pair(struct term_list *list, term_id head, term_id tail)
{
    term_list_push(list, head);
    term_list_push(list, tail);
}

static term_id after_one_turn(struct terms *terms, struct term repeat)
{
    uint32_t low = repeat.low == 0 ? 0 : repeat.low - 1;
    uint32_t high = repeat.high == GRAMMAR_UNBOUNDED ? repeat.high : repeat.high - 1;
    return terms_repeat(terms, repeat.head, low, high);
}

/* Pushes on `openings` each part of the term that could take the next byte, paired with what would
 * follow that part. It loops rather than recurses, since the text decides how long a stack is. */
static void find_openings(struct automaton *automaton, term_id from)
{
    struct term_list *pending = &automaton->pending;
    automaton->search++;
    term_list_push(pending, from);

    while (pending->count > 0) {
        term_id id = pending->ids[--pending->count];
        struct automaton_state *state = state_of(automaton, id);
        if (state->visited == automaton->search) {
            continue;
        }
        state->visited = automaton->search;

        struct term term = automaton->terms->all[id];
        switch (term.kind) {
        case TERM_BYTES:
        case TERM_DISTINCT:
        case TERM_ITEM:
            push_pair(&automaton->openings, id, TERM_EMPTY);
            break;
        case TERM_SEQUENCE:
            push_pair(&automaton->openings, term.head, term.tail);
            if (automaton->terms->all[term.head].nullable) {
                term_list_push(pending, term.tail);
            }
            break;
        case TERM_CHOICE:
        case TERM_UNION:
            push_pair(pending, term.head, term.tail);
            break;
        case TERM_REPEAT:
            push_pair(&automaton->openings, term.head, after_one_turn(automaton->terms, term));
            break;
        case TERM_RULE:
            term_list_push(pending, term.head);
            break;
        default:
            break;
        }
    }
}

/* The elements of one stack, on top of another. */
static term_id stack_on(struct automaton *automaton, term_id top, term_id below)
{
    if (below == TERM_EMPTY) {
        return top;
    }

    struct term_list *elements = &automaton->pending;
    while (top != TERM_EMPTY) {
        term_list_push(elements, terms_pop_element(automaton->terms, &top));
    }
    while (elements->count > 0) {
        below = terms_sequence(automaton->terms, elements->ids[--elements->count], below);
    }
    return below;
}

static int compare_pairs(const void *left, const void *right)
{
    const term_id *a = left;
    const term_id *b = right;
    size_t field = a[0] == b[0] ? 1 : 0;
    return (a[field] > b[field]) - (a[field] < b[field]);
}

/* Fills `pairs`, in order, with the top of each stack in a list of unions and what lies below. */
static void split_stacks(struct automaton *automaton, const term_id *unions, size_t count)
{
    const struct terms *terms = automaton->terms;
    struct term_list *pairs = &automaton->pairs;
    pairs->count = 0;

    for (size_t i = 0; i < count; i++) {
        for (term_id stacks = unions[i]; stacks != TERM_NOTHING;) {
            term_id below = terms_pop_member(terms, &stacks);
            term_id top = terms_pop_element(terms, &below);
            while (below != TERM_NOTHING) {
                push_pair(pairs, top, terms_pop_member(terms, &below));
            }
        }
    }
    qsort(pairs->ids, pairs->count / 2, 2 * sizeof(term_id), compare_pairs);
}

/* Pops the results from `first` on, and returns their union, with one stack for each top. */
static term_id merge_results(struct automaton *automaton, size_t first)
{
    size_t count = automaton->results.count - first;
    automaton->results.count = first;
    if (count <= 1) {
        return count == 0 ? TERM_NOTHING : automaton->results.ids[first];
    }
    split_stacks(automaton, &automaton->results.ids[first], count);
    subsumption_prune(automaton->terms, &automaton->pairs);

    struct terms *terms = automaton->terms;
    term_id merged = TERM_NOTHING;
    term_id below = TERM_NOTHING;
    for (size_t i = 0; i < automaton->pairs.count; i += 2) {
        const term_id *pair = &automaton->pairs.ids[i];
        const term_id *next = pair + 2;
        bool ends_top = i + 2 == automaton->pairs.count || next[0] != pair[0];
        if (ends_top || next[1] != pair[1]) {
            below = terms_union(terms, pair[1], below);
        }
        if (ends_top) {
            merged = terms_union(terms, terms_sequence(terms, pair[0], below), merged);
            below = TERM_NOTHING;
        }
    }
    return merged;
}

/* Adds to the results each stack of a union, on top of `below`. */
static void push_results(struct automaton *automaton, term_id stacks, term_id below)
{
    while (stacks != TERM_NOTHING) {
        term_id top = terms_pop_member(automaton->terms, &stacks);
        term_list_push(&automaton->results, stack_on(automaton, top, below));
    }
}

struct split_step automaton_split_step(struct automaton *automaton, term_id from, uint8_t byte)
{
    struct terms *terms = automaton->terms;
    term_id stacks = automaton_step(automaton, from, byte);
    if (!automaton->may_be_ignored[byte]) {
        return (struct split_step){.counted = stacks};
    }

    struct split_step step = {0};
    while (stacks != TERM_NOTHING) {
        term_id stack = terms_pop_member(terms, &stacks);
        term_id below = stack;
        if (terms_pop_element(terms, &below) == TERM_IGNORED) {
            step.ignored = below;
        } else {
            step.counted = terms_union(terms, stack, step.counted);
        }
    }
    return step;
}

/* Whether the state has a text that is not in the set. It follows the set's texts, depth first,
 * until the state can leave them. */
static bool search_new_text(struct automaton *automaton, term_id from, term_id texts)
{
    struct number_map visited = {0};
    struct term_list pending = {0};
    push_pair(&pending, from, texts);

    bool is_found = false;
    while (pending.count > 0 && !is_found) {
        term_id set = pending.ids[--pending.count];
        term_id state = pending.ids[--pending.count];
        if (number_map_set(&visited, (uint64_t)state << 32 | set, 1) != 0) {
            continue;
        }

        is_found = automaton->terms->all[state].nullable && !automaton->terms->all[set].nullable;
        for (unsigned byte = 0; byte <= UINT8_MAX && !is_found; byte++) {
            struct split_step step = automaton_split_step(automaton, state, (uint8_t)byte);
            if (step.ignored != TERM_NOTHING) {
                push_pair(&pending, step.ignored, set);
            }
            if (step.counted != TERM_NOTHING) {
                term_id after = text_set_after(automaton->terms, set, (uint8_t)byte);
                push_pair(&pending, step.counted, after);
                is_found = after == TERM_NOTHING;
            }
        }
    }

    number_map_free(&visited);
    free(pending.ids);
    return is_found;
}

static bool has_new_text(struct automaton *automaton, term_id state, term_id set)
{
    if (state == TERM_NOTHING || set == TERM_NOTHING) {
        return state != TERM_NOTHING;
    }

    uint64_t key = (uint64_t)state << 32 | set;
    if (number_map_get(&automaton->novelty, key) == 0) {
        bool is_found = search_new_text(automaton, state, set);
        number_map_set(&automaton->novelty, key, 1 + is_found);
    }
    return number_map_get(&automaton->novelty, key) > 1;
}

/* The item with another path and rest; TERM_NOTHING if it could only end as one that is used. */
static term_id continue_item(struct automaton *automaton, struct term item, term_id path,
                             term_id rest)
{
    struct terms *terms = automaton->terms;
    bool is_alive = has_new_text(automaton, rest, text_path_ahead(terms, path));
    return is_alive ? terms_item(terms, item.tail, path, rest, item.high) : TERM_NOTHING;
}

/* Adds to the results the readings in which the item has ended before the byte. */
static void step_past_item(struct automaton *automaton, struct term item, uint8_t byte)
{
    struct terms *terms = automaton->terms;
    term_id separator = terms_distinct_separator(terms, item.tail);
    term_id next = terms_sequence(terms, item.high, separator);
    if (automaton_step(automaton, next, byte) == TERM_NOTHING) {
        return;
    }

    term_id used = text_path_add(terms, item.low);
    bool has_more = has_new_text(automaton, terms_distinct_items(terms, item.tail), used);
    term_id others = has_more ? terms_distinct_others(terms, item.tail, used) : TERM_EMPTY;
    term_id rest = terms_sequence(terms, item.high, others);
    push_results(automaton, automaton_step(automaton, rest, byte), TERM_EMPTY);
}

/* Adds to the results what may follow the byte. */
static void step_item(struct automaton *automaton, term_id id, uint8_t byte)
{
    struct terms *terms = automaton->terms;
    struct term item = terms->all[id];
    struct split_step step = automaton_split_step(automaton, item.head, byte);

    if (step.counted != TERM_NOTHING) {
        term_id path = text_path_extend(terms, item.low, byte);
        push_results(automaton, continue_item(automaton, item, path, step.counted), TERM_EMPTY);
    }
    if (step.ignored != TERM_NOTHING) {
        /* The item may be part of another, which must ignore the byte too. */
        term_id next = continue_item(automaton, item, item.low, step.ignored);
        push_results(automaton, terms_sequence(terms, TERM_IGNORED, next), TERM_EMPTY);
    }

    bool is_used = terms->all[text_path_ahead(terms, item.low)].nullable;
    if (terms->all[item.head].nullable && !is_used) {
        step_past_item(automaton, item, byte);
    }
}

/* The step from a TERM_DISTINCT or a TERM_ITEM. */
static term_id derive_list(struct automaton *automaton, term_id from, uint8_t byte)
{
    struct terms *terms = automaton->terms;
    struct term term = terms->all[from];
    size_t first_result = automaton->results.count;
    if (term.kind == TERM_ITEM) {
        step_item(automaton, from, byte);
        return merge_results(automaton, first_result);
    }

    term_id path = text_path_start(terms, term.tail);
    for (term_id members = terms_distinct_members(terms, from); members != TERM_NOTHING;) {
        term_id item = terms_pop_member(terms, &members);
        term_id after = terms_pop_member(terms, &members);
        step_item(automaton, terms_item(terms, from, path, item, after), byte);
    }
    return merge_results(automaton, first_result);
}

static bool is_list(const struct term *term)
{
    return term->kind == TERM_DISTINCT || term->kind == TERM_ITEM;
}

static uint32_t require_row(struct automaton *automaton, term_id id);

/* Marks as unknown the steps of a row whose bytes an opening may take. */
static void allow_opening(struct automaton *automaton, uint32_t row, term_id opening)
{
    struct term term = automaton->terms->all[opening];
    if (term.kind == TERM_BYTES) {
        for (size_t i = automaton->class_of[term.low]; i <= automaton->class_of[term.high]; i++) {
            automaton->steps[row + i] = AUTOMATON_UNKNOWN;
        }
        return;
    }

    uint32_t its_row = require_row(automaton, opening);
    for (size_t i = 0; i < automaton->class_count; i++) {
        if (automaton->steps[its_row + i] != TERM_NOTHING) {
            automaton->steps[row + i] = AUTOMATON_UNKNOWN;
        }
    }
}

/* Most bytes lead nowhere from most states, so a new row settles all of those at once. A state
 * whose steps are not kept stays with row 0. */
static uint32_t require_row(struct automaton *automaton, term_id id)
{
    uint32_t row = state_of(automaton, id)->row;
    const struct term *term = &automaton->terms->all[id];
    if (row != 0 || term->remembers || is_list(term)) {
        return row;
    }

    row = add_row(automaton, TERM_NOTHING);
    size_t first_opening = automaton->openings.count;
    find_openings(automaton, id);
    for (size_t i = first_opening; i < automaton->openings.count; i += 2) {
        allow_opening(automaton, row, automaton->openings.ids[i]);
    }
    automaton->openings.count = first_opening;
    automaton->states[id].row = row;
    return row;
}

/* Whether an opening is known to treat two classes of bytes alike. It has a row, if it needs one.
 */
static bool treats_alike(const struct automaton *automaton, term_id opening, size_t one,
                         size_t later)
{
    const struct term *term = &automaton->terms->all[opening];
    if (term->kind == TERM_BYTES) {
        size_t low = automaton->class_of[term->low];
        size_t high = automaton->class_of[term->high];
        return (low <= one && one <= high) == (low <= later && later <= high);
    }

    const term_id *steps = automaton->steps + automaton->states[opening].row;
    return steps[one] == steps[later] && steps[one] != AUTOMATON_UNKNOWN;
}

/* The end of the run of classes, from `first`, that the openings from `first_opening` on treat
 * alike. */
static size_t end_of_alike(const struct automaton *automaton, size_t first_opening, size_t first)
{
    const struct term_list *openings = &automaton->openings;
    for (size_t end = first + 1; end < automaton->class_count; end++) {
        for (size_t i = first_opening; i < openings->count; i += 2) {
            if (!treats_alike(automaton, openings->ids[i], first, end)) {
                return end;
            }
        }
    }
    return automaton->class_count;
}

term_id automaton_derive(struct automaton *automaton, term_id from, uint8_t byte)
{
    const struct term *term = &automaton->terms->all[from];
    if (term->kind == TERM_BYTES) {
        return term->low <= byte && byte <= term->high ? term->tail : TERM_NOTHING;
    }
    if (is_list(term)) {
        return derive_list(automaton, from, byte);
    }

    uint32_t row = require_row(automaton, from);
    size_t first_class = automaton->class_of[byte];
    if (automaton->steps[row + first_class] == TERM_NOTHING) {
        return TERM_NOTHING;
    }

    size_t first_opening = automaton->openings.count;
    size_t first_result = automaton->results.count;
    find_openings(automaton, from);
    for (size_t i = first_opening; i < automaton->openings.count; i += 2) {
        term_id stacks = automaton_step(automaton, automaton->openings.ids[i], byte);
        push_results(automaton, stacks, automaton->openings.ids[i + 1]);
    }

    term_id to = merge_results(automaton, first_result);
    bool is_kept = row != 0 && !automaton->terms->all[to].remembers;
    size_t end_class = is_kept ? end_of_alike(automaton, first_opening, first_class) : first_class;
    automaton->openings.count = first_opening;
    for (size_t i = first_class; i < end_class; i++) {
        automaton->steps[row + i] = to;
    }
    return to;
}

term_id automaton_read(struct automaton *automaton, term_id from, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        from = automaton_step(automaton, from, (uint8_t)bytes[i]);
    }
    return from;
}
