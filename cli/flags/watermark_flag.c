#include "cli/flags/watermark_flag.h"

#include "decoding/watermark/key.h"

json_t *watermark_flag_names(const Sheaf__JobHeader *header)
{
    json_t *names = json_object();
    for (size_t i = 0; i < header->n_points; i++) {
        json_t *settings = json_loads(header->points[i]->settings_json, JSON_ALLOW_NUL, NULL);
        const json_t *name = json_object_get(settings, "watermark");
        if (json_string_length(name) > 0) {
            json_object_set_new(names, json_string_value(name), json_true());
        }
        json_decref(settings);
    }
    return names;
}

bool watermark_flag_check_keys(const Sheaf__JobHeader *header, struct error *error)
{
    json_t *names = watermark_flag_names(header);
    bool ok = true;
    for (void *at = json_object_iter(names); ok && at; at = json_object_iter_next(names, at)) {
        struct hash key;
        ok = watermark_key_load(json_object_iter_key(at), &key, error);
    }
    json_decref(names);
    return ok;
}
