#include "model/files/hub_client.h"

#include <assert.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "model/files/environment.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10,
    REDIRECT_LIMIT = 8,
    FRUITLESS_ATTEMPT_LIMIT = 3,
    RETRY_PAUSE_MS = 1000, /* times the number of attempts so far */
    SHA256_DIGITS = 64,
};

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERROR = 500,
};

struct hub_client {
    char *endpoint;
    char *repo_id;
    hub_progress_fn *progress;
    void *progress_context;

    CURL *curl; /* NULL until the first request */
    struct curl_slist *authorization;
    bool has_answered;
};

/* The headers of one reply; "" when absent. */
struct reply {
    long status;
    char commit[HUB_FIELD_BYTES];
    char etag[HUB_FIELD_BYTES];
    char linked_etag[HUB_FIELD_BYTES];
    char size[HUB_FIELD_BYTES];
    char linked_size[HUB_FIELD_BYTES];
    char error_code[HUB_FIELD_BYTES];
};

struct transfer {
    const struct hub_client *client;
    const char *name;
    FILE *stream;
    uint64_t done_bytes;
    uint64_t total_bytes;
    int write_errno;
};

struct hub_client *hub_client_create(const char *repo_id, const struct hub_options *options)
{
    struct hub_client *client = memory_allocate(1, sizeof *client);
    client->endpoint = environment_hub_endpoint();
    client->repo_id = memory_copy_string(repo_id);
    client->progress = options->progress;
    client->progress_context = options->progress_context;
    return client;
}

void hub_client_destroy(struct hub_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->authorization);
    free(client->endpoint);
    free(client->repo_id);
    free(client);
}

static void start_session(struct hub_client *client)
{
    client->curl = curl_easy_init();
    assert(client->curl != NULL);

    char *token = environment_hub_token();
    if (token != NULL) {
        char *header = memory_format("Authorization: Bearer %s", token);
        client->authorization = curl_slist_append(NULL, header);
        free(header);
    }
    free(token);
}

static void start_request(struct hub_client *client, const char *revision, const char *name)
{
    if (client->curl == NULL) {
        start_session(client);
    }
    CURL *curl = client->curl;
    curl_easy_reset(curl);

    char *escaped = curl_easy_escape(curl, revision, 0);
    char *url =
        memory_format("%s/%s/resolve/%s/%s", client->endpoint, client->repo_id, escaped, name);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_free(escaped);

    /* libcurl drops this header when it follows a redirect to another host. */
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->authorization);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "sheaf/" SHEAF_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, environment_hub_timeout_seconds());

    const char *certificates = getenv("SSL_CERT_FILE");
    if (certificates != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    }
}

/* If the line is the header `name`, keeps its value without the quotes and W/ of an ETag. */
static void keep_header(const char *line, const char *name, char *value)
{
    if (strncasecmp(line, name, strlen(name)) != 0) {
        return;
    }

    const char *start = line + strlen(name);
    start += strspn(start, " \t");
    if (strncmp(start, "W/", 2) == 0) {
        start += 2;
    }
    start += strspn(start, "\"");
    snprintf(value, HUB_FIELD_BYTES, "%.*s", (int)strcspn(start, "\" \r\n"), start);
}

static size_t receive_header(const char *bytes, size_t size, size_t count, void *context)
{
    struct reply *reply = context;
    char *line = memory_copy(bytes, size * count);

    keep_header(line, "X-Repo-Commit:", reply->commit);
    keep_header(line, "ETag:", reply->etag);
    keep_header(line, "X-Linked-Etag:", reply->linked_etag);
    keep_header(line, "Content-Length:", reply->size);
    keep_header(line, "X-Linked-Size:", reply->linked_size);
    keep_header(line, "X-Error-Code:", reply->error_code);

    free(line);
    return size * count;
}

static bool is_on_hub(const struct hub_client *client, const char *url)
{
    size_t length = strlen(client->endpoint);
    return strncmp(url, client->endpoint, length) == 0 && url[length] == '/';
}

/* A redirect that leaves the hub leads to storage, so its own headers are the answer. */
static bool request_headers(struct hub_client *client, struct reply *reply, struct error *error)
{
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);

    for (int redirects = 0; redirects < REDIRECT_LIMIT; redirects++) {
        *reply = (struct reply){0};
        CURLcode code = curl_easy_perform(curl);
        if (code != CURLE_OK) {
            return error_set(error, ERROR_SYSTEM, "cannot reach %s: %s", client->endpoint,
                             curl_easy_strerror(code));
        }

        client->has_answered = true;
        const char *next = NULL;
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (next == NULL || !is_on_hub(client, next)) {
            return true;
        }
        curl_easy_setopt(curl, CURLOPT_URL, next);
    }
    return error_set(error, ERROR_SYSTEM, "%s redirects without end", client->endpoint);
}

/* Asks again while the hub says that it is busy. */
static bool request_patiently(struct hub_client *client, struct reply *reply, struct error *error)
{
    for (uint64_t attempts = 1; request_headers(client, reply, error); attempts++) {
        bool is_busy =
            reply->status == HTTP_TOO_MANY_REQUESTS || reply->status >= HTTP_SERVER_ERROR;
        if (!is_busy || attempts == FRUITLESS_ATTEMPT_LIMIT) {
            return true;
        }
        clock_sleep_ms(attempts * RETRY_PAUSE_MS);
    }
    return false;
}

static bool check_reply(const struct hub_client *client, const char *revision,
                        const struct reply *reply, struct error *error)
{
    if (strcmp(reply->error_code, "GatedRepo") == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the model is gated: ask for access at %s/%s, make a token at "
                         "%s/settings/tokens, and put it in the environment variable HF_TOKEN",
                         client->endpoint, client->repo_id, client->endpoint);
    }
    if (strcmp(reply->error_code, "RevisionNotFound") == 0) {
        return error_set(error, ERROR_BAD_INPUT, "the model has no revision \"%s\"", revision);
    }
    if (strcmp(reply->error_code, "RepoNotFound") == 0 || reply->status == HTTP_UNAUTHORIZED ||
        reply->status == HTTP_FORBIDDEN) {
        return error_set(error, ERROR_BAD_INPUT,
                         "no such folder, and no such model at %s (HTTP %ld); a private model "
                         "needs a valid HF_TOKEN",
                         client->endpoint, reply->status);
    }
    if (reply->status >= HTTP_BAD_REQUEST && reply->status != HTTP_NOT_FOUND) {
        return error_set(error, ERROR_SYSTEM, "%s answered HTTP %ld", client->endpoint,
                         reply->status);
    }
    return true;
}

bool hub_client_describe(struct hub_client *client, const char *revision, const char *name,
                         struct hub_file *out, struct error *error)
{
    if (environment_hub_is_offline()) {
        return error_set(error, ERROR_SYSTEM, "HF_HUB_OFFLINE is set");
    }

    struct reply reply;
    start_request(client, revision, name);
    if (!request_patiently(client, &reply, error) ||
        !check_reply(client, revision, &reply, error)) {
        return false;
    }

    out->exists = reply.status != HTTP_NOT_FOUND;
    memcpy(out->commit, reply.commit, HUB_FIELD_BYTES);
    memcpy(out->etag, reply.linked_etag[0] ? reply.linked_etag : reply.etag, HUB_FIELD_BYTES);
    out->is_etag_sha256 = strlen(reply.linked_etag) == SHA256_DIGITS;

    /* The Content-Length of a redirect is not the file's. */
    bool is_linked = reply.linked_size[0] != '\0' || reply.status != HTTP_OK;
    const char *size = is_linked ? reply.linked_size : reply.size;
    if (out->exists && size[0] == '\0') {
        return error_set(error, ERROR_SYSTEM, "%s gave no size for %s", client->endpoint, name);
    }
    out->size_bytes = strtoull(size, NULL, 10);
    return true;
}

bool hub_client_has_answered(const struct hub_client *client)
{
    return client->has_answered;
}

static void report_progress(const struct transfer *transfer, uint64_t done_bytes)
{
    const struct hub_client *client = transfer->client;
    if (client->progress != NULL) {
        client->progress(client->progress_context, transfer->name, done_bytes,
                         transfer->total_bytes);
    }
}

static size_t receive_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = size * count;
    if (length > transfer->total_bytes - transfer->done_bytes) {
        return 0;
    }
    if (fwrite(bytes, 1, length, transfer->stream) != length) {
        transfer->write_errno = errno;
        return 0;
    }

    transfer->done_bytes += length;
    report_progress(transfer, transfer->done_bytes);
    return length;
}

static CURLcode request_rest(struct hub_client *client, const char *commit,
                             struct transfer *transfer)
{
    start_request(client, commit, transfer->name);

    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECT_LIMIT);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)transfer->done_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    return curl_easy_perform(curl);
}

static void discard_received(struct transfer *transfer)
{
    if (fflush(transfer->stream) != 0 || ftruncate(fileno(transfer->stream), 0) != 0) {
        transfer->write_errno = errno;
    }
    transfer->done_bytes = 0;
}

/* A broken connection is taken up again for as long as that gains something. */
static CURLcode request_until_done(struct hub_client *client, const char *commit,
                                   struct transfer *transfer)
{
    CURLcode code = CURLE_OK;
    uint64_t fruitless_attempts = 0;
    uint64_t most_bytes = transfer->done_bytes;

    while (transfer->done_bytes < transfer->total_bytes && transfer->write_errno == 0 &&
           fruitless_attempts < FRUITLESS_ATTEMPT_LIMIT) {
        clock_sleep_ms(fruitless_attempts * RETRY_PAUSE_MS);
        code = request_rest(client, commit, transfer);

        /* The server cannot resume, or it sent more than the file should hold. */
        if (code == CURLE_RANGE_ERROR || code == CURLE_WRITE_ERROR) {
            discard_received(transfer);
        }
        fruitless_attempts = transfer->done_bytes > most_bytes ? 0 : fruitless_attempts + 1;
        most_bytes = size_max(most_bytes, transfer->done_bytes);
    }
    return code;
}

bool hub_client_download(struct hub_client *client, const char *name, const struct hub_file *file,
                         const char *path, struct error *error)
{
    FILE *stream = fopen(path, "abe");
    if (stream == NULL) {
        return error_set_errno(error, "writing %s", path);
    }

    struct transfer transfer = {
        .client = client,
        .name = name,
        .stream = stream,
        .done_bytes = (uint64_t)ftello(stream),
        .total_bytes = file->size_bytes,
    };
    if (transfer.done_bytes >= transfer.total_bytes) {
        discard_received(&transfer);
    }

    report_progress(&transfer, 0);
    CURLcode code = request_until_done(client, file->commit, &transfer);
    if (fflush(stream) != 0 || fsync(fileno(stream)) != 0) {
        transfer.write_errno = errno;
    }
    fclose(stream);

    if (transfer.write_errno != 0) {
        return error_set(error, ERROR_SYSTEM, "writing %s: %s", path,
                         strerror(transfer.write_errno));
    }
    if (code == CURLE_HTTP_RETURNED_ERROR) {
        long status = 0;
        curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
        return error_set(error, ERROR_SYSTEM, "downloading %s: the hub answered HTTP %ld", name,
                         status);
    }
    if (transfer.done_bytes != transfer.total_bytes) {
        bool is_wrong_size = code == CURLE_OK || code == CURLE_WRITE_ERROR;
        return error_set(error, ERROR_SYSTEM, "downloading %s (%" PRIu64 " bytes): %s", name,
                         transfer.total_bytes,
                         is_wrong_size ? "the hub sent another size" : curl_easy_strerror(code));
    }
    return true;
}
