#include "results/export/destination.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <jansson.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/memory.h"
#include "job/path.h"
#include "results/export/registry.h"
#include "store/file_names.h"

/* Journals, locks and the copies that are set aside have names that begin like these. */
static const char *const own_prefixes[] = {DATABASE_FILE, HEADER_COPY_FILE, STATUS_FILE,
                                           RESULTS_FILE,  "sheaf.owner",    "sheaf.reader-"};

/* A path in parts, with no link in it as far as it exists. */
struct place {
    char *path;
    char *folder;
    const char *name;
};

static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || strcmp(path, ".") == 0) {
        return real ? real : memory_copy_string(path);
    }

    char *for_folder = memory_copy_string(path);
    char *for_name = memory_copy_string(path);
    char *folder = resolve(dirname(for_folder));
    char *joined = memory_format("%s/%s", folder, basename(for_name));
    free(folder);
    free(for_name);
    free(for_folder);
    return joined;
}

bool destination_is_same_file(const char *first, const char *second)
{
    struct stat one;
    struct stat other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static bool is_file_of_a_job(const struct place *place, const char *job_path)
{
    bool has_own_name = false;
    for (size_t i = 0; i < ARRAY_LENGTH(own_prefixes); i++) {
        has_own_name |= strncmp(place->name, own_prefixes[i], strlen(own_prefixes[i])) == 0;
    }
    bool is_in_job = file_exists_in(place->folder, DATABASE_FILE) ||
                     destination_is_same_file(place->folder, job_path);
    return (has_own_name && is_in_job) || destination_is_same_file(place->path, job_path);
}

/* `source` is a file, a folder of files, or a pattern. */
static bool is_read_from(const char *path, const char *source)
{
    char *real = resolve(source);
    size_t length = strlen(real);
    bool is_inside = strncmp(path, real, length) == 0 && path[length] == '/';
    bool is_read = is_inside || destination_is_same_file(path, source) ||
                   fnmatch(real, path, FNM_PATHNAME) == 0;
    free(real);
    return is_read;
}

/* A relative name is tried from here too, since the job may have moved with its prompts. */
static bool is_read_by_name(const char *path, const json_t *name, const Sheaf__JobHeader *header)
{
    if (!json_is_string(name)) {
        return false;
    }
    char *first_read = path_resolve(json_string_value(name), header->working_folder);
    bool is_read = is_read_from(path, first_read) || is_read_from(path, json_string_value(name));
    free(first_read);
    return is_read;
}

static bool is_among_prompts(const char *path, const Sheaf__JobHeader *header)
{
    json_t *job = header->job_json ? json_loads(header->job_json, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *prompts = json_object_get(job, "prompts");
    bool is_among = is_read_by_name(path, prompts, header);
    for (size_t i = 0; i < json_array_size(prompts); i++) {
        is_among |= is_read_by_name(path, json_array_get(prompts, i), header);
    }
    json_decref(job);
    return is_among;
}

/* Why the export may not go there, or NULL. */
static const char *find_objection(const char *path, const struct place *place, const char *job_path,
                                  const Sheaf__JobHeader *header)
{
    struct stat status;
    if (path[strlen(path) - 1] == '/' || file_is_folder(path)) {
        return "is a folder";
    }
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return "is not a regular file";
    }
    if (is_file_of_a_job(place, job_path)) {
        return "is one of a job's own files";
    }
    return is_among_prompts(place->path, header) ? "is where the job reads its prompts" : NULL;
}

bool destination_check(const char *path, const char *flag, const char *job_path,
                       const Sheaf__JobHeader *header, struct error *error)
{
    struct place place = {.path = resolve(path)};
    const char *slash = strrchr(place.path, '/');
    place.name = slash ? slash + 1 : place.path;
    place.folder = memory_copy(place.path, (size_t)(place.name - place.path));

    const char *objection = find_objection(path, &place, job_path, header);
    free(place.folder);
    free(place.path);
    return !objection ||
           error_set(error, ERROR_BAD_INPUT, "%s %s; choose another %s", path, objection, flag);
}

bool destination_write(const char *path, const char *job_path, struct reader *reader,
                       const struct export_format *format, struct export_options options,
                       struct error *error)
{
    char *real = resolve(path);
    struct atomic_file file = {0};
    bool ok = destination_check(path, "--out", job_path, reader_header(reader), error) &&
              atomic_file_open(&file, real, error) &&
              export_results(reader, format, options, file.stream, error) &&
              atomic_file_commit(&file, error);

    atomic_file_close(&file);
    free(real);
    return ok;
}

bool destination_check_job_folder(const char *folder, struct error *error)
{
    struct error ignored;
    if (!folder || file_exists(folder) || !export_registry_find_for_file(folder, &ignored)) {
        return true;
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "--out names the job's folder, and %s is the name of a file; give --out DIR, "
                     "and then `sheaf export DIR --out %s`",
                     folder, strrchr(folder, '/') ? strrchr(folder, '/') + 1 : folder);
}
