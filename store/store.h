/* A job's folder, held for writing: job.db, the lock file, the status snapshot and results.pb.
 *
 * Open it, feed it through store/intake/intake.h, hand out shards of the unfinished items, add
 * their results and commit about once a second, then finish. Only a commit is durable. Not
 * thread-safe. To read a folder, even while it is held, see store/reader.h. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/range_set.h"
#include "shard.pb-c.h"
#include "sheaf.pb-c.h"
#include "store/totals.h"

struct store;

/* Makes the folder if need be, and takes it. ERROR_BAD_INPUT when another coordinator holds it,
 * or when it has files of the store's names that this version of Sheaf did not write. */
struct store *store_open(const char *folder, struct error *error);

/* Drops results that were not committed, and releases the folder. Accepts NULL. */
void store_close(struct store *store);

/* The header as sealed by the last intake, without totals; NULL before the first. It stays valid
 * until the next intake. Everything below needs a sealed store. */
const Sheaf__JobHeader *store_header(const struct store *store);

/* A hash of the header and of what each item number stands for. Work that was begun under one
 * revision of a job means nothing under another. */
uint64_t store_job_revision(const struct store *store);

/* These four describe the last commit. Items are numbered [0, store_item_count); those outside
 * store_finished are the work that remains. Bad rows fail at intake, and have no items. */
uint64_t store_item_count(const struct store *store);
const struct range_set *store_finished(const struct store *store);
struct totals store_totals(const struct store *store);
bool store_is_complete(const struct store *store);

/* As items_get_row. It may be called during an intake. */
Sheaf__Row *store_read_row(struct store *store, uint64_t index, struct error *error);

/* The items of the row that is last in the order of work; none on any failure. */
struct range store_last_row_items(struct store *store);

/* An item that has succeeded; none if there is none, and on any failure. */
struct range store_good_item(struct store *store);

/* The shard of items [range.begin, range.begin + n_items): at least one, and as many of the range
 * as have their rows within `limit_bytes`. They must have succeeded, or have been unfinished since
 * the last intake. Release it with sheaf__shard__free_unpacked(shard, NULL). */
Sheaf__Shard *store_read_shard(struct store *store, struct range range, size_t limit_bytes,
                               struct error *error);

enum store_verdict {
    STORE_ADDED,     /* the next commit makes it durable */
    STORE_DUPLICATE, /* ignored: the item has its results, though maybe not yet committed */
    STORE_REJECTED,  /* not well-formed results of that item; `error` says why */
    STORE_FAILED,    /* the store could not be read; `error` says why, and it may be tried again */
};

/* Copies one item's results, as in `struct engine_outcome`, to await the next commit. The first
 * success wins: it replaces a failure, and nothing replaces it. */
enum store_verdict store_add(struct store *store, uint64_t item, Sheaf__Result *const *results,
                             size_t result_count, struct error *error);

/* As store_add, for the results of one item of another store, which may number it otherwise. */
enum store_verdict store_add_copy(struct store *store, Sheaf__Result *const *results,
                                  size_t result_count, struct error *error);

/* As store_add, with `cause` as the error of each of the item's results. The row's line is put
 * before its message. `provenance` may be NULL. */
enum store_verdict store_add_failure(struct store *store, uint64_t item, const struct error *cause,
                                     const Sheaf__Provenance *provenance, struct error *error);

/* The memory held by results that await a commit; 0 when there are none. */
size_t store_pending_bytes(const struct store *store);

/* Makes all added results durable, with the finished items and the totals, then refreshes the
 * status snapshot. On failure, as on a full disk, all of them stay pending: call it again. */
bool store_commit(struct store *store, struct error *error);

/* Commits, and writes results.pb if the job is then complete and that is missing or outdated. */
bool store_finish(struct store *store, struct error *error);

/* As store_finish, but another thread can make it give up on results.pb, and fail, with `stop`. */
bool store_finish_unless(struct store *store, const atomic_bool *stop, struct error *error);

/* Whether the job cannot go on, because its folder was removed, taken over or found damaged. */
bool store_is_lost(const struct store *store);
