#include "store/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/variant.h"
#include "store/database.h"
#include "store/database_reader.h"
#include "store/results.h"
#include "store/results_file.h"

/* Exactly one of the first two is set, depending on whether job.db or results.pb is being read. */
struct reader {
    struct database_reader *database;
    struct results_file *file;
    Sheaf__Row row;          /* at the last result's point */
    const Sheaf__Seal *seal; /* likewise */
};

struct reader *reader_open(const char *path, struct error *error)
{
    struct reader opened = {0};
    if (file_exists(path) && !file_is_folder(path)) {
        opened.file = results_file_open(path, error);
        const char *extension = strrchr(path, '.');
        bool is_named_pb = extension != NULL && strcmp(extension, ".pb") == 0;
        if (opened.file == NULL && error->code == ERROR_DAMAGED && !is_named_pb) {
            error_set(error, ERROR_BAD_INPUT, "%s is not a job folder, nor an intact " RESULTS_FILE,
                      path);
        }
    } else if (!file_exists_in(path, DATABASE_FILE) && file_exists_in(path, RESULTS_FILE)) {
        char *file = memory_format("%s/" RESULTS_FILE, path);
        opened.file = results_file_open(file, error);
        free(file);
    } else {
        opened.database = database_reader_open(path, error);
    }
    return opened.file || opened.database ? memory_copy(&opened, sizeof opened) : NULL;
}

void reader_close(struct reader *reader)
{
    if (reader != NULL) {
        database_reader_close(reader->database);
        results_file_close(reader->file);
        free(reader);
    }
}

const Sheaf__JobHeader *reader_header(const struct reader *reader)
{
    return reader->file ? results_file_header(reader->file)
                        : database_reader_header(reader->database);
}

bool reader_next(struct reader *reader, const Sheaf__Result **result, struct error *error)
{
    bool ok = reader->file ? results_file_next(reader->file, result, error)
                           : database_reader_next(reader->database, result, error);
    if (ok && *result) {
        const Sheaf__JobHeader *header = reader_header(reader);
        const Sheaf__Point *point = header->points[(*result)->point_id];
        const Sheaf__Row *row =
            reader->file ? results_file_row(reader->file) : database_reader_row(reader->database);
        reader->row = variant_row(row, point);
        reader->seal = variant_at(header->seal, point->variant);
    }
    return ok;
}

const Sheaf__Row *reader_row(const struct reader *reader)
{
    return &reader->row;
}

const Sheaf__Seal *reader_seal(const struct reader *reader)
{
    return reader->seal;
}

bool reader_count_cut(struct reader *reader, struct error *error)
{
    Sheaf__Totals *totals = reader_header(reader)->totals;
    if (totals->has_cut) {
        return true;
    }

    totals->cut = 0;
    for (const Sheaf__Result *result; reader_next(reader, &result, error);) {
        if (result == NULL) {
            totals->has_cut = true;
            reader_rewind(reader);
            return true;
        }
        totals->cut += results_is_cut(reader_row(reader), result);
    }
    return false;
}

bool reader_require_rows(const struct reader *reader, struct error *error)
{
    return !reader->file || results_file_has_rows(reader->file) ||
           error_set(error, ERROR_BAD_INPUT,
                     "this " RESULTS_FILE " is of format version 1, which lacks parts of the rows; "
                     "run the job again in its folder, which rebuilds " DATABASE_FILE " from it");
}

void reader_rewind(struct reader *reader)
{
    if (reader->file) {
        results_file_rewind(reader->file);
    } else {
        database_reader_rewind(reader->database);
    }
}
