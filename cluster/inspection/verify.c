#include "cluster/inspection/verify.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "store/digest.h"
#include "store/result_expander.h"

/* A stored result. */
struct claim {
    uint32_t sample;
    struct hash hash;
    struct token_list tokens;
};

/* An item in the engine, with its chosen results. Its place in the table is its tag. */
struct inquiry {
    char *id; /* NULL while the place is free */
    uint64_t row;
    uint32_t point_id;
    uint32_t first_sample;

    struct claim *claims;
    size_t claim_count;
    size_t claim_capacity;
};

struct verify {
    struct reader *reader;
    struct engine *engine;
    const struct verify_options *options;
    struct verify_report *report;
    struct job_plan *plan;

    struct inquiry *inquiries;
    size_t inquiry_count;
    struct inquiry *latest;
    struct buffer scratch;

    /* Successes not yet read, and how many of them are still to be chosen. */
    uint64_t unread;
    uint64_t unchosen;
    struct hash random;
};

static struct hash hash_outcome(struct verify *verify, const Sheaf__Result *result)
{
    Sheaf__Result outcome = result_expander_strip(result);
    return digest_result(&outcome, &verify->scratch);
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

static void report_difference(const struct verify *verify, const struct inquiry *inquiry,
                              const struct claim *claim, const Sheaf__Result *result)
{
    char *what = describe_difference(claim, result);
    struct verify_difference difference = {
        .id = inquiry->id,
        .point = reader_header(verify->reader)->points[inquiry->point_id]->name,
        .sample = claim->sample,
        .what = what,
    };
    verify->options->differs(verify->options->context, &difference);
    free(what);
}

static void close_inquiry(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->claim_count; i++) {
        token_list_free(&inquiry->claims[i].tokens);
    }
    free(inquiry->claims);
    free(inquiry->id);
    *inquiry = (struct inquiry){0};
}

static void compare(void *context, const struct engine_outcome *outcome)
{
    struct verify *verify = context;
    struct inquiry *inquiry = &verify->inquiries[outcome->tag];

    for (size_t i = 0; i < inquiry->claim_count; i++) {
        const struct claim *claim = &inquiry->claims[i];
        const Sheaf__Result *result = &outcome->results[claim->sample - inquiry->first_sample];
        if (outcome->needed_bytes > 0) {
            verify->report->too_big++;
        } else if (hash_equal(hash_outcome(verify, result), claim->hash)) {
            verify->report->same++;
        } else {
            verify->report->different++;
            report_difference(verify, inquiry, claim, result);
        }
    }
    close_inquiry(inquiry);
}

static bool run_down_to(struct verify *verify, size_t item_count, struct error *error)
{
    struct engine_listener listener = {.finished = compare, .context = verify};
    while (engine_item_count(verify->engine) > item_count) {
        if (!engine_step(verify->engine, &listener, error)) {
            return false;
        }
    }
    return true;
}

/* The results of one search follow each other, and share the item that computes them. */
static struct inquiry *find_inquiry(struct verify *verify, const Sheaf__Result *result)
{
    const Sheaf__Row *row = reader_row(verify->reader);
    uint32_t together = job_plan_work(verify->plan, result->point_id, row).samples_per_item;
    uint32_t first_sample = result->sample / together * together;

    struct inquiry *inquiry = verify->latest;
    if (inquiry != NULL && inquiry->id != NULL && inquiry->row == row->index &&
        inquiry->point_id == result->point_id && inquiry->first_sample == first_sample) {
        return inquiry;
    }

    inquiry = verify->inquiries;
    while (inquiry->id != NULL) {
        inquiry++;
    }
    *inquiry = (struct inquiry){
        .id = memory_copy_string(result->id),
        .row = row->index,
        .point_id = result->point_id,
        .first_sample = first_sample,
    };
    verify->latest = inquiry;

    struct engine_item item = {
        .tag = (uint64_t)(inquiry - verify->inquiries),
        .row = row,
        .point_id = result->point_id,
        .first_sample = first_sample,
        .sample_count = together,
    };
    engine_submit(verify->engine, &item);
    return inquiry;
}

static void add_claim(struct verify *verify, const Sheaf__Result *result)
{
    struct claim claim = {.sample = result->sample, .hash = hash_outcome(verify, result)};
    token_list_append(&claim.tokens, result->token_ids, result->n_token_ids);

    struct inquiry *inquiry = find_inquiry(verify, result);
    inquiry->claims = memory_grow(inquiry->claims, &inquiry->claim_capacity,
                                  inquiry->claim_count + 1, sizeof claim);
    inquiry->claims[inquiry->claim_count++] = claim;
}

/* Knuth's selection sampling: one pass, and every subset is equally likely. */
static bool choose(struct verify *verify)
{
    if (verify->unread == 0) {
        return false;
    }

    verify->random = hash_chain_number(verify->random, verify->unread);
    bool is_chosen = verify->random.low % verify->unread-- < verify->unchosen;
    verify->unchosen -= is_chosen;
    return is_chosen;
}

static bool read_all(struct verify *verify, struct error *error)
{
    struct hash digest = {0};
    for (const Sheaf__Result *result; reader_next(verify->reader, &result, error);) {
        if (result == NULL) {
            const char *stored = reader_header(verify->reader)->totals->digest;
            verify->report->digest_holds = strcmp(hash_format(digest).digits, stored) == 0;
            return run_down_to(verify, 0, error);
        }

        digest = hash_add(digest, digest_result(result, &verify->scratch));
        if (result->error == NULL && choose(verify)) {
            add_claim(verify, result);
        }
        if (!run_down_to(verify, verify->inquiry_count - 1, error)) {
            break;
        }
    }
    return false;
}

bool verify_run(struct reader *reader, struct engine *engine, const struct verify_options *options,
                struct verify_report *report, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(reader);
    *report = (struct verify_report){0};

    struct verify verify = {
        .reader = reader,
        .engine = engine,
        .options = options,
        .report = report,
        .plan = job_plan_create(header, error),
        .inquiry_count = 2 * engine_capacity(engine),
        .unread = header->totals->done - header->totals->failed,
        .unchosen = options->sample_count,
        .random = {.low = clock_now_ns()},
    };
    verify.inquiries = memory_allocate(verify.inquiry_count, sizeof *verify.inquiries);

    bool ok = verify.plan != NULL && read_all(&verify, error);

    for (size_t i = 0; i < verify.inquiry_count; i++) {
        close_inquiry(&verify.inquiries[i]);
    }
    free(verify.inquiries);
    buffer_free(&verify.scratch);
    job_plan_free(verify.plan);
    return ok;
}
