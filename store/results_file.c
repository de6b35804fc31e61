#include "store/results_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "job/format.h"
#include "proto/framing.h"
#include "store/checksum.h"
#include "store/digest.h"
#include "store/progress.h"
#include "store/results.h"

enum {
    RECORD_LIMIT_BYTES = 1 << 30
};

static void append_record(struct buffer *out, const ProtobufCMessage *message)
{
    framing_append_length(out, protobuf_c_message_get_packed_size(message) + CHECKSUM_BYTES);
    size_t start = out->size;
    framing_append(out, message);
    checksum_append(out, start, 0);
}

void results_file_append_header(struct buffer *out, const Sheaf__JobHeader *header)
{
    append_record(out, &header->base);
}

/* Gives the row what a result repeats of it. It borrows that. */
static void fill_row(Sheaf__Row *row, const Sheaf__Result *result)
{
    row->id = result->id;
    row->has_prompt = result->has_prompt;
    row->prompt = result->prompt;
    row->n_prompt_token_ids = result->n_prompt_token_ids;
    row->prompt_token_ids = result->prompt_token_ids;
    row->messages_json = result->messages_json;
    row->has_negative_prompt = result->has_negative_prompt;
    row->negative_prompt = result->negative_prompt;
    row->continuation = result->continuation;
    row->meta_json = result->meta_json;
}

void results_file_append_result(struct buffer *out, const Sheaf__Result *result,
                                const Sheaf__Row *row)
{
    struct buffer details = {0};
    if (row != NULL) {
        const Sheaf__Result nothing = SHEAF__RESULT__INIT;
        Sheaf__Row rest = *row;
        fill_row(&rest, &nothing);
        rest.has_index = true;
        framing_append(&details, &rest.base);
    }

    Sheaf__Result whole = *result;
    whole.has_row_details = row != NULL;
    whole.row_details = (ProtobufCBinaryData){details.size, (uint8_t *)details.data};
    append_record(out, &whole.base);
    buffer_free(&details);
}

struct results_file {
    char *path;
    FILE *stream;
    uint64_t size_bytes;
    off_t first_result_offset;
    Sheaf__JobHeader *header;
    bool has_checksums;

    struct buffer record;
    Sheaf__Result *result;
    Sheaf__Row *details; /* of the result's row, or NULL */
    Sheaf__Row row;

    /* Of the results so far. */
    uint64_t count;
    struct hash digest; /* only without checksums */
};

static bool fail_damaged(const struct results_file *file, struct error *error)
{
    if (ferror(file->stream)) {
        return error_set_errno(error, "reading %s", file->path);
    }
    return error_set(error, ERROR_DAMAGED, "%s is damaged; running the job again heals it",
                     file->path);
}

/* False at the end, and where no record could be that long. */
static bool read_record(struct results_file *file)
{
    uint64_t size = 0;
    if (!framing_read_length(file->stream, &size) || size > file->size_bytes ||
        size > RECORD_LIMIT_BYTES) {
        return false;
    }
    buffer_truncate(&file->record, 0);
    return fread(buffer_extend(&file->record, size), 1, size, file->stream) == size;
}

/* NULL if the record is damaged. */
static void *unpack(const struct results_file *file, const ProtobufCMessageDescriptor *type)
{
    const struct buffer *record = &file->record;
    if (file->has_checksums && !checksum_holds(record->data, record->size, 0)) {
        return NULL;
    }
    size_t size = record->size - (file->has_checksums ? CHECKSUM_BYTES : 0);
    return protobuf_c_message_unpack(type, NULL, size, (const uint8_t *)record->data);
}

static bool read_header(struct results_file *file, struct error *error)
{
    if (!read_record(file)) {
        return fail_damaged(file, error);
    }
    file->has_checksums = checksum_is_present(file->record.data, file->record.size);
    file->first_result_offset = ftello(file->stream);

    Sheaf__JobHeader *header = file->header = unpack(file, &sheaf__job_header__descriptor);
    if (header == NULL || (!file->has_checksums &&
                           (header->format_version != 1 || header->base.n_unknown_fields > 0))) {
        return fail_damaged(file, error);
    }
    if (!job_check_format(header, error)) {
        return error_prefix(error, "%s", file->path);
    }
    return (progress_header_is_whole(header) && header->totals && header->totals->digest) ||
           fail_damaged(file, error);
}

struct results_file *results_file_open(const char *path, struct error *error)
{
    struct results_file *file = memory_allocate(1, sizeof *file);
    file->path = memory_copy_string(path);
    file->stream = fopen(path, "rbe");

    struct stat status;
    if (file->stream == NULL || fstat(fileno(file->stream), &status) != 0) {
        error_set_errno(error, "reading %s", path);
    } else {
        file->size_bytes = (uint64_t)status.st_size;
        if (read_header(file, error)) {
            return file;
        }
    }
    results_file_close(file);
    return NULL;
}

void results_file_close(struct results_file *file)
{
    if (file == NULL) {
        return;
    }
    if (file->stream != NULL) {
        fclose(file->stream);
    }
    sheaf__row__free_unpacked(file->details, NULL);
    sheaf__result__free_unpacked(file->result, NULL);
    sheaf__job_header__free_unpacked(file->header, NULL);
    buffer_free(&file->record);
    free(file->path);
    free(file);
}

const Sheaf__JobHeader *results_file_header(const struct results_file *file)
{
    return file->header;
}

bool results_file_has_rows(const struct results_file *file)
{
    return file->has_checksums;
}

static bool comes_after(const Sheaf__Result *result, const Sheaf__Result *before)
{
    if (result->index != before->index) {
        return result->index > before->index;
    }
    return result->point_id != before->point_id ? result->point_id > before->point_id
                                                : result->sample > before->sample;
}

static void take_row(struct results_file *file, Sheaf__Result *result)
{
    if (result->has_row_details || (file->details && file->details->index != result->index)) {
        ProtobufCBinaryData bytes = result->row_details;
        sheaf__row__free_unpacked(file->details, NULL);
        file->details =
            result->has_row_details ? sheaf__row__unpack(NULL, bytes.len, bytes.data) : NULL;
    }

    Sheaf__Row plain = SHEAF__ROW__INIT;
    plain.has_index = plain.has_line = true;
    plain.index = result->index;
    plain.line = result->index + 1;
    file->row = file->details != NULL ? *file->details : plain;
    fill_row(&file->row, result);
}

/* Makes the record the current result, unless it is damaged or out of place. */
static bool take_result(struct results_file *file)
{
    Sheaf__Result *result = unpack(file, &sheaf__result__descriptor);
    if (result == NULL || result->id == NULL || result->point == NULL ||
        result->point_id >= file->header->n_points || !results_logprobs_line_up(result) ||
        (file->result != NULL && !comes_after(result, file->result))) {
        sheaf__result__free_unpacked(result, NULL);
        return false;
    }

    take_row(file, result);
    sheaf__result__free_unpacked(file->result, NULL);
    file->result = result;
    file->count++;
    return true;
}

static bool check_end(struct results_file *file, struct error *error)
{
    bool digest_holds = file->has_checksums ||
                        strcmp(hash_format(file->digest).digits, file->header->totals->digest) == 0;
    return (digest_holds && getc(file->stream) == EOF) || fail_damaged(file, error);
}

bool results_file_next(struct results_file *file, const Sheaf__Result **result, struct error *error)
{
    *result = NULL;
    if (file->count == file->header->totals->done) {
        return check_end(file, error);
    }
    if (!read_record(file) || !take_result(file) || results_file_row(file) == NULL) {
        return fail_damaged(file, error);
    }

    if (!file->has_checksums) {
        file->digest = hash_add(file->digest, digest_result(file->result, &file->record));
    }
    *result = file->result;
    return true;
}

/* A quick test of whether a record starts there: if so, it ends like one. */
static bool may_start_record(struct results_file *file, off_t offset)
{
    uint64_t size = 0;
    char end[CHECKSUM_BYTES];
    return fseeko(file->stream, offset, SEEK_SET) == 0 &&
           framing_read_length(file->stream, &size) && size >= sizeof end &&
           size <= file->size_bytes &&
           fseeko(file->stream, (off_t)(size - sizeof end), SEEK_CUR) == 0 &&
           fread(end, sizeof end, 1, file->stream) == 1 && checksum_is_present(end, sizeof end);
}

const Sheaf__Result *results_file_next_intact(struct results_file *file)
{
    off_t start = ftello(file->stream);
    while (!read_record(file) || !take_result(file)) {
        /* The length may be what is damaged, so the next record could start anywhere. */
        do {
            if ((uint64_t)++start >= file->size_bytes) {
                return NULL;
            }
        } while (!may_start_record(file, start));
        fseeko(file->stream, start, SEEK_SET);
    }
    return file->result;
}

const Sheaf__Row *results_file_row(const struct results_file *file)
{
    return file->details != NULL || !file->has_checksums ? &file->row : NULL;
}

void results_file_rewind(struct results_file *file)
{
    fseeko(file->stream, file->first_result_offset, SEEK_SET);
    sheaf__result__free_unpacked(file->result, NULL);
    file->result = NULL;
    file->count = 0;
    file->digest = (struct hash){0};
}

Sheaf__JobHeader *results_file_check(const char *path, struct error *error)
{
    struct results_file *file = results_file_open(path, error);
    const Sheaf__Result *result = NULL;
    bool ok = file != NULL && results_file_next(file, &result, error);
    while (ok && result != NULL) {
        ok = results_file_next(file, &result, error);
    }

    Sheaf__JobHeader *header = ok ? framing_copy(&file->header->base) : NULL;
    results_file_close(file);
    return header;
}
