#include "job/prompts/files/file_pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char *after_first_name(const char *path)
{
    const char *end = strchrnul(path, '/');
    return end + strspn(end, "/");
}

static bool first_names_match(const char *pattern, const char *path)
{
    char *wanted = memory_copy(pattern, strcspn(pattern, "/"));
    char *name = memory_copy(path, strcspn(path, "/"));
    bool matches = strcmp(wanted, name) == 0 || fnmatch(wanted, name, FNM_PERIOD) == 0;
    free(name);
    free(wanted);
    return matches;
}

/* Spark and its kin begin the names of their own files with an underscore. */
static bool is_hidden(const char *path)
{
    return path[0] == '.' || path[0] == '_' || strstr(path, "/.") || strstr(path, "/_");
}

enum pattern_match file_pattern_match(const char *pattern, const char *path)
{
    if (!path[0]) {
        return pattern[0] ? PATTERN_ABOVE : PATTERN_EXACT;
    }
    if (!pattern[0]) {
        return is_hidden(path) ? PATTERN_NO_MATCH : PATTERN_INSIDE;
    }

    bool spans_folders = strcmp(pattern, "**") == 0 || strncmp(pattern, "**/", 3) == 0;
    if (!spans_folders) {
        return first_names_match(pattern, path)
                   ? file_pattern_match(after_first_name(pattern), after_first_name(path))
                   : PATTERN_NO_MATCH;
    }

    enum pattern_match here = file_pattern_match(after_first_name(pattern), path);
    enum pattern_match deeper =
        path[0] == '.' ? PATTERN_NO_MATCH : file_pattern_match(pattern, after_first_name(path));
    return here > deeper ? here : deeper;
}

bool file_pattern_has_wildcard(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}
