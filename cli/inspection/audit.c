#include "cli/inspection/audit.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "daemon/store/digest.h"
#include "daemon/store/join.h"

/* A stored result whose item is in the engine; its place in the table is the item's tag. */
struct claim {
    bool is_open;
    char *id;
    uint32_t point_id;
    uint32_t sample;
    struct hash hash;
    struct token_list tokens;
};

struct audit {
    struct reader *reader;
    struct engine *engine;
    const struct audit_options *options;
    struct audit_report *report;
    struct job_plan *plan;

    struct claim *claims;
    size_t claim_count;
    struct buffer scratch;

    /* Successes not yet read, and how many of them are still to be chosen. */
    uint64_t unread;
    uint64_t unchosen;
    struct hash random;
};

static struct hash hash_outcome(struct audit *audit, const Sheaf__Result *result)
{
    Sheaf__Result outcome = joiner_strip(result);
    return digest_result(&outcome, &audit->scratch);
}

static char *describe_difference(const struct claim *claim, const Sheaf__Result *result)
{
    if (result->error != NULL) {
        return memory_format("it now fails: %s", result->error->message);
    }

    size_t common = size_min(claim->tokens.count, result->n_token_ids);
    size_t same = 0;
    while (same < common && claim->tokens.ids[same] == result->token_ids[same]) {
        same++;
    }
    if (same < size_max(claim->tokens.count, result->n_token_ids)) {
        return memory_format("token %zu differs", same + 1);
    }
    return memory_copy_string(
        "the tokens are the same, but their text or log-probabilities differ");
}

static void report_difference(const struct audit *audit, const struct claim *claim,
                              const Sheaf__Result *result)
{
    char *what = describe_difference(claim, result);
    struct audit_difference difference = {
        .id = claim->id,
        .point = reader_header(audit->reader)->points[claim->point_id]->name,
        .sample = claim->sample,
        .what = what,
    };
    audit->options->differs(audit->options->context, &difference);
    free(what);
}

static void compare(void *context, const struct engine_outcome *outcome)
{
    struct audit *audit = context;
    struct claim *claim = &audit->claims[outcome->tag];
    const Sheaf__Result *result = &outcome->results[claim->sample - outcome->results[0].sample];
    claim->is_open = false;

    if (outcome->needed_bytes > 0) {
        audit->report->too_big++;
    } else if (hash_equal(hash_outcome(audit, result), claim->hash)) {
        audit->report->same++;
    } else {
        audit->report->different++;
        report_difference(audit, claim, result);
    }
}

static bool run_down_to(struct audit *audit, size_t item_count, struct error *error)
{
    struct engine_listener listener = {.finished = compare, .context = audit};
    while (engine_item_count(audit->engine) > item_count) {
        if (!engine_step(audit->engine, &listener, error)) {
            return false;
        }
    }
    return true;
}

static void submit(struct audit *audit, const Sheaf__Result *result)
{
    struct claim *claim = audit->claims;
    while (claim->is_open) {
        claim++;
    }

    free(claim->id);
    claim->is_open = true;
    claim->id = memory_copy_string(result->id);
    claim->point_id = result->point_id;
    claim->sample = result->sample;
    claim->hash = hash_outcome(audit, result);
    claim->tokens.count = 0;
    token_list_append(&claim->tokens, result->token_ids, result->n_token_ids);

    const Sheaf__Row *row = reader_row(audit->reader);
    uint32_t together = job_plan_work(audit->plan, result->point_id, row).samples_per_item;
    struct engine_item item = {
        .tag = (uint64_t)(claim - audit->claims),
        .row = row,
        .point_id = result->point_id,
        .first_sample = result->sample / together * together,
        .sample_count = together,
    };
    engine_submit(audit->engine, &item);
}

/* Knuth's selection sampling: one pass, and every subset is equally likely. */
static bool choose(struct audit *audit)
{
    if (audit->unread == 0) {
        return false;
    }

    audit->random = hash_chain_number(audit->random, audit->unread);
    bool is_chosen = audit->random.low % audit->unread-- < audit->unchosen;
    audit->unchosen -= is_chosen;
    return is_chosen;
}

static bool read_all(struct audit *audit, struct error *error)
{
    struct hash digest = {0};
    for (const Sheaf__Result *result; reader_next(audit->reader, &result, error);) {
        if (result == NULL) {
            const char *stored = reader_header(audit->reader)->totals->digest;
            audit->report->digest_holds = strcmp(hash_format(digest).digits, stored) == 0;
            return run_down_to(audit, 0, error);
        }

        digest = hash_add(digest, digest_result(result, &audit->scratch));
        if (result->error == NULL && choose(audit)) {
            submit(audit, result);
        }
        if (!run_down_to(audit, audit->claim_count - 1, error)) {
            break;
        }
    }
    return false;
}

bool audit_run(struct reader *reader, struct engine *engine, const struct audit_options *options,
               struct audit_report *report, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(reader);
    *report = (struct audit_report){0};

    struct audit audit = {
        .reader = reader,
        .engine = engine,
        .options = options,
        .report = report,
        .plan = job_plan_create(header, error),
        .claim_count = 2 * engine_capacity(engine),
        .unread = header->totals->done - header->totals->failed,
        .unchosen = options->sample_count,
        .random = {.low = clock_now_ns()},
    };
    audit.claims = memory_allocate(audit.claim_count, sizeof *audit.claims);

    bool ok = audit.plan != NULL && read_all(&audit, error);

    for (size_t i = 0; i < audit.claim_count; i++) {
        free(audit.claims[i].id);
        token_list_free(&audit.claims[i].tokens);
    }
    free(audit.claims);
    buffer_free(&audit.scratch);
    job_plan_free(audit.plan);
    return ok;
}
