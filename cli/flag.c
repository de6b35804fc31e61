#include "cli/flag.h"

#include <string.h>

#include "base/memory.h"

bool flag_group_at(const struct flag_group *group, size_t index, struct flag *out)
{
    if (group->describe) {
        return group->describe(index, out);
    }
    if (index >= group->count) {
        return false;
    }
    *out = group->flags[index];
    return true;
}

char *flag_spelling(const char *name)
{
    char *spelling = memory_format("--%s", name);
    for (char *gap = strchr(spelling, '_'); gap; gap = strchr(gap, '_')) {
        *gap = '-';
    }
    return spelling;
}
