#include "job/prompts/files/file_search.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/prompts/files/file_pattern.h"
#include "job/prompts/formats/registry.h"

enum {
    MAX_DEPTH = 16 /* links may lead in a circle */
};

static bool is_documentation(const char *path)
{
    static const char *const patterns[] = {
        "*.md",           "README",  "README.txt",   "LICEN[CS]E",
        "LICEN[CS]E.txt", "COPYING", "CITATION.cff", "dataset_info*.json",
    };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++) {
        if (fnmatch(patterns[i], slash ? slash + 1 : path, 0) == 0) {
            return true;
        }
    }
    return false;
}

static const char *take(struct file_search *search, const char *path)
{
    search->paths =
        memory_grow(search->paths, &search->capacity, search->count + 1, sizeof *search->paths);
    search->paths[search->count] = memory_copy_string(path);
    return search->paths[search->count++];
}

static void offer_from_folder(struct file_search *search, const char *path)
{
    const struct prompt_format *format = prompt_format_of_name(path);
    if (!format) {
        search->skipped = search->skipped ? search->skipped : memory_copy_string(path);
        return;
    }

    const char *taken = take(search, path);
    if (!search->first) {
        search->first = taken;
    } else if (format != prompt_format_of_name(search->first)) {
        search->other = taken;
    }
}

void file_search_offer(struct file_search *search, const char *path)
{
    enum pattern_match match = file_pattern_match(search->pattern, path);
    if (match == PATTERN_EXACT) {
        take(search, path);
    } else if (match == PATTERN_INSIDE && !is_documentation(path)) {
        offer_from_folder(search, path);
    }
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* `prefix` is the path from `root` to the folder to read. */
static bool walk(struct file_search *search, const char *root, const char *prefix, size_t depth,
                 struct error *error)
{
    char *folder = memory_format("%s%s.", root, prefix);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_child, versionsort);
    free(folder);

    bool ok = count >= 0 || error_set_errno(error, "reading the folder %s%s", root, prefix);
    if (ok && depth > MAX_DEPTH) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s%s is more than %d folders deep", root, prefix,
                       MAX_DEPTH);
    }

    for (int i = 0; i < count; i++) {
        char *whole = memory_format("%s%s%s", root, prefix, entries[i]->d_name);
        const char *path = whole + strlen(root);
        if (!file_is_folder(whole)) {
            file_search_offer(search, path);
        } else if (ok && file_pattern_match(search->pattern, path) != PATTERN_NO_MATCH) {
            char *inner = memory_format("%s/", path);
            ok = walk(search, root, inner, depth + 1, error);
            free(inner);
        }
        free(whole);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool file_search_folder(struct file_search *search, const char *folder, struct error *error)
{
    if (walk(search, folder, "", 0, error)) {
        return true;
    }
    error->code = ERROR_BAD_INPUT;
    return false;
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

bool file_search_end(struct file_search *search, struct error *error)
{
    if (search->count == 0 && search->skipped) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s has no file whose name says a format of prompts; for files such as "
                         "%s, give a pattern and --prompts-format",
                         search->name, search->skipped);
    }
    if (search->count == 0) {
        return error_set(error, ERROR_BAD_INPUT, "%s: no prompt file was found", search->name);
    }
    if (search->other) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s has files of several formats, such as %s and %s; choose with a "
                         "pattern in quotes, such as 'data/*.parquet'",
                         search->name, search->first, search->other);
    }

    if (search->skipped && search->listener->warn) {
        char *message = memory_format("%s: files whose names say no format are skipped, such as %s",
                                      search->name, search->skipped);
        search->listener->warn(search->listener->context, message);
        free(message);
    }
    qsort(search->paths, search->count, sizeof *search->paths, compare_paths);
    return true;
}

void file_search_free(struct file_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        free(search->paths[i]);
    }
    free(search->paths);
    free(search->skipped);
}
