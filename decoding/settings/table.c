#include "decoding/settings/table.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "decoding/rules/registry.h"
#include "decoding/settings/general.h"
#include "decoding/settings/types/type.h"

/* Written once, by build_table. */
static struct {
    struct setting rows[SETTINGS_MAX_COUNT];
    int ranks[SETTINGS_MAX_COUNT];
    size_t count;
    const char *filter_names[SETTINGS_MAX_RULES + 1];
} table;

/* It is declared here because its words are the names of the filters. */
static const struct setting order = {
    .name = "order",
    .placeholder = "FILTER",
    .help = "apply the filters in this order; it must name all that are on",
    .offset = offsetof(struct settings, order),
    .type = &setting_type_words,
    .words = table.filter_names,
};

static const char *const group_names[SETTING_GROUP_COUNT] = {
    [SETTING_GROUP_LENGTH] = "length",
    [SETTING_GROUP_FILTERS] = "filters",
    [SETTING_GROUP_FEEDBACK] = "feedback",
    [SETTING_GROUP_PENALTIES] = "penalties",
    [SETTING_GROUP_BEAMS] = "beams",
    [SETTING_GROUP_CONTRASTIVE_SEARCH] = "contrastive search",
    [SETTING_GROUP_POWER_SAMPLING] = "power sampling",
    [SETTING_GROUP_WATERMARK] = "watermark",
    [SETTING_GROUP_GUIDANCE] = "guidance",
    [SETTING_GROUP_CONTRASTIVE_DECODING] = "contrastive decoding",
    [SETTING_GROUP_SPECULATION] = "speculation",
    [SETTING_GROUP_CONSTRAINTS] = "constraints",
    [SETTING_GROUP_TOOLS] = "tools",
    [SETTING_GROUP_RECORDS] = "records",
    [SETTING_GROUP_ADAPTER] = "adapter",
};

static bool is_listed_after(size_t index, const struct setting_section *section)
{
    enum setting_group group = table.rows[index].group;
    return group == section->group ? table.ranks[index] > section->rank : group > section->group;
}

/* An insertion sort, so that rows of one group and rank stay in the order added. */
static void add_section(const struct setting_section *section)
{
    assert(table.count + section->count <= SETTINGS_MAX_COUNT);
    for (size_t i = 0; i < section->count; i++) {
        size_t at = table.count++;
        for (; at > 0 && is_listed_after(at - 1, section); at--) {
            table.rows[at] = table.rows[at - 1];
            table.ranks[at] = table.ranks[at - 1];
        }

        table.rows[at] = section->rows[i];
        table.rows[at].group = section->group;
        table.ranks[at] = section->rank;
    }
}

static void build_table(void)
{
    size_t filter_count = 0;
    for (size_t i = 0; i < rule_registry_count(); i++) {
        add_section(&rule_registry_at(i)->settings);
        if (rule_registry_at(i)->kind == RULE_FILTER) {
            table.filter_names[filter_count++] = rule_registry_at(i)->name;
        }
    }
    add_section(
        &(struct setting_section){.group = SETTING_GROUP_FILTERS, .rows = &order, .count = 1});
    for (size_t i = 0; general_sections[i].count > 0; i++) {
        add_section(&general_sections[i]);
    }

    size_t value_count = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (table.rows[i].offset == 0) {
            assert(value_count < SETTINGS_MAX_RULE_VALUES);
            table.rows[i].offset =
                offsetof(struct settings, values) + value_count++ * sizeof(union setting_value);
        }
    }
}

size_t setting_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_table);
    return table.count;
}

const struct setting *setting_at(size_t index)
{
    size_t count = setting_count();
    assert(index < count);
    return &table.rows[index];
}

const char *setting_group_name(enum setting_group group)
{
    return group_names[group];
}

size_t setting_index(const char *name)
{
    size_t count = setting_count();
    size_t index = 0;
    while (index < count && strcmp(table.rows[index].name, name) != 0) {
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
    return setting->default_text != NULL ? setting->default_text : setting->baseline;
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
