#include "daemon/http/server.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/http/batches/batch_runner.h"
#include "daemon/http/batches/catalog.h"
#include "daemon/http/bearer_tokens.h"
#include "daemon/http/listener.h"
#include "daemon/http/reception.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    PEM_LIMIT_BYTES = 1 << 20
};

struct http_server {
    struct http_site site;
    struct reception reception;
    struct buffer certificate; /* both empty without TLS */
    struct buffer key;
    struct MHD_Daemon *listener;
    struct batch_runner *runner;
};

static bool read_address(const struct http_options *options, struct endpoint *out,
                         struct error *error)
{
    if (!http_listener_parse("--http", options->address, out, error)) {
        return false;
    }
    if (!options->certificate_file != !options->key_file) {
        return error_set(error, ERROR_BAD_INPUT, "--http-certificate and --http-key go together");
    }
    return out->is_local || options->certificate_file || options->is_behind_proxy ||
           error_set(error, ERROR_BAD_INPUT,
                     "refusing to serve HTTP on %s, as it is not a loopback address and tokens "
                     "would travel unencrypted: give --http-certificate and --http-key, or "
                     "--http-behind-proxy if a proxy provides TLS",
                     options->address);
}

/* libmicrohttpd would fail without telling why. */
static bool check_pair(const struct http_server *server, const struct http_options *options,
                       struct error *error)
{
    BIO *certificate_text = BIO_new_mem_buf(buffer_string(&server->certificate), -1);
    BIO *key_text = BIO_new_mem_buf(buffer_string(&server->key), -1);
    X509 *certificate = PEM_read_bio_X509(certificate_text, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");

    bool ok = (certificate || error_set(error, ERROR_BAD_INPUT, "%s is not a PEM certificate",
                                        options->certificate_file)) &&
              (key || error_set(error, ERROR_BAD_INPUT,
                                "%s is not a PEM private key, or it has a passphrase",
                                options->key_file)) &&
              (X509_check_private_key(certificate, key) == 1 ||
               error_set(error, ERROR_BAD_INPUT, "%s is not the key of the first certificate in %s",
                         options->key_file, options->certificate_file));

    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(key_text);
    BIO_free(certificate_text);
    ERR_clear_error();
    return ok;
}

static bool read_certificate(struct http_server *server, const struct http_options *options,
                             struct error *error)
{
    return !options->certificate_file ||
           (file_read(options->certificate_file, PEM_LIMIT_BYTES, &server->certificate, error) &&
            file_read(options->key_file, PEM_LIMIT_BYTES, &server->key, error) &&
            check_pair(server, options, error));
}

static bool listen_on(struct http_server *server, struct endpoint *endpoint, struct error *error)
{
    bool has_tls = server->key.size > 0;
    const struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    const struct MHD_OptionItem items[] = {
        {MHD_OPTION_CONNECTION_LIMIT, HTTP_MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTP_HEADER_BYTES, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)reception_end_request, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)reception_note_connection, &server->reception},
        {has_tls ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, (void *)tls},
        {MHD_OPTION_END, 0, NULL},
    };
    struct http_listener_options options = {
        .flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC | (has_tls ? MHD_USE_TLS : 0),
        .items = items,
        .handle = reception_handle,
        .context = &server->reception,
    };

    server->listener = http_listener_start(&options, endpoint, error);
    if (!server->listener) {
        return error_prefix(error, "--http");
    }
    log_write(LOG_LEVEL_INFO, "HTTP API on %s%s/v1", has_tls ? "https" : "http",
              strchr(endpoint->text, ':'));
    return true;
}

static bool open_catalog(struct http_server *server, struct error *error)
{
    server->site.catalog = catalog_open(server->site.state->folder, error);
    return server->site.catalog != NULL;
}

static void remind_of_tokens(const char *state_folder)
{
    struct error ignored;
    json_t *tokens = bearer_tokens_list(state_folder, &ignored);
    if (json_array_size(tokens) == 0) {
        log_write(LOG_LEVEL_INFO,
                  "every HTTP request needs a token, and there is none yet: run "
                  "`sheaf token NAME --state %s`",
                  state_folder);
    }
    json_decref(tokens);
}

struct http_server *http_server_start(const struct http_options *options, struct error *error)
{
    struct http_server *server = memory_allocate(1, sizeof *server);
    server->site = options->site;
    server->reception.site = &server->site;
    server->site.limiter = limiter_create(options->site.limits.requests_per_minute);
    newcomers_init(&server->reception.newcomers);

    struct endpoint endpoint;
    if (!read_address(options, &endpoint, error) || !read_certificate(server, options, error) ||
        !open_catalog(server, error) || !listen_on(server, &endpoint, error) ||
        !(server->runner = batch_runner_start(&server->site, error))) {
        loop_calls_close(server->site.loop);
        http_server_stop(server);
        return NULL;
    }

    remind_of_tokens(server->site.state->folder);
    return server;
}

void http_server_poll(struct http_server *server)
{
    if (server) {
        newcomers_expire(&server->reception.newcomers, clock_now_ms());
    }
}

bool http_server_stop(struct http_server *server)
{
    if (!server) {
        return true;
    }

    if (server->listener) {
        MHD_stop_daemon(server->listener);
    }
    if (!batch_runner_stop(server->runner)) {
        return false;
    }

    catalog_close(server->site.catalog);
    newcomers_free(&server->reception.newcomers);
    limiter_destroy(server->site.limiter);
    buffer_free(&server->key);
    buffer_free(&server->certificate);
    free(server);
    return true;
}
