#include "store/progress.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "job/format.h"
#include "job/variant.h"
#include "proto/framing.h"

/* The checksum of the finished items covers the columns beside them. */
static uint64_t seed_of(const struct progress *progress)
{
    const struct totals *totals = &progress->totals;
    uint64_t columns[] = {progress->item_count, totals->total,         totals->done,
                          totals->failed,       totals->prompt_tokens, totals->completion_tokens,
                          totals->digest.low,   totals->digest.high};
    return hash_checksum(columns, sizeof columns, 0);
}

/* The record is the ranges and then, in a store with checksums, the hash of the numbering. */
static void read_finished(struct query *query, int column, struct progress *progress)
{
    ProtobufCBinaryData record = query_record(query, column, seed_of(progress));
    struct range_set *set = &progress->finished;
    size_t tail_bytes = database_has_checksums(query->database) ? sizeof progress->numbering : 0;
    set->count = 0;
    if (!query_expect(query, record.len % sizeof *set->ranges == tail_bytes) || record.len == 0) {
        return;
    }

    set->count = record.len / sizeof *set->ranges;
    set->ranges = memory_grow(set->ranges, &set->capacity, set->count + 1, sizeof *set->ranges);
    memcpy(set->ranges, record.data, record.len - tail_bytes);
    memcpy(&progress->numbering, record.data + record.len - tail_bytes, tail_bytes);
}

/* The count of cut results has a table of its own, which earlier releases neither make nor update.
 * Its checksum covers the digest, so a count that they have outdated is not trusted. */
static uint64_t checksum_of_cut(const struct totals *totals)
{
    return hash_checksum(&totals->digest, sizeof totals->digest, totals->cut);
}

static bool load_cut(struct database *database, struct totals *totals, bool *has_cut,
                     struct error *error)
{
    struct query query =
        query_start(database, "SELECT 1 FROM sqlite_master WHERE name = 'cut_count'");
    *has_cut = query_next(&query);
    if (!*has_cut) {
        return query_end(&query, error);
    }
    query_end(&query, error);

    query = query_start(database, "SELECT cut, checksum FROM cut_count");
    bool has_row = query_next(&query);
    totals->cut = has_row ? query_number(&query, 0) : 0;
    *has_cut = has_row && query_number(&query, 1) == checksum_of_cut(totals);
    return query_end(&query, error);
}

static bool save_cut(struct database *database, const struct totals *totals, struct error *error)
{
    if (!database_run(database,
                      "CREATE TABLE IF NOT EXISTS cut_count"
                      " (only INTEGER PRIMARY KEY, checksum INTEGER, cut INTEGER)",
                      error)) {
        return false;
    }

    struct query query = query_start(database, "REPLACE INTO cut_count VALUES (0, ?, ?)");
    query_bind_number(&query, checksum_of_cut(totals));
    query_bind_number(&query, totals->cut);
    return query_execute(&query, error);
}

bool progress_load(struct database *database, struct progress *progress, bool *has_cut,
                   struct error *error)
{
    struct query query =
        query_start(database, "SELECT item_count, total, done, failed,"
                              "  prompt_tokens, completion_tokens, digest, finished"
                              " FROM progress");
    if (query_require(&query)) {
        struct totals *totals = &progress->totals;
        progress->item_count = query_number(&query, 0);
        totals->total = query_number(&query, 1);
        totals->done = query_number(&query, 2);
        totals->failed = query_number(&query, 3);
        totals->prompt_tokens = query_number(&query, 4);
        totals->completion_tokens = query_number(&query, 5);
        query_bytes(&query, 6, &totals->digest, sizeof totals->digest);
        read_finished(&query, 7, progress);
    }
    return query_end(&query, error) && load_cut(database, &progress->totals, has_cut, error);
}

bool progress_save(struct database *database, const struct progress *progress, struct error *error)
{
    const struct totals *totals = &progress->totals;
    const struct range_set *finished = &progress->finished;

    struct buffer record = {0};
    buffer_append(&record, finished->ranges, finished->count * sizeof *finished->ranges);
    if (database_has_checksums(database)) {
        buffer_append(&record, &progress->numbering, sizeof progress->numbering);
    }

    struct query query =
        query_start(database, "REPLACE INTO progress VALUES (0, ?, ?, ?, ?, ?, ?, ?, ?)");
    query_bind_number(&query, progress->item_count);
    query_bind_number(&query, totals->total);
    query_bind_number(&query, totals->done);
    query_bind_number(&query, totals->failed);
    query_bind_number(&query, totals->prompt_tokens);
    query_bind_number(&query, totals->completion_tokens);
    query_bind_bytes(&query, &totals->digest, sizeof totals->digest);
    query_bind_record(&query, &record, seed_of(progress));
    bool ok = query_execute(&query, error) && save_cut(database, totals, error);
    buffer_free(&record);
    return ok;
}

bool progress_is_complete(const struct progress *progress)
{
    return progress->totals.done == progress->totals.total;
}

bool progress_is_sound(const struct progress *progress)
{
    uint64_t end = 0;
    for (size_t i = 0; i < progress->finished.count; i++) {
        struct range range = progress->finished.ranges[i];
        if (range.begin < end || range.end <= range.begin) {
            return false;
        }
        end = range.end;
    }

    bool has_work = range_set_size(&progress->finished) < progress->item_count;
    return end <= progress->item_count && has_work != progress_is_complete(progress);
}

void progress_free(struct progress *progress)
{
    range_set_free(&progress->finished);
    *progress = (struct progress){0};
}

bool progress_header_is_whole(const Sheaf__JobHeader *header)
{
    assert(header != NULL);
    const Sheaf__Seal *seal = header->seal;
    bool ok = seal != NULL && seal->job_id != NULL;
    for (size_t i = 0; ok && i < header->n_points; i++) {
        ok = header->points[i]->name != NULL && header->points[i]->variant < variant_count(seal);
    }
    for (size_t i = 0; ok && i < variant_count(seal); i++) {
        const Sheaf__Seal *own = variant_at(seal, i);
        ok = own->numerics != NULL && own->n_models > 0 && own->models[0]->name != NULL;
    }
    return ok;
}

Sheaf__JobHeader *progress_load_header(struct database *database, struct error *error)
{
    Sheaf__JobHeader *header = NULL;
    struct query query = query_start(database, "SELECT record FROM header");
    if (query_require(&query)) {
        header = query_message(&query, 0, 0, &sheaf__job_header__descriptor);
    }
    if (query_end(&query, error) && header != NULL && job_check_format(header, error) &&
        (progress_header_is_whole(header) || database_fail_damaged(database, error))) {
        return header;
    }
    sheaf__job_header__free_unpacked(header, NULL);
    return NULL;
}

bool progress_save_header(struct database *database, const Sheaf__JobHeader *header,
                          struct error *error)
{
    Sheaf__JobHeader bare = *header;
    bare.totals = NULL;
    struct buffer record = {0};
    framing_append(&record, &bare.base);

    struct query query = query_start(database, "REPLACE INTO header VALUES (0, ?)");
    query_bind_record(&query, &record, 0);
    bool ok = query_execute(&query, error);
    buffer_free(&record);
    return ok;
}

struct hash progress_hash_header(const Sheaf__JobHeader *header)
{
    struct buffer packed = {0};
    framing_append(&packed, &header->base);
    struct hash hash = hash_bytes(packed.data, packed.size);
    buffer_free(&packed);
    return hash;
}

void progress_stamp_header(const struct progress *progress, Sheaf__JobHeader *header)
{
    const struct totals *totals = &progress->totals;
    struct hash_text digest = hash_format(totals->digest);

    Sheaf__Totals message = SHEAF__TOTALS__INIT;
    message.has_total = message.has_done = message.has_failed = message.has_cut = true;
    message.has_prompt_tokens = message.has_completion_tokens = true;
    message.total = totals->total;
    message.done = totals->done;
    message.failed = totals->failed;
    message.cut = totals->cut;
    message.prompt_tokens = totals->prompt_tokens;
    message.completion_tokens = totals->completion_tokens;
    message.digest = digest.digits;

    sheaf__totals__free_unpacked(header->totals, NULL);
    header->totals = framing_copy(&message.base);
}
