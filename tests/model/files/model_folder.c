#include "tests/model/files/model_folder.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/support/test.h"

static void append_requoted(struct buffer *out, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        buffer_append(out, *at == '\'' ? "\"" : at, 1);
    }
}

static void write_and_free(const char *folder, const char *file, struct buffer *contents)
{
    char *path = memory_format("%s/%s", folder, file);
    struct error error;
    test_require(file_replace(path, buffer_string(contents), contents->size, &error), &error);
    buffer_free(contents);
    free(path);
}

void model_folder_write(const char *folder, const char *file, const char *text)
{
    struct buffer contents = {0};
    append_requoted(&contents, text);
    write_and_free(folder, file, &contents);
}

void model_folder_write_tensors(const char *folder, const char *file, const char *header,
                                const void *data, size_t size)
{
    struct buffer contents = {0};
    uint64_t header_bytes = strlen(header);
    buffer_append(&contents, &header_bytes, sizeof header_bytes);
    append_requoted(&contents, header);

    if (data != NULL) {
        buffer_append(&contents, data, size);
    } else {
        memset(buffer_extend(&contents, size), 0, size);
    }
    write_and_free(folder, file, &contents);
}
