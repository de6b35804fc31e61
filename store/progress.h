/* What a store knows of its job as a whole: the header, and how far the work has come. Progress is
 * saved in the same transaction as the results that it counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/range_set.h"
#include "sheaf.pb-c.h"
#include "store/database.h"
#include "store/totals.h"

/* Zero-initialised is a job with no items. */
struct progress {
    uint64_t item_count;
    struct range_set finished;
    struct totals totals;
    uint64_t numbering; /* from items_hash_numbering; 0 in a store without checksums */
};

/* Replaces what `progress` held. `*has_cut` is false if the count of cut results is missing or out
 * of date; results_load_progress then counts them. */
bool progress_load(struct database *database, struct progress *progress, bool *has_cut,
                   struct error *error);
bool progress_save(struct database *database, const struct progress *progress, struct error *error);

bool progress_is_complete(const struct progress *progress);

/* Whether the finished items are in order and exist, and items remain only if results do. */
bool progress_is_sound(const struct progress *progress);

void progress_free(struct progress *progress);

/* Every field of a message is optional, so one that is damaged may still unpack. */
bool progress_header_is_whole(const Sheaf__JobHeader *header);

/* The header is stored without totals. Release it with sheaf__job_header__free_unpacked. */
Sheaf__JobHeader *progress_load_header(struct database *database, struct error *error);
bool progress_save_header(struct database *database, const Sheaf__JobHeader *header,
                          struct error *error);

struct hash progress_hash_header(const Sheaf__JobHeader *header);

/* Puts the totals into a header, which is still released as above. */
void progress_stamp_header(const struct progress *progress, Sheaf__JobHeader *header);
