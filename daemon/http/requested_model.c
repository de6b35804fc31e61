#include "daemon/http/requested_model.h"

#include <string.h>

const struct served_model *requested_model(struct http_exchange *exchange, const char *name)
{
    struct error error;
    const struct served_model *model = served_models_find(exchange->site->models, name, &error);
    if (!model) {
        http_refuse(exchange, MHD_HTTP_NOT_FOUND, "model_not_found", "%s", error.message);
    }
    return model;
}

const struct served_model *requested_model_of_body(struct http_exchange *exchange,
                                                   const json_t *body)
{
    /* As in a batch, the members of an "extra_body" take the place of the body's own. */
    const json_t *extra = json_object_get(json_object_get(body, "extra_body"), "model");
    const json_t *value = extra ? extra : json_object_get(body, "model");
    const char *name = json_string_value(value);

    bool is_name = name && strlen(name) == json_string_length(value);
    if (value && !json_is_null(value) && !is_name) {
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST, error_code_name(ERROR_BAD_SETTING),
                    "model: expected the name of a model");
        return NULL;
    }
    return requested_model(exchange, name);
}
