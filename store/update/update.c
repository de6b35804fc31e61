#include "store/update/update.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/resume_check.h"
#include "job/update/inputs.h"
#include "store/internal.h"
#include "store/update/replacement.h"

struct store *update_begin(const struct store *store, struct error *error)
{
    char *folder = memory_format("%s/" INCOMING_FOLDER, store->folder);
    struct store *edited = store_open(folder, error);
    free(folder);
    return edited;
}

static bool replace(struct store *store, const char *incoming, bool keeps_outgoing,
                    struct error *error)
{
    if (!folder_lock_check(store->lock, error)) {
        return false;
    }
    store_close_database(store);
    return replacement_install(store->folder, incoming, keeps_outgoing, error) &&
           store_open_database(store, error);
}

static bool is_same_job(const struct store *store, const struct store *edited)
{
    struct totals was = store_totals(store);
    struct totals now = store_totals(edited);
    char *changes = resume_check_describe(store->header, edited->header);
    bool is_same = !changes && was.total == now.total &&
                   inputs_have_same_seal(store->header->seal, edited->header->seal) &&
                   now.done - now.failed >= was.done - was.failed;
    free(changes);
    return is_same;
}

bool update_finish(struct store *store, struct store *edited, struct buffer *advice,
                   struct error *error)
{
    bool is_edited = !is_same_job(store, edited);
    char *incoming = memory_copy_string(edited->folder);
    store_close(edited);

    bool ok = replace(store, incoming, is_edited, error);
    if (ok && is_edited) {
        buffer_append_format(
            advice, "`sheaf restore %s` brings back the job as it was, until the next edit",
            store->folder);
    }
    free(incoming);
    return ok;
}

void update_abandon(struct store *store, struct store *edited)
{
    struct error ignored;
    store_close(edited);
    if (folder_lock_check(store->lock, &ignored)) {
        replacement_settle(store->folder, &ignored);
    }
}

/* Opening it undoes any commit that a crash cut short, and shows that it can be opened. */
static bool check_previous(const struct store *store, const char *previous, struct error *error)
{
    if (!file_exists_in(previous, DATABASE_FILE)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s has no previous job; only an update leaves one", store->folder);
    }

    struct store *opened = store_open(previous, error);
    bool ok = opened && (opened->header || error_set(error, ERROR_DAMAGED, "%s/%s is empty",
                                                     previous, DATABASE_FILE));
    store_close(opened);
    return ok;
}

bool update_restore(struct store *store, struct error *error)
{
    char *previous = memory_format("%s/" PREVIOUS_FOLDER, store->folder);
    bool ok = check_previous(store, previous, error) && replace(store, previous, true, error);
    free(previous);
    return ok;
}
