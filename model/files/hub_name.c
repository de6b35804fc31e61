#include "model/files/hub_name.h"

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
