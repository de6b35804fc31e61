#include "cluster/row_stats.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/render/conversation.h"

static bool has_variant(const struct row_stats *stats, bool is_conversation, const char *settings)
{
    for (size_t i = 0; i < stats->variant_count; i++) {
        const struct row_variant *variant = &stats->variants[i];
        bool has_same_settings = settings && variant->settings_json
                                     ? strcmp(settings, variant->settings_json) == 0
                                     : settings == variant->settings_json;
        if (variant->is_conversation == is_conversation && has_same_settings) {
            return true;
        }
    }
    return false;
}

void row_stats_add(struct row_stats *stats, const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    if (row->error) {
        return;
    }

    bool is_conversation = conversation_is_row(seal, row);
    stats->prompt_count += !row->messages_json;
    stats->raw_prompt_count += !is_conversation;

    const char *settings = row->settings_json;
    if (row->continuation || (settings && stats->override_count == ROW_STATS_MAX_OVERRIDES) ||
        has_variant(stats, is_conversation, settings)) {
        return;
    }
    stats->override_count += settings != NULL;
    stats->variants[stats->variant_count++] =
        (struct row_variant){is_conversation, settings ? memory_copy_string(settings) : NULL};
}

void row_stats_free(struct row_stats *stats)
{
    for (size_t i = 0; i < stats->variant_count; i++) {
        free(stats->variants[i].settings_json);
    }
}
