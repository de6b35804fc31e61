#include "model/files/gguf/file_names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define NUMBER_PATTERN "[0-9][0-9][0-9][0-9][0-9]"

static const char extension[] = ".gguf";
static const char numbers[] = "-00001-of-00002";

/* What a name goes on with, after a separator, where it starts to describe the format. */
static const char *const format_patterns[] = {
    "gguf",  "q[1-8]_*", "iq[1-8]_*", "tq[12]_*", "mxfp4*", "f16*",
    "fp16*", "bf16*",    "f32*",      "ud-*",     "i1-*",   "0*-of-0*",
};

bool gguf_is_name(const char *name)
{
    return fnmatch("*.gguf", name, FNM_CASEFOLD) == 0;
}

static bool has_magic(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }

    char magic[sizeof "GGUF"] = "";
    bool is_read = pread(descriptor, magic, sizeof magic - 1, 0) > 0;
    close(descriptor);
    return is_read && strcmp(magic, "GGUF") == 0;
}

bool gguf_is_file(const char *path)
{
    /* A daemon asks this about any name, and opening a device can have effects. */
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (gguf_is_name(path) || has_magic(path));
}

struct gguf_name gguf_name_parse(const char *name)
{
    struct gguf_name whole = {
        .stem_length = strlen(name) - (gguf_is_name(name) ? strlen(extension) : 0), .part = 1};
    if (fnmatch("*-" NUMBER_PATTERN "-of-" NUMBER_PATTERN ".gguf", name, FNM_CASEFOLD) != 0) {
        return whole;
    }

    struct gguf_name split = {.stem_length = whole.stem_length - strlen(numbers)};
    char *end = NULL;
    split.part = strtoul(name + split.stem_length + strlen("-"), &end, 10);
    split.part_count = strtoul(end + strlen("-of-"), NULL, 10);
    return split.part >= 1 && split.part <= split.part_count ? split : whole;
}

char *gguf_name_of_part(const char *name, size_t part)
{
    struct gguf_name parsed = gguf_name_parse(name);
    if (parsed.part_count == 0) {
        return memory_copy_string(name);
    }
    return memory_format("%.*s-%05zu-of-%05zu%s", (int)parsed.stem_length, name, part,
                         parsed.part_count, name + parsed.stem_length + strlen(numbers));
}

size_t gguf_name_model_length(const char *name)
{
    for (const char *at = strpbrk(name, "-._"); at != NULL; at = strpbrk(at + 1, "-._")) {
        for (size_t i = 0; i < ARRAY_LENGTH(format_patterns); i++) {
            if (fnmatch(format_patterns[i], at + 1, FNM_CASEFOLD) == 0) {
                return (size_t)(at - name);
            }
        }
    }
    return strlen(name);
}
