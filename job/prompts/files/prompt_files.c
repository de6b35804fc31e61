#include "job/prompts/files/prompt_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/prompts/files/dataset_address.h"
#include "job/prompts/files/file_pattern.h"
#include "job/prompts/files/file_search.h"
#include "job/prompts/files/partitions.h"
#include "job/prompts/formats/registry.h"

static bool is_standard_input(const char *name)
{
    return strcmp(name, "-") == 0;
}

static bool refuse_to_open(const char *name, struct error *error)
{
    error_set_errno(error, "opening %s", name);
    error->code = ERROR_BAD_INPUT;
    return false;
}

/* Takes over the name. */
static struct prompt_file *add_file(struct prompt_files *list, char *name)
{
    list->files = memory_grow(list->files, &list->capacity, list->count + 1, sizeof *list->files);
    struct prompt_file *file = &list->files[list->count++];
    *file = (struct prompt_file){0};
    file->name = name;
    return file;
}

/* The size of the longest start of a path that names a folder and ends with a slash. A folder that
 * exists is no pattern, whatever its name holds. */
static size_t folder_size(const char *path)
{
    size_t size = 0;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = memory_copy(path, (size_t)(slash + 1 - path));
        size = file_is_folder(folder) ? strlen(folder) : size;
        free(folder);
    }
    return size;
}

static bool add_local(struct prompt_files *list, const char *name,
                      const struct prompt_listener *listener, struct error *error)
{
    bool is_folder = file_is_folder(name);
    bool is_pattern = !file_exists(name) && file_pattern_has_wildcard(name + folder_size(name));
    if (is_standard_input(name) || (!is_folder && !is_pattern)) {
        add_file(list, memory_copy_string(name));
        return is_standard_input(name) || access(name, R_OK) == 0 || refuse_to_open(name, error);
    }

    bool lacks_slash = is_folder && name[strlen(name) - 1] != '/';
    char *folder = lacks_slash ? memory_format("%s/", name) : memory_copy(name, folder_size(name));
    const char *pattern = is_folder ? "" : name + strlen(folder);

    struct file_search search = {.name = name, .pattern = pattern, .listener = listener};
    bool ok = file_search_folder(&search, folder, error) && file_search_end(&search, error);
    for (size_t i = 0; ok && i < search.count; i++) {
        struct prompt_file *file = add_file(list, memory_format("%s%s", folder, search.paths[i]));
        file->partitions = partitions_of_path(search.paths[i]);
    }
    file_search_free(&search);
    free(folder);
    return ok;
}

static struct hub_repo *open_repo(struct prompt_files *list, const char *address,
                                  const struct hub_options *download, const char **pattern,
                                  struct error *error)
{
    struct hub_options options = download ? *download : (struct hub_options){0};
    options.is_dataset = true;
    char *name = dataset_address_parse(address, pattern, error);
    struct hub_repo *repo = name ? hub_open(name, &options, error) : NULL;
    free(name);

    list->repos = memory_grow(list->repos, &list->repo_capacity, list->repo_count + 1,
                              sizeof(struct hub_repo *));
    list->repos[list->repo_count++] = repo;
    return repo;
}

static bool add_from_hub(struct prompt_files *list, const char *address,
                         const struct prompt_listener *listener, struct error *error)
{
    const char *pattern = NULL;
    struct hub_repo *repo = open_repo(list, address, listener->download, &pattern, error);
    json_t *paths = repo ? hub_list(repo, true, error) : NULL;
    if (!paths) {
        return error_prefix(error, "%s", address);
    }

    struct file_search search = {.name = address, .pattern = pattern, .listener = listener};
    for (size_t i = 0; i < json_array_size(paths); i++) {
        file_search_offer(&search, json_string_value(json_array_get(paths, i)));
    }
    json_decref(paths);

    int root_size = (int)(pattern - address) - (pattern[-1] == '/');
    bool ok = file_search_end(&search, error);
    for (size_t i = 0; ok && i < search.count; i++) {
        struct prompt_file *file =
            add_file(list, memory_format("%.*s/%s", root_size, address, search.paths[i]));
        file->partitions = partitions_of_path(search.paths[i]);
        file->repo = repo;
        file->path_in_repo = memory_copy_string(search.paths[i]);
        file->is_last_of_repo = i + 1 == search.count;
    }
    file_search_free(&search);
    return ok;
}

/* Patterns that overlap would otherwise repeat rows without a word. */
static bool check_distinct(const struct prompt_files *list, struct error *error)
{
    json_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        const char *name = list->files[i].name;
        char *real = realpath(name, NULL);
        ok = !json_object_get(seen, real ? real : name) ||
             error_set(error, ERROR_BAD_INPUT, "the prompts name the file %s twice", name);
        json_object_set_new_nocheck(seen, real ? real : name, json_null());
        free(real);
    }
    json_decref(seen);
    return ok;
}

static void add_short_names(struct prompt_files *list)
{
    const char *first = list->files[0].name;
    size_t shared = strlen(first);
    for (size_t i = 0; i < list->count; i++) {
        while (shared > 0 &&
               (first[shared - 1] != '/' || strncmp(first, list->files[i].name, shared) != 0)) {
            shared--;
        }
    }

    for (size_t i = 0; i < list->count; i++) {
        const char *rest = list->files[i].name + shared;
        struct buffer name = {0};
        utf8_append_repaired(&name, rest, strlen(rest));
        list->files[i].short_name = buffer_take(&name);
    }
}

static void type_partitions(struct prompt_files *list)
{
    json_t *all = json_array();
    for (size_t i = 0; i < list->count; i++) {
        if (list->files[i].partitions) {
            json_array_append(all, list->files[i].partitions);
        }
    }
    partitions_convert_integers(all);
    json_decref(all);
}

bool prompt_files_find(const struct job_spec *spec, const struct prompt_listener *listener,
                       struct prompt_files *out, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && job_spec_prompts_at(spec, i); i++) {
        const char *name = job_spec_prompts_at(spec, i);
        ok = dataset_address_is(name) ? add_from_hub(out, name, listener, error)
                                      : add_local(out, name, listener, error);
    }
    for (size_t i = 0; ok && i < out->count; i++) {
        struct prompt_file *file = &out->files[i];
        file->format = prompt_format_choose(file->name, spec->prompts_format, error);
        ok = file->format != NULL;
    }

    type_partitions(out);
    if (ok && out->count > 1) {
        add_short_names(out);
    }
    return ok && check_distinct(out, error);
}

void prompt_files_free(struct prompt_files *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->files[i].name);
        free(list->files[i].short_name);
        free(list->files[i].path_in_repo);
        json_decref(list->files[i].partitions);
    }
    for (size_t i = 0; i < list->repo_count; i++) {
        hub_close(list->repos[i]);
    }
    free(list->files);
    free(list->repos);
}

int prompt_file_open(const struct prompt_file *file, struct error *error)
{
    if (file->repo && !(hub_fetch(file->repo, file->path_in_repo, true, error) &&
                        (!file->is_last_of_repo || hub_move_branch(file->repo, error)))) {
        error_prefix(error, "%s", file->name);
        return -1;
    }

    char *path = file->repo ? memory_format("%s/%s", hub_folder(file->repo), file->path_in_repo)
                            : memory_copy_string(file->name);
    int descriptor = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        refuse_to_open(file->name, error);
    }
    free(path);
    return descriptor;
}

bool prompt_files_are_present(const struct job_spec *spec)
{
    struct error ignored;
    struct prompt_files list = {0};
    bool ok = spec->prompts != NULL;
    for (size_t i = 0; ok && job_spec_prompts_at(spec, i); i++) {
        const char *name = job_spec_prompts_at(spec, i);
        ok = dataset_address_is(name) ||
             add_local(&list, name, &(struct prompt_listener){0}, &ignored);
    }

    for (size_t i = 0; ok && i < list.count; i++) {
        struct stat status;
        ok = stat(list.files[i].name, &status) == 0 && S_ISREG(status.st_mode);
    }
    prompt_files_free(&list);
    return ok;
}
