#include "model/files/hub_client.h"

#include <assert.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/files/environment.h"
#include "model/files/hub_reply.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10,
    REDIRECT_LIMIT = 8,
    RETRY_LIMIT = 7,
    UNREACHABLE_RETRY_LIMIT = 2,
};

struct hub_client {
    char *endpoint;
    char *repo_id; /* for a data set, with "datasets/" before it */
    bool is_dataset;
    hub_progress_fn *progress;
    void *progress_context;

    CURL *curl; /* NULL until the first request */
    struct curl_slist *authorization;
    bool has_answered;
    struct buffer listing; /* the body of the last request for one */

    struct error failure; /* of the last description that failed */
    enum hub_effort failed_effort;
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
    client->repo_id = memory_format("%s%s", options->is_dataset ? "datasets/" : "", repo_id);
    client->is_dataset = options->is_dataset;
    client->progress = options->progress;
    client->progress_context = options->progress_context;
    return client;
}

void hub_client_destroy(struct hub_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->authorization);
    buffer_free(&client->listing);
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

static char *file_url(const struct hub_client *client, const char *escaped_revision,
                      const char *name)
{
    struct buffer url = {0};
    buffer_append_format(&url, "%s/%s/resolve/%s", client->endpoint, client->repo_id,
                         escaped_revision);

    char *words = memory_copy_string(name);
    for (char *rest = words; rest != NULL;) {
        char *escaped = curl_easy_escape(client->curl, strsep(&rest, "/"), 0);
        buffer_append_format(&url, "/%s", escaped);
        curl_free(escaped);
    }
    free(words);
    return buffer_take(&url);
}

/* For a file, or without a name for the list of them. */
static void start_request(struct hub_client *client, const char *revision, const char *name)
{
    if (client->curl == NULL) {
        start_session(client);
    }
    CURL *curl = client->curl;
    curl_easy_reset(curl);

    char *escaped = curl_easy_escape(curl, revision, 0);
    char *url = name != NULL
                    ? file_url(client, escaped, name)
                    : memory_format("%s/api/%s%s/revision/%s", client->endpoint,
                                    client->is_dataset ? "" : "models/", client->repo_id, escaped);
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

    const char *certificates = environment_certificates();
    if (certificates != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    }
}

static bool is_on_hub(const struct hub_client *client, const char *url)
{
    size_t length = strlen(client->endpoint);
    return strncmp(url, client->endpoint, length) == 0 && url[length] == '/';
}

/* A redirect that leaves the hub leads to storage, so its own headers are the answer. */
static CURLcode request_headers(struct hub_client *client, const char *revision, const char *name)
{
    start_request(client, revision, name);
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);

    for (int redirects = 0; redirects < REDIRECT_LIMIT; redirects++) {
        CURLcode code = curl_easy_perform(curl);
        if (code != CURLE_OK) {
            return code;
        }

        client->has_answered = true;
        const char *next = NULL;
        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (next == NULL || !is_on_hub(client, next)) {
            return CURLE_OK;
        }
        curl_easy_setopt(curl, CURLOPT_URL, next);
    }
    return CURLE_TOO_MANY_REDIRECTS;
}

static size_t receive_listing(const char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *listing = context;
    buffer_append(listing, bytes, size * count);
    return listing->size <= HUB_LISTING_LIMIT_BYTES ? size * count : 0;
}

static CURLcode request_listing(struct hub_client *client, const char *revision)
{
    start_request(client, revision, NULL);
    buffer_truncate(&client->listing, 0);

    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECT_LIMIT);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_listing);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->listing);

    CURLcode code = curl_easy_perform(curl);
    client->has_answered |= code == CURLE_OK;
    return code;
}

/* A host without internet should soon fall back on its cache, or fail. */
static unsigned choose_retry_limit(const struct hub_client *client, CURLcode code,
                                   enum hub_effort effort)
{
    if (effort == HUB_EFFORT_ONCE || code == CURLE_TOO_MANY_REDIRECTS ||
        code == CURLE_WRITE_ERROR) {
        return 0;
    }

    long sent_bytes = 0;
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    long proxy_status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_HTTP_CONNECTCODE, &proxy_status);

    bool has_connected = sent_bytes > 0 && proxy_status < HTTP_BAD_REQUEST;
    if (client->has_answered || has_connected) {
        return RETRY_LIMIT;
    }
    return effort == HUB_EFFORT_FULL ? UNREACHABLE_RETRY_LIMIT : 0;
}

/* Asks again while the connection breaks, or the hub says that it is busy. */
static bool request_with_retries(struct hub_client *client, const char *revision, const char *name,
                                 enum hub_effort effort, struct error *error)
{
    struct hub_retries retries = {0};
    do {
        CURLcode code = name != NULL ? request_headers(client, revision, name)
                                     : request_listing(client, revision);
        if (code != CURLE_OK) {
            error_set(error, ERROR_SYSTEM, "cannot reach %s: %s", client->endpoint,
                      curl_easy_strerror(code));
        } else if (hub_reply_is_busy(client->curl)) {
            hub_reply_fail(client->curl, client->endpoint, ERROR_SYSTEM, error);
        } else {
            return true;
        }
        retries.limit = choose_retry_limit(client, code, effort);
    } while (hub_reply_await_retry(client->curl, name != NULL ? name : "the list of files",
                                   &retries, error));
    return false;
}

static bool check_reply(const struct hub_client *client, const char *revision, struct error *error)
{
    long status = hub_reply_status(client->curl);
    if (status < HTTP_BAD_REQUEST) {
        return true;
    }

    hub_reply_fail(client->curl, client->endpoint, ERROR_BAD_INPUT, error);
    const char *cause = hub_reply_header(client->curl, "X-Error-Code");
    const char *kind = client->is_dataset ? "data set" : "model";
    const char *preface = client->is_dataset ? "" : "no such folder, and ";
    if (strcmp(cause, "GatedRepo") == 0) {
        return error_prefix(error,
                            "the %s is gated: ask for access at %s/%s, make a token at "
                            "%s/settings/tokens, and put it in the environment variable HF_TOKEN",
                            kind, client->endpoint, client->repo_id, client->endpoint);
    }
    if (strcmp(cause, "RevisionNotFound") == 0) {
        return error_set(error, ERROR_BAD_INPUT, "the %s has no revision \"%s\"", kind, revision);
    }
    if (strcmp(cause, "RepoNotFound") == 0) {
        return error_prefix(error, "%sno such %s unless it is private and needs a valid HF_TOKEN",
                            preface, kind);
    }
    if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN) {
        return error_prefix(error, "%saccess to the %s was refused %s HF_TOKEN", preface, kind,
                            client->authorization != NULL ? "with this" : "without an");
    }

    error->code = ERROR_SYSTEM;
    return status == HTTP_NOT_FOUND;
}

/* Copies an ETag without its W/ and quotes. */
static void copy_etag(const char *header, char *out)
{
    if (strncmp(header, "W/", 2) == 0) {
        header += 2;
    }
    header += strspn(header, "\"");
    snprintf(out, HUB_FIELD_BYTES, "%.*s", (int)strcspn(header, "\" "), header);
}

static bool read_description(const struct hub_client *client, const char *name,
                             struct hub_file *out, struct error *error)
{
    CURL *curl = client->curl;
    out->exists = hub_reply_status(curl) != HTTP_NOT_FOUND;
    snprintf(out->commit, sizeof out->commit, "%s", hub_reply_header(curl, "X-Repo-Commit"));

    const char *etag = hub_reply_header(curl, "X-Linked-Etag");
    copy_etag(etag[0] != '\0' ? etag : hub_reply_header(curl, "ETag"), out->etag);

    /* The Content-Length of a redirect is not the file's. */
    const char *size = hub_reply_header(curl, "X-Linked-Size");
    if (size[0] == '\0' && hub_reply_status(curl) == HTTP_OK) {
        size = hub_reply_header(curl, "Content-Length");
    }
    if (out->exists && size[0] == '\0') {
        return error_set(error, ERROR_SYSTEM, "%s gave no size for %s", client->endpoint, name);
    }
    out->size_bytes = strtoull(size, NULL, 10);
    return true;
}

/* With a name, it describes that file in `out`. Without one, it gets the listing. */
static bool ask(struct hub_client *client, const char *revision, const char *name,
                enum hub_effort effort, struct hub_file *out, struct error *error)
{
    const char *offline_variable = environment_hub_offline_variable();
    if (offline_variable != NULL) {
        return error_set(error, ERROR_SYSTEM, "%s is set", offline_variable);
    }
    if (client->failure.code != ERROR_NONE && effort <= client->failed_effort) {
        *error = client->failure;
        return false;
    }

    if (request_with_retries(client, revision, name, effort, error) &&
        check_reply(client, revision, error) &&
        (name == NULL || read_description(client, name, out, error))) {
        return true;
    }
    client->failure = *error;
    client->failed_effort = effort;
    return false;
}

bool hub_client_describe(struct hub_client *client, const char *revision, const char *name,
                         enum hub_effort effort, struct hub_file *out, struct error *error)
{
    return ask(client, revision, name, effort, out, error);
}

json_t *hub_client_list(struct hub_client *client, const char *revision, enum hub_effort effort,
                        struct error *error)
{
    if (!ask(client, revision, NULL, effort, NULL, error)) {
        return NULL;
    }

    json_t *listing = json_loadb(buffer_string(&client->listing), client->listing.size, 0, NULL);
    if (!json_is_array(json_object_get(listing, "siblings"))) {
        json_decref(listing);
        error_set(error, ERROR_SYSTEM, "%s gave no list of the %s's files (HTTP %ld)",
                  client->endpoint, client->is_dataset ? "data set" : "model",
                  hub_reply_status(client->curl));
        return NULL;
    }
    return listing;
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
    if (ftruncate(fileno(transfer->stream), 0) != 0) {
        transfer->write_errno = errno;
    }
    transfer->done_bytes = 0;
}

/* Fills `error`, and returns whether another request may do better. */
static bool explain_failure(const struct transfer *transfer, CURLcode code, struct error *error)
{
    const struct hub_client *client = transfer->client;
    if (code == CURLE_HTTP_RETURNED_ERROR) {
        hub_reply_fail(client->curl, client->endpoint, ERROR_SYSTEM, error);
        return hub_reply_is_busy(client->curl);
    }
    if (code == CURLE_OK || code == CURLE_WRITE_ERROR) {
        error_set(error, ERROR_SYSTEM, "the hub sent another size than %" PRIu64 " bytes",
                  transfer->total_bytes);
        return code == CURLE_OK;
    }

    error_set(error, ERROR_SYSTEM, "%s", curl_easy_strerror(code));
    return true;
}

/* A broken connection is taken up again at once, for as long as that gains something. */
static bool request_until_done(struct hub_client *client, const char *commit,
                               struct transfer *transfer, struct error *error)
{
    struct hub_retries retries = {.limit = RETRY_LIMIT};
    uint64_t most_bytes = transfer->done_bytes;

    while (transfer->done_bytes < transfer->total_bytes && transfer->write_errno == 0) {
        CURLcode code = request_rest(client, commit, transfer);
        if (transfer->write_errno != 0) {
            break;
        }

        /* The server cannot resume, or it sent more than the file should hold. */
        if (code == CURLE_RANGE_ERROR || code == CURLE_WRITE_ERROR) {
            discard_received(transfer);
        }

        if (transfer->done_bytes > most_bytes) {
            most_bytes = transfer->done_bytes;
            retries = (struct hub_retries){.limit = RETRY_LIMIT};
        } else if (!explain_failure(transfer, code, error) ||
                   !hub_reply_await_retry(client->curl, transfer->name, &retries, error)) {
            return false;
        }
    }
    return true;
}

bool hub_client_download(struct hub_client *client, const char *name, const struct hub_file *file,
                         const char *path, struct error *error)
{
    FILE *stream = fopen(path, "abe");
    if (stream == NULL) {
        return error_set_errno(error, "writing %s", path);
    }

    /* Unbuffered, so that a process that is killed leaves all that it received. */
    setvbuf(stream, NULL, _IONBF, 0);

    struct transfer transfer = {
        .client = client,
        .name = name,
        .stream = stream,
        .done_bytes = (uint64_t)ftello(stream),
        .total_bytes = file->size_bytes,
    };
    if (transfer.done_bytes > transfer.total_bytes) {
        discard_received(&transfer);
    }

    report_progress(&transfer, 0);
    if (transfer.done_bytes > 0) {
        report_progress(&transfer, transfer.done_bytes);
    }

    bool ok = request_until_done(client, file->commit, &transfer, error);
    if (fsync(fileno(stream)) != 0) {
        transfer.write_errno = errno;
    }
    fclose(stream);

    if (transfer.write_errno != 0) {
        return error_set(error, ERROR_SYSTEM, "writing %s: %s", path,
                         strerror(transfer.write_errno));
    }
    return ok;
}
