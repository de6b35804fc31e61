#include "model/files/wrapper_template.h"

#include "model/files/origin.h"

static const char config_file[] = "config.json";

bool wrapper_template_applies(const json_t *config)
{
    return json_is_object(json_object_get(config, "text_config"));
}

static bool read_text(const struct origin *origin, json_t **out, struct error *error)
{
    json_t *file = origin_require_json(origin, WRAPPER_TEMPLATE_FILE, JSON_ALLOW_NUL, error);
    if (file == NULL) {
        return false;
    }

    json_t *text = json_object_get(file, "chat_template");
    *out = json_is_string(text) ? json_incref(text) : NULL;
    json_decref(file);
    return *out != NULL || error_set(error, ERROR_BAD_INPUT, "%s: chat_template must be text",
                                     WRAPPER_TEMPLATE_FILE);
}

bool wrapper_template_read(const char *folder, json_t **out, struct error *error)
{
    *out = NULL;
    struct origin origin = {.folder = folder};
    if (!origin_has(&origin, WRAPPER_TEMPLATE_FILE) || !origin_has(&origin, config_file)) {
        return true;
    }

    json_t *config = origin_require_json(&origin, config_file, 0, error);
    bool ok =
        config != NULL && (!wrapper_template_applies(config) || read_text(&origin, out, error));
    json_decref(config);
    return ok;
}
