#include "decoding/search/deterministic.h"

#include <string.h>

bool deterministic_always(const struct settings *settings)
{
    (void)settings;
    return true;
}

bool deterministic_reads(const struct settings *settings, const struct setting *setting)
{
    switch (setting->group) {
    case SETTING_GROUP_LENGTH:
    case SETTING_GROUP_PENALTIES:
    case SETTING_GROUP_GUIDANCE:
    case SETTING_GROUP_CONTRASTIVE_DECODING:
    case SETTING_GROUP_CONSTRAINTS:
    case SETTING_GROUP_TOOLS:
    case SETTING_GROUP_RECORDS:
        return true;
    default:
        /* Temperature 0 is a common way to say "do not sample". */
        return strcmp(setting->name, "temperature") == 0 && settings->temperature == 0;
    }
}
