#include "daemon/http/routes.h"

#include <string.h>

#include "base/memory.h"

extern const struct http_route route_completions;
extern const struct http_route route_chat_completions;
extern const struct http_route route_responses;
extern const struct http_route route_tokenizer_info;
extern const struct http_route route_tokenize;
extern const struct http_route route_detokenize;
extern const struct http_route route_upload_file;
extern const struct http_route route_list_files;
extern const struct http_route route_download_file;
extern const struct http_route route_get_file;
extern const struct http_route route_delete_file;
extern const struct http_route route_create_batch;
extern const struct http_route route_list_batches;
extern const struct http_route route_get_batch;
extern const struct http_route route_cancel_batch;
extern const struct http_route route_page_markup;
extern const struct http_route route_page_style;
extern const struct http_route route_page_script;
extern const struct http_route route_status;
extern const struct http_route route_list_models;
extern const struct http_route route_get_model;

/* clang-format off */
static const struct http_route *const routes[] = {
    &route_completions,
    &route_chat_completions,
    &route_responses,
    &route_tokenizer_info,
    &route_tokenize,
    &route_detokenize,
    &route_upload_file,
    &route_list_files,
    &route_download_file,
    &route_get_file,
    &route_delete_file,
    &route_create_batch,
    &route_list_batches,
    &route_get_batch,
    &route_cancel_batch,
    &route_page_markup,
    &route_page_style,
    &route_page_script,
    &route_status,
    &route_list_models,
    &route_get_model,
};
/* clang-format on */

static bool matches(const char *pattern, const char *path, char **name)
{
    const char *star = strchr(pattern, '*');
    if (!star) {
        return strcmp(pattern, path) == 0;
    }

    size_t before = (size_t)(star - pattern);
    size_t after = strlen(star + 1);
    size_t length = strlen(path);
    if (length <= before + after || strncmp(path, pattern, before) != 0 ||
        strcmp(path + length - after, star + 1) != 0) {
        return false;
    }
    *name = memory_copy(path + before, length - before - after);
    return true;
}

const struct http_route *http_route_find(const char *method, const char *path, char **name)
{
    /* libmicrohttpd leaves out the body of an answer to HEAD. */
    const char *wanted = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0 ? MHD_HTTP_METHOD_GET : method;
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
        if (strcmp(routes[i]->method, wanted) == 0 && matches(routes[i]->path, path, name)) {
            return routes[i];
        }
    }
    return NULL;
}
