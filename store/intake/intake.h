/* Intake: a job's rows go into its store, and the job is sealed. Every run starts with one.
 *
 * On a store that is already sealed, intake checks that the job and its rows are unchanged, and
 * adds items for whatever has grown. It is one transaction: unless intake_seal succeeds, the store
 * is as it was. Nothing else may use the store meanwhile. A refused change is ERROR_BAD_INPUT. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "job/models/model_roots.h"
#include "model/files/hub.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "store/intake/item_order.h"
#include "store/store.h"

struct intake_options {
    /* What messages call the rows' source, such as the prompt file's path. */
    const char *source;

    /* For the models that rows name: where relative names start, how to download, and which folders
     * are allowed. Each may be NULL. */
    const char *prompt_file;
    const struct hub_options *hub;
    const struct model_roots *roots;

    /* The rows are the store's own, and name the models that they named before. */
    bool rows_are_stored;

    /* Failed items become unfinished again, and rows with a failed item may have new text. */
    bool retry_failed;

    /* This build is to compute whatever is left, so a job of another numerics version may have
     * nothing left. One that is only copied or healed may. */
    bool will_compute;
    bool has_unnamed_plugin; /* as in job/plugin/spec_plugin.h, so the job may not gain work */

    /* For a job that is new to its store, or a dry run: the folder of a job that it is an edit of,
     * whose results it keeps where they still hold. May be NULL. */
    const char *updated_folder;

    struct item_order_options order;
};

struct intake;

/* `header` is the job as now submitted, and is copied. Intake fills in the rows' count, hash and
 * models, and keeps the job id of a store that has one: afterwards use store_header. */
struct intake *intake_begin(struct store *store, const Sheaf__JobHeader *header,
                            const struct intake_options *options, struct error *error);

/* An intake that checks the rows as any other does, but neither takes the folder nor writes to it.
 * `folder` may be NULL or not exist. `header` is not copied: its points take their stored order,
 * and its seal gains the models that rows name. Both must outlive the intake. */
struct intake *intake_begin_dry_run(const char *folder, Sheaf__JobHeader *header,
                                    const struct intake_options *options, struct error *error);

/* Takes the next row, bad or good; indexes count from 0. After a failure, only intake_free. */
bool intake_add(struct intake *intake, const Sheaf__Row *row, struct error *error);

/* The row that was just added, with the error that intake gave it, if any. It borrows from that
 * row, and lasts until the next is added. */
const Sheaf__Row *intake_last_row(const struct intake *intake);

/* How many results the job had when the intake began, or has kept of the job that it updates. */
uint64_t intake_stored_results(const struct intake *intake);

/* After the last row: what an update keeps and computes, as a line to free(). NULL if it is none.
 */
char *intake_describe_update(const struct intake *intake);

/* Takes over the text, or NULL, for the header. Without this call a stored job keeps its own. */
void intake_set_column_types(struct intake *intake, char *column_types_json);

/* Commits, once every row has been added. A dry run only checks that none is missing. */
bool intake_seal(struct intake *intake, struct error *error);

/* Undoes the intake unless it was sealed. Accepts NULL. */
void intake_free(struct intake *intake);
