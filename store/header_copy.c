#include "store/header_copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/format.h"
#include "proto/framing.h"
#include "store/checksum.h"
#include "store/database.h"
#include "store/progress.h"

enum {
    FILE_LIMIT_BYTES = 256 << 20,

    /* A later format's copy then fails its checksum, so its store is not mistaken for damaged. */
    SEED = DATABASE_FORMAT_VERSION,
};

static void read_file(const char *path, struct buffer *out)
{
    struct error ignored;
    file_read(path, FILE_LIMIT_BYTES, out, &ignored);
}

bool header_copy_write(const char *folder, const Sheaf__JobHeader *header, struct error *error)
{
    struct buffer record = {0};
    framing_append(&record, &header->base);
    checksum_append(&record, 0, SEED);

    char *path = memory_format("%s/" HEADER_COPY_FILE, folder);
    struct buffer former = {0};
    read_file(path, &former);
    bool is_same = former.size == record.size && memcmp(former.data, record.data, record.size) == 0;
    bool ok = is_same || file_replace(path, record.data, record.size, error);

    buffer_free(&former);
    buffer_free(&record);
    free(path);
    return ok;
}

Sheaf__JobHeader *header_copy_read(const char *folder)
{
    char *path = memory_format("%s/" HEADER_COPY_FILE, folder);
    struct buffer record = {0};
    read_file(path, &record);
    free(path);

    Sheaf__JobHeader *header = NULL;
    if (checksum_holds(record.data, record.size, SEED)) {
        header = sheaf__job_header__unpack(NULL, record.size - CHECKSUM_BYTES,
                                           (const uint8_t *)record.data);
    }
    buffer_free(&record);

    struct error ignored;
    if (header && !(job_check_format(header, &ignored) && progress_header_is_whole(header))) {
        sheaf__job_header__free_unpacked(header, NULL);
        return NULL;
    }
    return header;
}
