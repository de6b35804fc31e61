/* The inside of a store, for the files that implement it and for intake. */
#pragma once

#include "store/database.h"
#include "store/folder_lock.h"
#include "store/items.h"
#include "store/progress.h"
#include "store/result_expander.h"
#include "store/results.h"
#include "store/results_file.h"

/* Between commits the store stays in a transaction that only reads. That holds up no other reader,
 * and saves taking a lock for each item that is looked up. */
struct store {
    char *folder;
    struct folder_lock *lock;
    struct database *database;
    bool is_damaged;

    /* As of the last commit. The first two are NULL until the store is sealed. */
    Sheaf__JobHeader *header;
    struct result_expander *expander;
    uint64_t job_revision;
    struct progress progress;

    struct result_batch pending;
    struct range_set answered; /* items that are finished or pending */
    struct range_set failed;   /* those of them whose latest results hold an error */
    struct item_cursor cursor;
};

/* Between these two the store holds only its folder, so that job.db can be replaced. */
void store_close_database(struct store *store);
bool store_open_database(struct store *store, struct error *error);

/* Takes up what an intake has committed. */
bool store_reload(struct store *store, struct error *error);

/* As items_find, for an item that must exist. */
bool store_find_item(struct store *store, uint64_t number, struct stored_item *out,
                     struct error *error);

/* Renames results.pb out of the way. Call it before committing anything that the file lacks. */
bool store_retire_results_file(const struct store *store, struct error *error);
