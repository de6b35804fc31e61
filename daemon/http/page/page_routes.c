/* The status page. Its three files are the same for everyone, and hold no data; the script asks for
 * /status with the token that the reader has typed. */
#include <string.h>

#include "base/json.h"
#include "daemon/http/page/files.h"
#include "daemon/http/route.h"
#include "daemon/service/local_requests.h"

static void answer_text(struct http_exchange *exchange, const char *type, const unsigned char *text)
{
    http_answer(exchange, MHD_HTTP_OK, type, text, strlen((const char *)text));
}

static void get_markup(struct http_exchange *exchange)
{
    answer_text(exchange, "text/html; charset=utf-8", status_page_html);
}

static void get_style(struct http_exchange *exchange)
{
    answer_text(exchange, "text/css; charset=utf-8", status_page_css);
}

static void get_script(struct http_exchange *exchange)
{
    answer_text(exchange, "text/javascript; charset=utf-8", status_page_js);
}

/* Clients know a served model by its name, and not by its path. */
static void rename_model(const struct served_models *models, json_t *job)
{
    const char *location = json_string_value(json_object_get(job, "model"));
    for (size_t i = 0; location && i < models->count; i++) {
        if (strcmp(location, models->items[i].location) == 0) {
            json_object_set_new(job, "model", json_string(models->items[i].name));
            return;
        }
    }
}

static void get_status(struct http_exchange *exchange)
{
    Sheaf__Request request = SHEAF__REQUEST__INIT;
    request.has_verb = true;
    request.verb = SHEAF__REQUEST__VERB__VERB_STATUS;

    struct error error;
    const struct caller *caller = &exchange->caller;
    Sheaf__Reply *reply = local_request_ask(exchange->site->loop, caller, &request, &error);
    json_t *status =
        reply ? json_parse(reply->status_json, strlen(reply->status_json), 0, &error) : NULL;
    sheaf__reply__free_unpacked(reply, NULL);
    if (!status) {
        http_fail(exchange, &error);
        return;
    }

    const json_t *jobs = json_object_get(status, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        rename_model(exchange->site->models, json_array_get(jobs, i));
    }
    json_object_set_new(status, "caller",
                        json_pack("{ss sb}", "name", caller->name, "admin", caller->is_admin));
    http_answer_json(exchange, status);
}

const struct http_route route_page_markup = {"GET", "/", .is_public = true, .answer = get_markup};
const struct http_route route_page_style = {"GET", "/page.css", .is_public = true,
                                            .answer = get_style};
const struct http_route route_page_script = {"GET", "/page.js", .is_public = true,
                                             .answer = get_script};
const struct http_route route_status = {"GET", "/status", .answer = get_status};
