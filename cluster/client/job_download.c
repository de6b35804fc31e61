/* The rows go through an intake of the client's own. The results are then stored as a worker's are,
 * so each is checked and the digest made afresh. */
#include "cluster/client/job_download.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "daemon/service/state.h"
#include "job/format.h"
#include "job/row_check.h"
#include "proto/framing.h"
#include "store/heal/heal.h"
#include "store/intake/intake.h"
#include "store/intake/retry.h"
#include "store/status.h"
#include "store/update/update.h"

/* Holds the offset at which the next fetch resumes. Without it, a fetch starts at 0. */
#define OFFSET_FILE "fetch.place"

enum {
    COMMIT_BYTES = 16 << 20,
    COMMIT_MS = 1000,
    OFFSET_LIMIT_BYTES = 64,
};

struct download {
    struct client *client;
    const char *folder;
    const char *job_id;
    const struct listener *listener;
    struct store *store;

    char *offset_path;
    uint64_t offset;
    uint64_t commit_ms; /* when the next is due */
};

static const Sheaf__Reply *ask(struct download *download, Sheaf__Request__Verb verb,
                               uint64_t offset, struct error *error)
{
    Sheaf__Request request = client_request(verb, download->job_id);
    request.has_offset = true;
    request.offset = offset;
    return client_ask(download->client, request, error);
}

static bool fail_malformed(const struct download *download, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "%s sent a job that this version of Sheaf cannot read",
                     download->client->endpoint);
}

/* The daemon's rows in order, a page at a time. */
struct remote_rows {
    struct download *download;
    const Sheaf__Reply *page; /* NULL before the first */
    size_t position;          /* in the page */
    uint64_t count;
    Sheaf__Row *row;
};

static bool next_row(void *context, const Sheaf__Row **row, struct error *error)
{
    struct remote_rows *rows = context;
    sheaf__row__free_unpacked(rows->row, NULL);
    *row = rows->row = NULL;

    if (!rows->page || rows->position == rows->page->n_records) {
        rows->page = ask(rows->download, SHEAF__REQUEST__VERB__VERB_FETCH_ROWS, rows->count, error);
        rows->position = 0;
    }
    if (!rows->page || rows->page->n_records == 0) {
        return rows->page != NULL;
    }

    ProtobufCBinaryData record = rows->page->records[rows->position++];
    *row = rows->row = sheaf__row__unpack(NULL, record.len, record.data);
    return *row ? row_check(*row, rows->count++, error) : fail_malformed(rows->download, error);
}

/* The first page of rows, which has the header. */
static const Sheaf__Reply *ask_for_header(struct download *download, struct error *error)
{
    const Sheaf__Reply *reply = ask(download, SHEAF__REQUEST__VERB__VERB_FETCH_ROWS, 0, error);
    if (!reply) {
        return NULL;
    }
    const Sheaf__JobHeader *header = reply->header;
    if (header && !job_check_format(header, error)) {
        error_prefix(error, "%s", download->client->endpoint);
        return NULL;
    }
    if (!header || !header->seal || !header->seal->job_id || !header->seal->numerics ||
        header->seal->n_models == 0) {
        fail_malformed(download, error);
        return NULL;
    }
    return reply;
}

Sheaf__JobHeader *job_download_header(struct client *client, const char *job_id,
                                      struct error *error)
{
    struct download download = {.client = client, .job_id = job_id};
    const Sheaf__Reply *reply = ask_for_header(&download, error);
    return reply ? framing_copy(&reply->header->base) : NULL;
}

static bool fetch_rows(struct download *download, struct error *error)
{
    const Sheaf__Reply *reply = ask_for_header(download, error);
    if (!reply) {
        return false;
    }

    Sheaf__JobHeader bare = *reply->header;
    bare.totals = NULL;
    struct intake *intake =
        intake_begin(download->store, &bare, &(struct intake_options){0}, error);

    struct remote_rows rows = {.download = download, .page = reply};
    const Sheaf__Row *row = NULL;
    bool ok = intake != NULL && next_row(&rows, &row, error);
    while (ok && row) {
        ok = intake_add(intake, row, error) && next_row(&rows, &row, error);
    }
    sheaf__row__free_unpacked(rows.row, NULL);

    ok = ok && intake_seal(intake, error);
    intake_free(intake);
    return ok;
}

static bool add_items(struct download *download, const Sheaf__Reply *reply, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < reply->n_records; i++) {
        Sheaf__FetchedItem *item =
            sheaf__fetched_item__unpack(NULL, reply->records[i].len, reply->records[i].data);
        if (!item) {
            return fail_malformed(download, error);
        }

        enum store_verdict verdict =
            store_add_copy(download->store, item->results, item->n_results, error);
        ok = verdict == STORE_ADDED || verdict == STORE_DUPLICATE;
        sheaf__fetched_item__free_unpacked(item, NULL);
    }
    return ok;
}

static bool commit(struct download *download, struct error *error)
{
    char *text = memory_format("%" PRIu64 "\n", download->offset);
    bool ok = store_commit(download->store, error) &&
              file_replace(download->offset_path, text, strlen(text), error);
    free(text);
    download->commit_ms = clock_now_ms() + COMMIT_MS;
    return ok;
}

/* `is_equal` says whether the folder then holds just what the daemon does. */
static bool fetch_results(struct download *download, bool *is_equal, struct error *error)
{
    const Sheaf__Reply *reply = NULL;
    do {
        reply = ask(download, SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS, download->offset, error);
        if (!reply || !add_items(download, reply, error)) {
            return false;
        }
        download->offset = reply->offset;

        bool is_due = reply->n_records == 0 || clock_now_ms() >= download->commit_ms ||
                      store_pending_bytes(download->store) >= COMMIT_BYTES;
        if (is_due && !commit(download, error)) {
            return false;
        }
    } while (reply->n_records > 0);

    if (!reply->header || !reply->header->totals || !reply->header->totals->digest) {
        return fail_malformed(download, error);
    }
    struct hash_text digest = hash_format(store_totals(download->store).digest);
    *is_equal = strcmp(digest.digits, reply->header->totals->digest) == 0;
    return true;
}

static uint64_t read_offset(const char *path)
{
    struct buffer text = {0};
    struct error ignored;
    file_read(path, OFFSET_LIMIT_BYTES, &text, &ignored);
    uint64_t offset = strtoull(buffer_string(&text), NULL, 10);
    buffer_free(&text);
    return offset <= INT64_MAX ? offset : 0;
}

static bool fail_another_job(const char *folder, struct error *error)
{
    return error_set(
        error, ERROR_BAD_INPUT,
        "%s holds another job; choose another --out, or replace it with `fetch --update`", folder);
}

bool job_download_check(const char *job_id, struct download_target target, struct error *error)
{
    const char *folder = target.folder;
    struct error ignored;
    json_t *status = status_read(folder, &ignored);
    const json_t *seal = json_object_get(json_object_get(status, "header"), "seal");
    bool is_another = seal && !target.is_update && strcmp(client_text(seal, "job_id"), job_id) != 0;
    json_decref(status);
    return is_another ? fail_another_job(folder, error) : state_check_outside(folder, error);
}

static bool holds_another_job(const struct download *download)
{
    const Sheaf__JobHeader *header = store_header(download->store);
    return header && strcmp(header->seal->job_id, download->job_id) != 0;
}

static bool check_same_job(const struct download *download, struct totals remote,
                           struct error *error)
{
    if (holds_another_job(download)) {
        return fail_another_job(download->folder, error);
    }
    return store_totals(download->store).total == remote.total ||
           error_set(error, ERROR_BAD_INPUT,
                     "the job in %s has grown since it was fetched; choose another --out, or "
                     "replace it with `fetch --update`",
                     download->folder);
}

static bool fill_folder(struct download *download, struct totals remote, struct error *error)
{
    bool is_new = store_header(download->store) == NULL;
    if ((is_new && !fetch_rows(download, error)) || !check_same_job(download, remote, error)) {
        return false;
    }

    uint64_t start = is_new ? 0 : read_offset(download->offset_path);
    download->offset = start;
    bool is_equal = false;
    bool ok = fetch_results(download, &is_equal, error);

    /* The offset is void if the job was removed and submitted again, or on another daemon. */
    if (ok && !is_equal && start > 0) {
        download->offset = 0;
        ok = fetch_results(download, &is_equal, error);
    }

    /* Only a success replaces a failure, but an item that was tried again may fail otherwise. */
    bool has_failures = store_totals(download->store).failed > 0;
    if (ok && !is_equal && has_failures && remote.done == remote.total) {
        download->offset = 0;
        ok =
            retry_failed_items(download->store, error) && fetch_results(download, &is_equal, error);
    }
    if (ok && !is_equal && is_new) {
        return error_set(error, ERROR_SYSTEM, "the results in %s do not have the daemon's digest",
                         download->folder);
    }
    if (ok && !is_equal) {
        char *message =
            memory_format("%s also holds results that the daemon does not", download->folder);
        download->listener->note(download->listener->context, message);
        free(message);
    }
    return ok;
}

static bool replace_job(struct download *download, struct totals remote, struct error *error)
{
    struct store *store = download->store;
    struct store *edited = update_begin(store, error);
    download->store = edited;
    bool ok = edited && fill_folder(download, remote, error);
    download->store = store;

    if (!ok) {
        update_abandon(store, edited);
        return false;
    }

    struct buffer advice = {0};
    ok = update_finish(store, edited, &advice, error);
    listener_note_text(download->listener, &advice);
    return ok;
}

static struct store *open_folder(struct download *download, struct error *error)
{
    struct remote_rows rows = {.download = download};
    struct intake_options options = {.rows_are_stored = true};
    bool ok = state_check_outside(download->folder, error) &&
              heal_if_damaged(download->folder, (struct row_source){next_row, &rows}, &options,
                              NULL, error);
    sheaf__row__free_unpacked(rows.row, NULL);
    return ok ? store_open(download->folder, error) : NULL;
}

bool job_download(struct client *client, const char *job_id, struct download_target target,
                  const struct listener *listener, struct totals *out, struct error *error)
{
    json_t *status = client_status(client, job_id, error);
    struct download download = {
        .client = client,
        .folder = target.folder,
        .listener = listener,
        .job_id = client_text(status, "id"),
        .offset_path = memory_format("%s/" OFFSET_FILE, target.folder),
        .commit_ms = clock_now_ms() + COMMIT_MS,
    };

    download.store = status ? open_folder(&download, error) : NULL;
    bool ok = download.store != NULL;
    bool has_grown = ok && store_header(download.store) &&
                     store_totals(download.store).total != status_totals(status).total;
    if (ok && target.is_update && (has_grown || holds_another_job(&download))) {
        ok = replace_job(&download, status_totals(status), error);
    } else if (ok) {
        ok = fill_folder(&download, status_totals(status), error);
    }

    ok = ok && store_finish(download.store, error);
    if (ok) {
        *out = store_totals(download.store);
    }

    free(download.offset_path);
    store_close(download.store);
    json_decref(status);
    return ok;
}
