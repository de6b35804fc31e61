#include "cluster/row_summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/render/conversation.h"

static bool has_kind(const struct row_summary *summary, bool is_conversation, const char *settings)
{
    for (size_t i = 0; i < summary->kind_count; i++) {
        const struct row_kind *kind = &summary->kinds[i];
        bool has_same_settings = settings && kind->settings_json
                                     ? strcmp(settings, kind->settings_json) == 0
                                     : settings == kind->settings_json;
        if (kind->is_conversation == is_conversation && has_same_settings) {
            return true;
        }
    }
    return false;
}

void row_summary_add(struct row_summary *summary, const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    if (row->error) {
        return;
    }

    bool is_conversation = conversation_is_row(seal, row);
    summary->prompt_count += !row->messages_json;
    summary->raw_prompt_count += !is_conversation;

    const char *settings = row->settings_json;
    if (row->continuation || (settings && summary->override_count == ROW_SUMMARY_MAX_OVERRIDES) ||
        has_kind(summary, is_conversation, settings)) {
        return;
    }
    summary->override_count += settings != NULL;
    summary->kinds[summary->kind_count++] =
        (struct row_kind){is_conversation, settings ? memory_copy_string(settings) : NULL};
}

void row_summary_free(struct row_summary *summary)
{
    for (size_t i = 0; i < summary->kind_count; i++) {
        free(summary->kinds[i].settings_json);
    }
}
