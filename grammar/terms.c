#include "grammar/terms.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "grammar/grammar.h"

enum {
    FIRST_SLOT_COUNT = 256
};

void term_list_reserve(struct term_list *list, size_t more)
{
    list->ids = memory_grow(list->ids, &list->capacity, list->count + more, sizeof(term_id));
}

static term_id append(struct terms *terms, struct term term)
{
    assert(terms->count < UINT32_MAX);
    terms->all = memory_grow(terms->all, &terms->capacity, terms->count + 1, sizeof(term));
    terms->all[terms->count] = term;
    return (term_id)terms->count++;
}

struct terms *terms_create(void)
{
    struct terms *terms = memory_allocate(1, sizeof(*terms));
    terms->slot_count = FIRST_SLOT_COUNT;
    terms->slots = memory_allocate(terms->slot_count, sizeof(term_id));
    append(terms, (struct term){.kind = TERM_NOTHING});
    append(terms, (struct term){.kind = TERM_EMPTY, .nullable = true});
    append(terms, (struct term){.kind = TERM_IGNORED, .nullable = true});
    return terms;
}

struct terms *terms_copy(const struct terms *terms)
{
    struct terms *copy = memory_copy(terms, sizeof(*terms));
    copy->all = memory_copy(terms->all, terms->count * sizeof(struct term));
    copy->capacity = terms->count;
    copy->slots = memory_copy(terms->slots, terms->slot_count * sizeof(term_id));
    return copy;
}

void terms_free(struct terms *terms)
{
    free(terms->all);
    free(terms->slots);
    free(terms);
}

static bool same_term(const struct term *a, const struct term *b)
{
    return a->kind == b->kind && a->head == b->head && a->tail == b->tail && a->low == b->low &&
           a->high == b->high;
}

/* Fibonacci hashing. It is quicker than hash_bytes, and each step of a new state needs several. */
static size_t hash_term(const struct term *term)
{
    const uint64_t golden = 0x9E3779B97F4A7C15;
    uint64_t parts = ((uint64_t)term->head << 32 | term->tail) * golden;
    uint64_t counts = (uint64_t)term->low << 32 | term->high;
    uint64_t mixed = ((parts ^ (parts >> 32)) + counts * golden + term->kind) * golden;
    return (size_t)(mixed >> 32);
}

/* The slot that holds the term, or the free one where it belongs. */
static term_id *find_slot(const struct terms *terms, const struct term *term)
{
    size_t wrap = terms->slot_count - 1;
    size_t slot = hash_term(term) & wrap;
    while (terms->slots[slot] != TERM_NOTHING &&
           !same_term(&terms->all[terms->slots[slot]], term)) {
        slot = (slot + 1) & wrap;
    }
    return &terms->slots[slot];
}

static void grow_slots(struct terms *terms)
{
    free(terms->slots);
    while (terms->count * 2 >= terms->slot_count) {
        terms->slot_count *= 2;
    }
    terms->slots = memory_allocate(terms->slot_count, sizeof(term_id));
    for (term_id id = TERM_IGNORED + 1; id < terms->count; id++) {
        if (terms->all[id].kind != TERM_RULE) {
            *find_slot(terms, &terms->all[id]) = id;
        }
    }
}

term_id terms_intern(struct terms *terms, struct term term)
{
    if (terms->count * 2 >= terms->slot_count) {
        grow_slots(terms);
    }
    term_id *slot = find_slot(terms, &term);
    if (*slot == TERM_NOTHING) {
        *slot = append(terms, term);
    }
    return *slot;
}

term_id terms_bytes(struct terms *terms, uint8_t low, uint8_t high, bool is_ignored)
{
    struct term term = {.kind = TERM_BYTES, .low = low, .high = high};
    term.tail = is_ignored ? TERM_IGNORED : TERM_EMPTY;
    return terms_intern(terms, term);
}

term_id terms_sequence(struct terms *terms, term_id head, term_id tail)
{
    if (head == TERM_NOTHING || tail == TERM_NOTHING) {
        return TERM_NOTHING;
    }
    if (head == TERM_EMPTY || tail == TERM_EMPTY) {
        return head == TERM_EMPTY ? tail : head;
    }

    struct term term = {.kind = TERM_SEQUENCE, .head = head, .tail = tail};
    term.nullable = terms->all[head].nullable && terms->all[tail].nullable;
    term.opens_list = terms->all[head].opens_list;
    term.remembers = terms->all[head].remembers || terms->all[tail].remembers;
    return terms_intern(terms, term);
}

static term_id either(struct terms *terms, uint8_t kind, term_id head, term_id tail)
{
    if (head == TERM_NOTHING || tail == TERM_NOTHING) {
        return head == TERM_NOTHING ? tail : head;
    }

    struct term term = {.kind = kind, .head = head, .tail = tail};
    term.nullable = terms->all[head].nullable || terms->all[tail].nullable;
    term.opens_list = terms->all[head].opens_list || terms->all[tail].opens_list;
    term.remembers = terms->all[head].remembers || terms->all[tail].remembers;
    return terms_intern(terms, term);
}

term_id terms_choice(struct terms *terms, term_id head, term_id tail)
{
    return either(terms, TERM_CHOICE, head, tail);
}

term_id terms_union(struct terms *terms, term_id head, term_id tail)
{
    return either(terms, TERM_UNION, head, tail);
}

term_id terms_repeat(struct terms *terms, term_id body, uint32_t low, uint32_t high)
{
    if (body == TERM_NOTHING) {
        return low == 0 ? TERM_EMPTY : TERM_NOTHING;
    }
    if (body == TERM_EMPTY || high == 0) {
        return TERM_EMPTY;
    }

    /* (x{1,3}){2,5} is x{2,15}, which reads a text in one way rather than in many. */
    struct term inner = terms->all[body];
    if (inner.kind == TERM_REPEAT && inner.low <= 1) {
        bool endless = inner.high == GRAMMAR_UNBOUNDED || high == GRAMMAR_UNBOUNDED;
        uint64_t most = endless ? GRAMMAR_UNBOUNDED : (uint64_t)inner.high * high;
        if (endless || most < GRAMMAR_UNBOUNDED) {
            return terms_repeat(terms, inner.head, inner.low * low, (uint32_t)most);
        }
    }

    /* Empty turns can make up any minimum. */
    struct term term = {.kind = TERM_REPEAT, .head = body, .high = high};
    term.low = terms->all[body].nullable ? 0 : low;
    term.nullable = term.low == 0;
    return terms_intern(terms, term);
}

term_id terms_distinct(struct terms *terms, term_id list, term_id used, uint32_t low, uint32_t high)
{
    struct term term = {
        .kind = TERM_DISTINCT, .head = list, .tail = used, .low = low, .high = high};
    term.remembers = used != TERM_NOTHING;
    term.opens_list = true;
    return terms_intern(terms, term);
}

term_id terms_distinct_separator(const struct terms *terms, term_id distinct)
{
    term_id list = terms->all[distinct].head;
    return terms->all[list].head;
}

term_id terms_distinct_items(const struct terms *terms, term_id distinct)
{
    term_id list = terms->all[distinct].head;
    return terms->all[terms->all[list].tail].head;
}

term_id terms_distinct_members(const struct terms *terms, term_id distinct)
{
    term_id list = terms->all[distinct].head;
    return terms->all[terms->all[list].tail].tail;
}

term_id terms_distinct_others(struct terms *terms, term_id distinct, term_id used)
{
    struct term term = terms->all[distinct];
    if (term.high == 1) {
        return TERM_EMPTY;
    }

    uint32_t low = term.low > 1 ? term.low - 1 : 1;
    uint32_t high = term.high == GRAMMAR_UNBOUNDED ? term.high : term.high - 1;
    term_id others = terms_sequence(terms, terms_distinct_separator(terms, distinct),
                                    terms_distinct(terms, term.head, used, low, high));
    return term.low > 1 ? others : terms_choice(terms, others, TERM_EMPTY);
}

term_id terms_item(struct terms *terms, term_id distinct, term_id path, term_id rest, term_id after)
{
    const struct term *all = terms->all;
    bool is_used = all[all[path].tail].nullable;

    struct term term = {
        .kind = TERM_ITEM, .head = rest, .tail = distinct, .low = path, .high = after};
    term.nullable = all[rest].nullable && !is_used && all[after].nullable && all[distinct].low == 1;
    term.remembers = true;
    return terms_intern(terms, term);
}

term_id terms_rule(struct terms *terms, bool nullable)
{
    return append(terms, (struct term){.kind = TERM_RULE, .nullable = nullable});
}

void terms_define(struct terms *terms, term_id rule, term_id body)
{
    terms->all[rule].head = body;
}

static term_id pop(const struct terms *terms, term_id *rest, uint8_t kind, term_id none)
{
    const struct term *term = &terms->all[*rest];
    term_id first = term->kind == kind ? term->head : *rest;
    *rest = term->kind == kind ? term->tail : none;
    return first;
}

term_id terms_pop_member(const struct terms *terms, term_id *rest)
{
    return pop(terms, rest, TERM_UNION, TERM_NOTHING);
}

term_id terms_pop_element(const struct terms *terms, term_id *rest)
{
    return pop(terms, rest, TERM_SEQUENCE, TERM_EMPTY);
}
