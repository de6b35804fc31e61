#include "model/files/hub_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/gguf/file_names.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+"

/* How many words stand between slashes; 0 unless all are plain. */
static size_t count_path_words(const char *text)
{
    size_t length = strlen(text);
    size_t words = 0;
    for (size_t start = 0; start <= length; words++) {
        size_t end = start + strspn(text + start, WORD_CHARACTERS);
        if (end == start || text[start] == '.' || (end < length && text[end] != '/')) {
            return 0;
        }
        start = end + 1;
    }
    return words;
}

bool hub_is_file_name(const char *text)
{
    return count_path_words(text) > 0;
}

bool hub_is_path(const char *text)
{
    bool starts_word = true;
    for (const char *at = text; *at; at++) {
        if (iscntrl((unsigned char)*at) || (starts_word && (*at == '.' || *at == '/'))) {
            return false;
        }
        starts_word = *at == '/';
    }
    return !starts_word;
}

bool hub_is_word(const char *text)
{
    return count_path_words(text) == 1;
}

/* What follows the first `mark`, up to the `other` one if that comes later. */
static char *copy_part(const char *text, char mark, char other)
{
    const char *start = strchr(text, mark);
    if (start == NULL) {
        return NULL;
    }

    const char *end = strchr(text, other);
    return end != NULL && end > start ? memory_copy(start + 1, (size_t)(end - start - 1))
                                      : memory_copy_string(start + 1);
}

struct hub_name hub_name_parse(const char *text)
{
    return (struct hub_name){
        .repo_id = memory_copy(text, strcspn(text, ":@")),
        .tag = copy_part(text, ':', '@'),
        .revision = copy_part(text, '@', ':'),
    };
}

void hub_name_free(struct hub_name *name)
{
    free(name->repo_id);
    free(name->tag);
    free(name->revision);
}

bool hub_is_name(const char *text)
{
    struct hub_name name = hub_name_parse(text);
    size_t words = count_path_words(name.repo_id);
    bool is_file = name.tag == NULL && name.revision == NULL && gguf_is_name(text);
    bool is_name = (words == 1 || words == 2) && !is_file &&
                   (name.tag == NULL || hub_is_file_name(name.tag)) &&
                   (name.revision == NULL || hub_is_file_name(name.revision));
    hub_name_free(&name);
    return is_name;
}

/* What follows `prefix`, or NULL if the text starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *after_site(const char *text)
{
    static const char *const sites[] = {"https://huggingface.co/", "https://hf.co/",
                                        "huggingface.co/", "hf.co/", "hf://"};
    const char *path = NULL;
    for (size_t i = 0; path == NULL && i < ARRAY_LENGTH(sites); i++) {
        path = after(text, sites[i]);
    }
    return path;
}

/* `page` is what follows the repository: [VIEW/REVISION][/FILE]. */
static char *name_of_page(const char *repository, char *page)
{
    const char *revision = "main";
    if (after(page, "tree/") || after(page, "blob/") || after(page, "resolve/")) {
        strsep(&page, "/");
        revision = strsep(&page, "/");
    }

    const char *file = page != NULL ? page : "";
    if (*file != '\0' && !gguf_is_name(file)) {
        return NULL;
    }
    bool is_main = strcmp(revision, "main") == 0;
    return memory_format("%s%s%s%s%s", repository, *file != '\0' ? ":" : "", file,
                         is_main ? "" : "@", is_main ? "" : revision);
}

char *hub_name_of_address(const char *text)
{
    const char *start = after_site(text);
    if (start == NULL) {
        return NULL;
    }

    char *path = memory_copy(start, strcspn(start, "?#"));
    char *owner_end = strchr(path, '/');
    char *page = owner_end != NULL ? strchr(owner_end + 1, '/') : NULL;
    if (page != NULL) {
        *page++ = '\0';
    }

    char *name = page != NULL ? name_of_page(path, page) : memory_copy_string(path);
    free(path);
    if (name != NULL && !hub_is_name(name)) {
        free(name);
        return NULL;
    }
    return name;
}
