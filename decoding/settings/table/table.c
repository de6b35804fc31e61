/* Every setting, declared once: the sections, read as one table. */
#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const struct setting_section *const sections[] = {
    &setting_section_length,   &setting_section_filters, &setting_section_penalties,
    &setting_section_searches, &setting_section_sources, &setting_section_constraints,
    &setting_section_records,
};

static const char *const group_names[SETTING_GROUP_COUNT] = {
    [SETTING_GROUP_LENGTH] = "length",
    [SETTING_GROUP_FILTERS] = "filters",
    [SETTING_GROUP_FEEDBACK] = "feedback",
    [SETTING_GROUP_PENALTIES] = "penalties",
    [SETTING_GROUP_BEAMS] = "beams",
    [SETTING_GROUP_CONTRASTIVE_SEARCH] = "contrastive search",
    [SETTING_GROUP_GUIDANCE] = "guidance",
    [SETTING_GROUP_CONTRASTIVE_DECODING] = "contrastive decoding",
    [SETTING_GROUP_SPECULATION] = "speculation",
    [SETTING_GROUP_CONSTRAINTS] = "constraints",
    [SETTING_GROUP_RECORDS] = "records",
};

size_t setting_count(void)
{
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++) {
        count += sections[i]->count;
    }
    assert(count <= SETTINGS_MAX_COUNT);
    return count;
}

const struct setting *setting_at(size_t index)
{
    size_t section = 0;
    while (index >= sections[section]->count) {
        index -= sections[section]->count;
        section++;
        assert(section < ARRAY_LENGTH(sections));
    }
    return &sections[section]->rows[index];
}

const char *setting_group_name(enum setting_group group)
{
    return group_names[group];
}

size_t setting_index(const char *name)
{
    size_t count = setting_count();
    size_t index = 0;
    while (index < count && strcmp(setting_at(index)->name, name) != 0) {
        index++;
    }
    return index;
}

const struct setting *setting_find(const char *name)
{
    size_t index = setting_index(name);
    return index < setting_count() ? setting_at(index) : NULL;
}

const char *setting_default_text(const struct setting *setting)
{
    return setting->default_text != NULL ? setting->default_text : setting->fallback;
}

bool setting_is_switch(const struct setting *setting)
{
    return setting->type == &setting_type_switch;
}

bool setting_is_list(const struct setting *setting)
{
    return setting->type->is_list;
}

bool setting_is_integer(const struct setting *setting)
{
    return setting->type == &setting_type_integer;
}

bool setting_names_file(const struct setting *setting, const json_t *value)
{
    return setting->type->takes_file && json_is_string(value) && json_string_value(value)[0] == '@';
}
