#include "store/results_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/result_expander.h"
#include "store/results_file.h"

enum {
    WRITE_BYTES = 1 << 16
};

static bool flush(struct buffer *bytes, FILE *out, const atomic_bool *stop, struct error *error)
{
    if (stop != NULL && *stop) {
        errno = ECANCELED;
    } else if (fwrite(bytes->data, 1, bytes->size, out) == bytes->size && fflush(out) == 0) {
        buffer_truncate(bytes, 0);
        return true;
    }
    return error_set_errno(error, "writing the results");
}

bool results_writer_write(struct reader *reader, bool with_provenance, FILE *out,
                          const atomic_bool *stop, struct error *error)
{
    if (!reader_count_cut(reader, error)) {
        return false;
    }
    struct buffer bytes = {0};
    results_file_append_header(&bytes, reader_header(reader));

    uint64_t next_index = 0;
    const Sheaf__Result *stored = NULL;
    bool ok = reader_next(reader, &stored, error);
    while (ok && stored != NULL) {
        /* Where a row stood in its file is provenance too. */
        Sheaf__Row row = *reader_row(reader);
        row.has_line &= with_provenance;

        Sheaf__Result result = result_expander_set_provenance(stored, with_provenance);
        results_file_append_result(&bytes, &result, result.index >= next_index ? &row : NULL);
        next_index = result.index + 1;

        ok = (bytes.size < WRITE_BYTES || flush(&bytes, out, stop, error)) &&
             reader_next(reader, &stored, error);
    }

    ok = ok && flush(&bytes, out, stop, error);
    buffer_free(&bytes);
    return ok;
}

static bool write_durably(const char *folder, const char *path, const atomic_bool *stop,
                          struct error *error)
{
    FILE *file = fopen(path, "wbe");
    if (file == NULL) {
        return error_set_errno(error, "writing %s", path);
    }

    struct reader *reader = reader_open(folder, error);
    bool ok = (reader != NULL && results_writer_write(reader, true, file, stop, error)) ||
              error_prefix(error, "%s", path);
    reader_close(reader);

    ok = ok && (fsync(fileno(file)) == 0 || error_set_errno(error, "writing %s", path));
    if (fclose(file) != 0 && ok) {
        return error_set_errno(error, "writing %s", path);
    }
    return ok;
}

bool results_writer_replace(const char *folder, const atomic_bool *stop, struct error *error)
{
    /* The name is fixed, so that the next attempt replaces what a crash left. */
    char *partial = memory_format("%s/" RESULTS_FILE ".partial", folder);
    char *path = memory_format("%s/" RESULTS_FILE, folder);

    bool ok = write_durably(folder, partial, stop, error) &&
              (rename(partial, path) == 0 || error_set_errno(error, "writing %s", path));
    if (!ok) {
        unlink(partial);
    }
    free(path);
    free(partial);
    return ok;
}
