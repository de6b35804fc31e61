/* The output of the OpenAI Batch API: a line for each request, or other row, under each point. Ids
 * are hashes and the time is 0 unless given, so that equal jobs export equal bytes. */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/plan.h"
#include "job/row.h"
#include "results/export/export.h"
#include "results/export/fields.h"
#include "results/export/openai/reply.h"

struct line {
    struct buffer custom_id;
    struct openai_reply reply;

    /* Both are 0 for a single row of a finished job, which needs neither. */
    uint64_t samples;        /* of each of its rows */
    uint64_t expected_count; /* of results */
};

/* The lines of one request. Results come row by row, so all are open until its last row. */
struct gatherer {
    struct exporter *exporter;
    const Sheaf__JobHeader *header;
    struct job_plan *plan;
    uint64_t first_row;
    struct line *lines; /* [points] */
};

static void begin_line(struct gatherer *gatherer, struct line *line, const Sheaf__Row *row,
                       const Sheaf__Result *result)
{
    /* Readers look answers up by this, so each point has its own. */
    const Sheaf__JobHeader *header = gatherer->header;
    buffer_append(&line->custom_id, row->id, row_request_id_size(row));
    if (header->n_points > 1) {
        buffer_append_format(&line->custom_id, "#%s", result->point);
    }

    struct hash hash = hash_bytes(buffer_string(&line->custom_id), line->custom_id.size);
    line->reply.id = hash_format(hash_chain_number(hash, gatherer->first_row));
    line->reply.created = gatherer->exporter->options.created;
    line->reply.model = gatherer->exporter->options.model_name;

    /* Even in a finished job, a limit may have left out some prompts of a list. */
    if (header->totals->done < header->totals->total || row->prompt_count > 0) {
        line->samples = job_work_samples(job_plan_work(gatherer->plan, result->point_id, row));
        line->expected_count = line->samples * size_max(row->prompt_count, 1);
    }
}

static void append_line(struct buffer *out, const struct line *line)
{
    const char *id = line->reply.id.digits;
    buffer_append_format(out, "{\"id\":\"batch_req_%s\"", id);
    fields_put_string(out, "custom_id", buffer_string(&line->custom_id));

    buffer_append_format(out,
                         ",\"response\":{\"status_code\":%d,\"request_id\":\"req_%s\",\"body\":",
                         openai_reply_status(&line->reply), id);
    openai_reply_append_body(out, &line->reply);
    buffer_append_string(out, "},\"error\":null}\n");
}

/* A request that still lacks some of its choices is left out. */
static void end_request(struct gatherer *gatherer)
{
    for (size_t i = 0; i < gatherer->header->n_points; i++) {
        struct line *line = &gatherer->lines[i];
        if (line->reply.result_count > 0 && line->reply.result_count >= line->expected_count) {
            append_line(&gatherer->exporter->bytes, line);
        }
        buffer_free(&line->custom_id);
        openai_reply_free(&line->reply);
        *line = (struct line){0};
    }
}

static void add_result(struct gatherer *gatherer, const Sheaf__Result *result)
{
    const Sheaf__Row *row = reader_row(gatherer->exporter->reader);
    uint64_t first_row = result->index - row->prompt_number;
    if (first_row != gatherer->first_row) {
        end_request(gatherer);
        gatherer->first_row = first_row;
    }

    struct line *line = &gatherer->lines[result->point_id];
    if (line->reply.result_count == 0) {
        begin_line(gatherer, line, row, result);
    }
    openai_reply_add(&line->reply, reader_seal(gatherer->exporter->reader), row, result,
                     line->samples);
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(exporter->reader);
    struct gatherer gatherer = {
        .exporter = exporter,
        .header = header,
        .plan = job_plan_create(header, error),
        .lines = memory_allocate(header->n_points, sizeof(struct line)),
    };

    const Sheaf__Result *result = NULL;
    bool ok = gatherer.plan && exporter_next(exporter, &result, error);
    while (ok && result) {
        add_result(&gatherer, result);
        ok = exporter_next(exporter, &result, error);
    }

    end_request(&gatherer);
    free(gatherer.lines);
    job_plan_free(gatherer.plan);
    return ok;
}

const struct export_format export_openai = {
    .name = "openai",
    .needs_rows = true,
    .is_json = true,
    .write_job = write_job,
};
