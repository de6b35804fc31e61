/* /v1/models. */
#include "daemon/http/requested_model.h"
#include "daemon/http/route.h"

static json_t *model_json(const struct served_model *model)
{
    return json_pack("{ss ss sI ss}", "id", model->name, "object", "model", "created",
                     (json_int_t)model->listed, "owned_by", "sheaf");
}

static void list_models(struct http_exchange *exchange)
{
    const struct served_models *models = exchange->site->models;
    json_t *data = json_array();
    for (size_t i = 0; i < models->count; i++) {
        json_array_append_new(data, model_json(&models->items[i]));
    }
    http_answer_json(exchange, json_pack("{ss so}", "object", "list", "data", data));
}

static void get_model(struct http_exchange *exchange)
{
    const struct served_model *model = requested_model(exchange, exchange->name);
    if (model) {
        http_answer_json(exchange, model_json(model));
    }
}

const struct http_route route_list_models = {"GET", "/v1/models", .answer = list_models};
const struct http_route route_get_model = {"GET", "/v1/models/*", .answer = get_model};
