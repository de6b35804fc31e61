#include "cluster/inspection/verify.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "cluster/worker_pool.h"
#include "job/models/model_roles.h"
#include "job/numerics.h"
#include "job/path.h"
#include "job/variant.h"
#include "model/files/adapter.h"
#include "model/model.h"
#include "proto/framing.h"
#include "store/database.h"
#include "store/digest.h"
#include "store/heal/diagnosis.h"
#include "store/result_expander.h"
#include "store/results_file.h"

enum {
    MOST_DIFFERENCES_NOTED = 20
};

struct expected_result {
    uint32_t sample;
    struct hash hash;
    struct token_list tokens;
};

/* An item in the engine, with its chosen results. Its place in the table is its tag. */
struct pending_item {
    char *id; /* NULL while the place is free */
    uint64_t row;
    uint32_t point_id;
    uint32_t first_sample;

    struct expected_result *results;
    size_t result_count;
    size_t result_capacity;
};

struct verifier {
    struct reader *reader;
    struct engine *engine;
    const struct verify_options *options;
    struct verify_report *report;
    struct job_plan *plan;

    struct pending_item *items;
    size_t item_count;
    struct pending_item *latest;
    struct buffer scratch;

    /* Successes not yet read, and how many of them are still to be chosen. */
    uint64_t unread;
    uint64_t unchosen;
    struct hash random;
};

static struct hash hash_outcome(struct verifier *verifier, const Sheaf__Result *result)
{
    Sheaf__Result outcome = result_expander_strip(result);
    return digest_result(&outcome, &verifier->scratch);
}

static char *describe_difference(const struct expected_result *expected,
                                 const Sheaf__Result *result)
{
    if (result->error != NULL) {
        return memory_format("it now fails: %s", result->error->message);
    }

    size_t common = size_min(expected->tokens.count, result->n_token_ids);
    size_t same = 0;
    while (same < common && expected->tokens.ids[same] == result->token_ids[same]) {
        same++;
    }
    if (same < size_max(expected->tokens.count, result->n_token_ids)) {
        return memory_format("token %zu differs", same + 1);
    }
    return memory_copy_string(
        "the tokens are the same, but their text or log-probabilities differ");
}

static void report_difference(const struct verifier *verifier, const struct pending_item *item,
                              const struct expected_result *expected, const Sheaf__Result *result)
{
    char *what = describe_difference(expected, result);
    const char *point = reader_header(verifier->reader)->points[item->point_id]->name;
    char *message = memory_format("row \"%s\", point %s, sample %u: %s", item->id, point,
                                  expected->sample, what);

    const struct listener *listener = verifier->options->listener;
    listener->note(listener->context, message);
    free(message);
    free(what);
}

static void close_item(struct pending_item *item)
{
    for (size_t i = 0; i < item->result_count; i++) {
        token_list_free(&item->results[i].tokens);
    }
    free(item->results);
    free(item->id);
    *item = (struct pending_item){0};
}

static void compare(void *context, const struct engine_outcome *outcome)
{
    struct verifier *verifier = context;
    struct pending_item *item = &verifier->items[outcome->tag];

    for (size_t i = 0; i < item->result_count; i++) {
        const struct expected_result *expected = &item->results[i];
        const Sheaf__Result *result = &outcome->results[expected->sample - item->first_sample];
        if (outcome->needed_bytes > 0) {
            verifier->report->too_big++;
        } else if (hash_equal(hash_outcome(verifier, result), expected->hash)) {
            verifier->report->same++;
        } else if (verifier->report->different++ < MOST_DIFFERENCES_NOTED) {
            report_difference(verifier, item, expected, result);
        }
    }
    close_item(item);
}

static bool run_down_to(struct verifier *verifier, size_t most_items, struct error *error)
{
    struct engine_listener listener = {.finished = compare, .context = verifier};
    while (engine_item_count(verifier->engine) > most_items) {
        if (!engine_step(verifier->engine, &listener, error)) {
            return false;
        }
    }
    return true;
}

/* The results of one search follow each other, and share the item that computes them. */
static struct pending_item *find_item(struct verifier *verifier, const Sheaf__Result *result)
{
    const Sheaf__Row *row = reader_row(verifier->reader);
    uint32_t together = job_plan_work(verifier->plan, result->point_id, row).samples_per_item;
    uint32_t first_sample = result->sample / together * together;

    struct pending_item *item = verifier->latest;
    if (item != NULL && item->id != NULL && item->row == row->index &&
        item->point_id == result->point_id && item->first_sample == first_sample) {
        return item;
    }

    item = verifier->items;
    while (item->id != NULL) {
        item++;
    }
    *item = (struct pending_item){
        .id = memory_copy_string(result->id),
        .row = row->index,
        .point_id = result->point_id,
        .first_sample = first_sample,
    };
    verifier->latest = item;

    struct engine_item work = {
        .tag = (uint64_t)(item - verifier->items),
        .row = row,
        .point_id = result->point_id,
        .first_sample = first_sample,
        .sample_count = together,
    };
    engine_submit(verifier->engine, &work);
    return item;
}

static void add_expected_result(struct verifier *verifier, const Sheaf__Result *result)
{
    struct expected_result expected = {.sample = result->sample,
                                       .hash = hash_outcome(verifier, result)};
    token_list_append(&expected.tokens, result->token_ids, result->n_token_ids);

    struct pending_item *item = find_item(verifier, result);
    item->results =
        memory_grow(item->results, &item->result_capacity, item->result_count + 1, sizeof expected);
    item->results[item->result_count++] = expected;
}

/* Knuth's selection sampling: one pass, and every subset is equally likely. */
static bool choose(struct verifier *verifier)
{
    if (verifier->unread == 0) {
        return false;
    }

    verifier->random = hash_chain_number(verifier->random, verifier->unread);
    bool is_chosen = verifier->random.low % verifier->unread-- < verifier->unchosen;
    verifier->unchosen -= is_chosen;
    return is_chosen;
}

static bool read_all(struct verifier *verifier, struct error *error)
{
    struct hash digest = {0};
    for (const Sheaf__Result *result; reader_next(verifier->reader, &result, error);) {
        if (result == NULL) {
            const char *stored = reader_header(verifier->reader)->totals->digest;
            verifier->report->digest_holds = strcmp(hash_format(digest).digits, stored) == 0;
            return run_down_to(verifier, 0, error);
        }

        digest = hash_add(digest, digest_result(result, &verifier->scratch));
        if (result->error == NULL && choose(verifier)) {
            add_expected_result(verifier, result);
        }
        if (!run_down_to(verifier, verifier->item_count - 1, error)) {
            break;
        }
    }
    return false;
}

static bool read_through(struct reader *reader, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = reader_next(reader, &result, error);
    while (ok && result) {
        ok = reader_next(reader, &result, error);
    }
    reader_rewind(reader);
    return ok;
}

static bool check_files(const char *path, struct reader *reader, struct error *error)
{
    if (!file_exists_in(path, DATABASE_FILE)) {
        return read_through(reader, error);
    }

    struct diagnosis diagnosis = diagnosis_make(path);
    const char *damaged = diagnosis.rebuilds_store ? DATABASE_FILE : RESULTS_FILE;
    bool ok = diagnosis_is_healthy(&diagnosis) ||
              error_set(error, ERROR_DAMAGED, "%s/%s is damaged; running the job again heals it",
                        path, damaged);
    diagnosis_free(&diagnosis);
    return ok;
}

struct reader *verify_open(const char *path, struct error *error)
{
    struct reader *reader = reader_open(path, error);
    if (reader && check_files(path, reader, error) && reader_require_rows(reader, error)) {
        return reader;
    }
    reader_close(reader);
    return NULL;
}

static bool check_class(const Sheaf__NumericsClass *numerics, struct error *error)
{
    if (numerics_is_current(numerics)) {
        return true;
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "the job is of another numerics class: it has version %u, and this build of "
                     "Sheaf has %u. Its bits cannot be compared here, which is no sign of a fault",
                     numerics->version, numerics_current_version(numerics));
}

static void relocate(Sheaf__SealedModel *entry, const char *name)
{
    free(entry->name);
    free(entry->commit);
    entry->name = path_resolve_model(name, NULL);
    entry->commit = NULL;
}

/* Its contents tell which of the entries of the seal's variants it is. */
static bool relocate_equal(Sheaf__Seal *seal, bool is_adapter, struct hash fingerprint,
                           const char *name, struct error *error)
{
    bool is_found = false;
    for (size_t variant = 0; variant < variant_count(seal); variant++) {
        const Sheaf__Seal *own = variant_at(seal, variant);
        Sheaf__SealedModel **entries = is_adapter ? own->adapters : own->models;
        for (size_t i = 0; i < (is_adapter ? own->n_adapters : own->n_models); i++) {
            const char *sealed = entries[i]->fingerprint;
            if (sealed != NULL && strcmp(sealed, hash_format(fingerprint).digits) == 0) {
                relocate(entries[i], name);
                is_found = true;
            }
        }
    }
    return is_found || error_set(error, ERROR_BAD_INPUT, "%s has the files of none of the job's %s",
                                 name, is_adapter ? "adapters" : "models");
}

static bool relocate_adapter(Sheaf__Seal *seal, const char *name, struct error *error)
{
    struct hash fingerprint;
    char *location = path_resolve_model(name, NULL);
    struct adapter *adapter = adapter_open(location, NULL, error);
    free(location);
    bool ok = adapter != NULL && adapter_fingerprint(adapter, &fingerprint, error);
    adapter_close(adapter);
    return ok && relocate_equal(seal, true, fingerprint, name, error);
}

static bool relocate_model(Sheaf__Seal *seal, const char *name, struct error *error)
{
    if (seal->n_variants == 0) {
        relocate(seal->models[JOB_TARGET_MODEL], name);
        return true;
    }

    char *location = path_resolve_model(name, NULL);
    struct checkpoint *checkpoint = checkpoint_open(location, NULL, error);
    free(location);

    struct hash fingerprint;
    struct model_shape shape;
    const Sheaf__NumericsClass *numerics = seal->numerics;
    bool ok = checkpoint != NULL &&
              model_check(checkpoint, numerics->backend, numerics->precision, &shape, error) &&
              model_fingerprint(checkpoint, &shape, NULL, &fingerprint, error);
    checkpoint_close(checkpoint);
    return ok && relocate_equal(seal, false, fingerprint, name, error);
}

static struct engine *open_engine(const Sheaf__JobHeader *stored,
                                  const struct verify_options *options, struct error *error)
{
    if (!check_class(stored->seal->numerics, error)) {
        return NULL;
    }

    Sheaf__JobHeader header = *stored;
    header.seal = framing_copy(&stored->seal->base);

    struct engine *engine = NULL;
    if ((options->model == NULL || relocate_model(header.seal, options->model, error)) &&
        (options->adapter == NULL || relocate_adapter(header.seal, options->adapter, error))) {
        struct engine_options filled = worker_pool_fill_defaults(options->engine, 1);
        engine = engine_open(&header, &filled, error);
    }
    sheaf__seal__free_unpacked(header.seal, NULL);
    return engine;
}

bool verify_run(struct reader *reader, const struct verify_options *options,
                struct verify_report *report, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(reader);
    *report = (struct verify_report){0};
    struct engine *engine = open_engine(header, options, error);
    if (!engine) {
        return false;
    }

    struct verifier verifier = {
        .reader = reader,
        .engine = engine,
        .options = options,
        .report = report,
        .plan = job_plan_create(header, error),
        .item_count = 2 * engine_capacity(engine),
        .unread = header->totals->done - header->totals->failed,
        .unchosen = options->sample_count,
        .random = {.low = clock_now_ns()},
    };
    verifier.items = memory_allocate(verifier.item_count, sizeof *verifier.items);

    bool ok = verifier.plan != NULL && read_all(&verifier, error);

    for (size_t i = 0; i < verifier.item_count; i++) {
        close_item(&verifier.items[i]);
    }
    free(verifier.items);
    buffer_free(&verifier.scratch);
    job_plan_free(verifier.plan);
    engine_close(engine);
    return ok;
}
