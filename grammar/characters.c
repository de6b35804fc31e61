#include "grammar/characters.h"

#include <stdlib.h>

#include "base/memory.h"

static const struct range surrogates = {0xD800, 0xE000};

/* Unicode adds scripts, and so digits, above U+FFFF; those planes' script blocks count whole. */
static const struct code_range disputed_digits[] = {
    {0x0660, 0x0669}, {0x06F0, 0x06F9},   {0x07C0, 0x07C9},   {0x0966, 0x096F}, {0x09E6, 0x09EF},
    {0x0A66, 0x0A6F}, {0x0AE6, 0x0AEF},   {0x0B66, 0x0B6F},   {0x0BE6, 0x0BEF}, {0x0C66, 0x0C6F},
    {0x0CE6, 0x0CEF}, {0x0D66, 0x0D6F},   {0x0DE6, 0x0DEF},   {0x0E50, 0x0E59}, {0x0ED0, 0x0ED9},
    {0x0F20, 0x0F29}, {0x1040, 0x1049},   {0x1090, 0x1099},   {0x17E0, 0x17E9}, {0x1810, 0x1819},
    {0x1946, 0x194F}, {0x19D0, 0x19D9},   {0x1A80, 0x1A89},   {0x1A90, 0x1A99}, {0x1B50, 0x1B59},
    {0x1BB0, 0x1BB9}, {0x1C40, 0x1C49},   {0x1C50, 0x1C59},   {0xA620, 0xA629}, {0xA8D0, 0xA8D9},
    {0xA900, 0xA909}, {0xA9D0, 0xA9D9},   {0xA9F0, 0xA9F9},   {0xAA50, 0xAA59}, {0xABF0, 0xABF9},
    {0xFF10, 0xFF19}, {0x10000, 0x1EFFF}, {0x1FB00, 0x1FBFF},
};

static const struct code_range disputed_spaces[] = {
    {0x001C, 0x001F}, {0x0085, 0x0085}, {0x00A0, 0x00A0}, {0x1680, 0x1680},
    {0x180E, 0x180E}, {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F},
    {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF},
};

/* All but the blocks of common punctuation, currency signs, arrows, symbols and emoji. */
static const struct code_range disputed_word_characters[] = {
    {0x00AA, 0x00AA},
    {0x00B2, 0x00B3},
    {0x00B5, 0x00B5},
    {0x00B9, 0x00BA},
    {0x00BC, 0x00BE},
    {0x00C0, 0x1FFF},
    {0x2070, 0x209F},
    {0x20D0, 0x218F},
    {0x2460, 0x24FF},
    {0x2776, 0x2793},
    {0x2C00, 0x2FFF},
    {0x3005, 0x1F2FF},
    {0x1FB00, GRAMMAR_MAX_CODE_POINT},
};

void characters_add(struct range_set *set, uint32_t first, uint32_t last)
{
    range_set_add(set, (struct range){first, (uint64_t)last + 1});
    range_set_remove(set, surrogates);
}

void characters_add_all(struct range_set *set, const struct range_set *others)
{
    for (size_t i = 0; i < others->count; i++) {
        range_set_add(set, others->ranges[i]);
    }
}

void characters_invert(struct range_set *set)
{
    struct range_set inverse = {0};
    characters_add(&inverse, 0, GRAMMAR_MAX_CODE_POINT);
    for (size_t i = 0; i < set->count; i++) {
        range_set_remove(&inverse, set->ranges[i]);
    }

    range_set_free(set);
    *set = inverse;
}

static void add_ranges(struct range_set *set, const struct code_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        characters_add(set, ranges[i].first, ranges[i].last);
    }
}

static void add_positive_class(struct range_set *set, char letter, bool with_disputed)
{
    switch (letter) {
    case 'd':
        characters_add(set, '0', '9');
        add_ranges(set, disputed_digits, with_disputed ? ARRAY_LENGTH(disputed_digits) : 0);
        break;
    case 's':
        characters_add(set, '\t', '\r');
        characters_add(set, ' ', ' ');
        add_ranges(set, disputed_spaces, with_disputed ? ARRAY_LENGTH(disputed_spaces) : 0);
        break;
    default:
        characters_add(set, '0', '9');
        characters_add(set, 'A', 'Z');
        characters_add(set, '_', '_');
        characters_add(set, 'a', 'z');
        add_ranges(set, disputed_word_characters,
                   with_disputed ? ARRAY_LENGTH(disputed_word_characters) : 0);
        break;
    }
}

void characters_add_class(struct range_set *set, char letter, bool will_be_inverted)
{
    if (letter >= 'a') {
        add_positive_class(set, letter, will_be_inverted);
        return;
    }

    struct range_set members = {0};
    add_positive_class(&members, (char)(letter - 'A' + 'a'), !will_be_inverted);
    characters_invert(&members);
    characters_add_all(set, &members);
    range_set_free(&members);
}

grammar_node characters_build(struct grammar_builder *builder, const struct range_set *set)
{
    struct code_range *ranges = memory_allocate(set->count, sizeof *ranges);
    for (size_t i = 0; i < set->count; i++) {
        ranges[i].first = (uint32_t)set->ranges[i].begin;
        ranges[i].last = (uint32_t)set->ranges[i].end - 1;
    }

    grammar_node node = grammar_characters(builder, ranges, set->count, false);
    free(ranges);
    return node;
}
