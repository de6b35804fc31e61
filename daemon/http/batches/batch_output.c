#include "daemon/http/batches/batch_output.h"

#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "base/number_map.h"
#include "daemon/service/fetch_page.h"
#include "job/row.h"
#include "results/export/export.h"
#include "results/export/registry.h"

static bool write_answers(const struct batch_output *output, struct error *error)
{
    struct export_options options = {.model_name = output->model, .created = output->created};
    const struct export_format *format = export_registry_find("openai", error);
    struct reader *reader = reader_open(output->job_folder, error);

    struct atomic_file file = {0};
    bool ok = reader && atomic_file_open(&file, output->output_path, error) &&
              export_results(reader, format, options, file.stream, error) &&
              atomic_file_commit(&file, error);
    atomic_file_close(&file);
    reader_close(reader);
    return ok;
}

/* The value of an object's member. It is "{}" if there is none, so that lookups can be nested. */
static struct json_span member_of(struct json_span object, const char *quoted_name)
{
    const char *cursor = object.text;
    for (struct json_member member; object.text[0] == '{' && json_next_member(&cursor, &member);) {
        if (json_span_is(member.name, quoted_name)) {
            return member.value;
        }
    }
    return (struct json_span){"{}", strlen("{}")};
}

static uint64_t count_in(struct json_span object, const char *quoted_name)
{
    return strtoull(member_of(object, quoted_name).text, NULL, 10);
}

/* /v1/responses has names of its own. */
static void count_usage(struct json_span usage, struct batch_tally *tally)
{
    tally->prompt_tokens +=
        count_in(usage, "\"prompt_tokens\"") + count_in(usage, "\"input_tokens\"");
    tally->completion_tokens +=
        count_in(usage, "\"completion_tokens\"") + count_in(usage, "\"output_tokens\"");
    tally->reasoning_tokens +=
        count_in(member_of(usage, "\"completion_tokens_details\""), "\"reasoning_tokens\"") +
        count_in(member_of(usage, "\"output_tokens_details\""), "\"reasoning_tokens\"");
}

static uint64_t key_of(const char *id, size_t size)
{
    return hash_bytes(id, size).low;
}

static void count_answer(struct json_span line, struct batch_tally *tally,
                         struct number_map *answered)
{
    struct json_span response = member_of(line, "\"response\"");
    if (json_span_is(member_of(response, "\"status_code\""), "200")) {
        tally->completed++;
        count_usage(member_of(member_of(response, "\"body\""), "\"usage\""), tally);
    } else {
        tally->failed++;
    }
    tally->output_bytes += line.size;

    struct buffer id = {0};
    json_span_append_text(&id, member_of(line, "\"custom_id\""));
    number_map_set(answered, key_of(buffer_string(&id), id.size), 1);
    buffer_free(&id);
}

static bool count_answers(const char *path, struct batch_tally *tally, struct number_map *answered,
                          struct error *error)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream) {
        return error_set_errno(error, "reading %s", path);
    }

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stream)) > 0;) {
        count_answer((struct json_span){line, (size_t)size}, tally, answered);
    }

    bool ok = feof(stream) || error_set_errno(error, "reading %s", path);
    free(line);
    fclose(stream);
    return ok;
}

static void append_unanswered(struct buffer *out, const struct batch_output *output,
                              const Sheaf__Row *row)
{
    struct hash id = hash_chain_number(hash_bytes(row->id, strlen(row->id)), row->index);
    json_t *line =
        json_pack("{ss+ ss sn s{ss ss}}", "id", "batch_req_", hash_format(id).digits, "custom_id",
                  row->id, "response", "error", "code", output->code, "message", output->message);
    char *text = json_to_text(line);
    json_append_for_output(out, text, strlen(text));
    buffer_append_byte(out, '\n');
    free(text);
    json_decref(line);
}

/* Writes the lines for the page of rows that starts at `*next`, and moves that past them. */
static bool write_page(const struct batch_output *output, const struct number_map *answered,
                       uint64_t *next, FILE *out, struct batch_tally *tally, struct error *error)
{
    Sheaf__Reply *page = memory_allocate(1, sizeof *page);
    sheaf__reply__init(page);
    bool ok = fetch_page_rows(output->job_folder, *next, page, error) &&
              (page->n_records > 0 ||
               error_set(error, ERROR_DAMAGED, "the job lacks some of the batch's requests"));

    struct buffer lines = {0};
    for (size_t i = 0; ok && i < page->n_records; i++) {
        Sheaf__Row *row = sheaf__row__unpack(NULL, page->records[i].len, page->records[i].data);
        if (row->prompt_number == 0 &&
            !number_map_get(answered, key_of(row->id, strlen(row->id)))) {
            append_unanswered(&lines, output, row);
            tally->failed++;
        }
        sheaf__row__free_unpacked(row, NULL);
    }

    *next = page->offset;
    tally->error_bytes += lines.size;
    ok = ok && (fputs(buffer_string(&lines), out) >= 0 ||
                error_set_errno(error, "writing %s", output->error_path));
    buffer_free(&lines);
    sheaf__reply__free_unpacked(page, NULL);
    return ok;
}

static bool lacks_requests(const struct batch_output *output, const struct batch_tally *tally)
{
    return tally->completed + tally->failed < output->request_count;
}

static bool write_unanswered(const struct batch_output *output, const struct number_map *answered,
                             struct batch_tally *tally, struct error *error)
{
    struct atomic_file file;
    bool ok = atomic_file_open(&file, output->error_path, error);
    for (uint64_t next = 0; ok && lacks_requests(output, tally);) {
        ok = write_page(output, answered, &next, file.stream, tally, error);
    }

    ok = ok && atomic_file_commit(&file, error);
    atomic_file_close(&file);
    return ok;
}

bool batch_output_write(const struct batch_output *output, struct batch_tally *tally,
                        struct error *error)
{
    *tally = (struct batch_tally){0};
    struct number_map answered = {0};
    bool ok = write_answers(output, error) &&
              count_answers(output->output_path, tally, &answered, error) &&
              (!lacks_requests(output, tally) || write_unanswered(output, &answered, tally, error));
    number_map_free(&answered);
    return ok;
}
