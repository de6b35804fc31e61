#include "daemon/service/row_file.h"

#include <endian.h>
#include <inttypes.h>

#include "job/row.h"
#include "job/row_check.h"
#include "proto/framing.h"

enum {
    /* Escapes and token ids can make a record larger than its line. */
    RECORD_LIMIT_BYTES = 8 * PROMPT_ROW_LIMIT_BYTES
};

static void count_record(struct row_file *file)
{
    file->row_count++;
    file->size_bytes += sizeof(uint32_t) + file->record.size;
    file->hash = hash_chain(file->hash, file->record.data, file->record.size);
}

bool row_file_write(struct row_file *file, const Sheaf__Row *row, struct error *error)
{
    struct buffer *record = &file->record;
    buffer_truncate(record, 0);
    framing_append(record, &row->base);
    count_record(file);

    uint32_t length = htole32((uint32_t)record->size);
    return (fwrite(&length, sizeof length, 1, file->stream) == 1 &&
            fwrite(record->data, 1, record->size, file->stream) == record->size) ||
           error_set_errno(error, "writing the rows to a temporary file");
}

/* NULL when what comes next is no row. */
static Sheaf__Row *read_record(struct row_file *file)
{
    uint32_t length = 0;
    if (fread(&length, sizeof length, 1, file->stream) != 1 ||
        le32toh(length) > RECORD_LIMIT_BYTES) {
        return NULL;
    }

    size_t size = le32toh(length);
    buffer_truncate(&file->record, 0);
    char *bytes = buffer_extend(&file->record, size);
    return fread(bytes, 1, size, file->stream) == size
               ? sheaf__row__unpack(NULL, size, (uint8_t *)bytes)
               : NULL;
}

bool row_file_read(struct row_file *file, const Sheaf__Row **row, struct error *error)
{
    sheaf__row__free_unpacked(file->row, NULL);
    *row = file->row = NULL;

    if (ungetc(getc(file->stream), file->stream) != EOF) {
        file->row = read_record(file);
    } else if (!ferror(file->stream)) {
        return true;
    }
    if (ferror(file->stream)) {
        return error_set_errno(error, "reading the uploaded rows");
    }
    if (!file->row) {
        return error_set(error, ERROR_BAD_INPUT, "row %" PRIu64 " is malformed", file->row_count);
    }
    if (!row_check(file->row, file->row_count, error)) {
        return false;
    }

    count_record(file);
    *row = file->row;
    return true;
}

void row_file_rewind(struct row_file *file)
{
    fseek(file->stream, 0, SEEK_SET);
    file->row_count = 0;
    file->size_bytes = 0;
    file->hash = (struct hash){0};
}

void row_file_close(struct row_file *file)
{
    if (file->stream) {
        fclose(file->stream);
    }
    sheaf__row__free_unpacked(file->row, NULL);
    buffer_free(&file->record);
    *file = (struct row_file){0};
}
