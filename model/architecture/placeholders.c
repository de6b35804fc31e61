#include "model/architecture/placeholders.h"

#include <stdint.h>

static const struct {
    const char *key;
    size_t usual_id;
} kinds[MAX_PLACEHOLDERS] = {
    {"image_token_id", 258880},
    {"audio_token_id", 258881},
    {"video_token_id", 258884},
};

struct placeholders placeholders_read(struct loader *loader, size_t vocabulary_size)
{
    struct placeholders found = {
        .padding = (token_id)loader_count(loader, "pad_token_id", 0, vocabulary_size - 1),
    };

    loader->section = loader->checkpoint->config;
    for (size_t i = 0; i < MAX_PLACEHOLDERS; i++) {
        if (!json_is_null(json_object_get(loader->section, kinds[i].key))) {
            size_t id = loader_count(loader, kinds[i].key, kinds[i].usual_id, INT32_MAX);
            found.ids[found.count++] = (token_id)id;
        }
    }
    loader->section = loader->settings;
    return found;
}

token_id placeholders_replace(const struct placeholders *placeholders, token_id token)
{
    for (size_t i = 0; i < placeholders->count; i++) {
        if (token == placeholders->ids[i]) {
            return placeholders->padding;
        }
    }
    return token;
}
