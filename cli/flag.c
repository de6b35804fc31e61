#include "cli/flag.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

bool flag_group_at(const struct flag_group *group, size_t index, struct known_flag *out)
{
    struct flag flag;
    *out = (struct known_flag){.group = group};
    if (index < group->count) {
        flag = group->flags[index];
    } else if (!group->describe || !group->describe(index, &flag, &out->default_text)) {
        return false;
    }

    out->name = flag.name;
    out->help = flag.help;
    snprintf(out->spelling, sizeof out->spelling, "--%s", flag.name);
    flag_respell(out->spelling, '_', '-');

    struct buffer value = {0};
    buffer_append_string(&value, flag.value ? flag.value : "");
    bool has_choices = flag.value && strcmp(flag.value, FLAG_CHOICES) == 0;
    for (size_t i = 0; has_choices && group->choice_at(flag.name, i); i++) {
        buffer_append_format(&value, "%s%s", i > 0 ? "|" : "", group->choice_at(flag.name, i));
    }

    assert(value.size < sizeof out->value);
    snprintf(out->value, sizeof out->value, "%s", buffer_string(&value));
    buffer_free(&value);
    return true;
}

struct known_flag *flag_list(const struct flag_group *const *groups, size_t *count)
{
    struct known_flag *list = NULL;
    size_t capacity = 0;
    *count = 0;

    struct known_flag flag;
    for (size_t g = 0; g < FLAG_GROUP_LIMIT && groups[g]; g++) {
        for (size_t i = 0; flag_group_at(groups[g], i, &flag); i++) {
            list = memory_grow(list, &capacity, *count + 1, sizeof flag);
            list[(*count)++] = flag;
        }
    }
    return list;
}

void flag_respell(char *name, char from, char to)
{
    for (char *gap = strchr(name, from); gap; gap = strchr(gap, from)) {
        *gap = to;
    }
}
