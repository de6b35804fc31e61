#include "cli/row_census.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/render/conversation.h"

static bool has_sort(const struct row_census *census, bool is_conversation, const char *settings)
{
    for (size_t i = 0; i < census->sort_count; i++) {
        const struct row_sort *sort = &census->sorts[i];
        bool has_same_settings = settings && sort->settings_json
                                     ? strcmp(settings, sort->settings_json) == 0
                                     : settings == sort->settings_json;
        if (sort->is_conversation == is_conversation && has_same_settings) {
            return true;
        }
    }
    return false;
}

void row_census_add(struct row_census *census, const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    if (row->error) {
        return;
    }

    bool is_conversation = conversation_is_row(seal, row);
    census->prompt_count += !row->messages_json;
    census->raw_prompt_count += !is_conversation;

    const char *settings = row->settings_json;
    if (row->continuation || (settings && census->override_count == ROW_CENSUS_MAX_OVERRIDES) ||
        has_sort(census, is_conversation, settings)) {
        return;
    }
    census->override_count += settings != NULL;
    census->sorts[census->sort_count++] =
        (struct row_sort){is_conversation, settings ? memory_copy_string(settings) : NULL};
}

void row_census_free(struct row_census *census)
{
    for (size_t i = 0; i < census->sort_count; i++) {
        free(census->sorts[i].settings_json);
    }
}
