/* The forms of a model's name on the hub, and of its files' names. */
#pragma once

#include <stdbool.h>

/* Whether `text` has the form [ORG/]NAME[:TAG][@REVISION], with the last two in either order. Paths
 * such as ./tiny, /models/a or models/a.gguf do not. */
bool hub_is_name(const char *text);

/* The name that an address on the hub stands for, to free(); NULL for any other text. It may be
 * that of a repository, as in hf.co/ORG/NAME:TAG, of a revision's page, or of a GGUF file. */
char *hub_name_of_address(const char *text);

/* Whether `text` is a relative path that is safe both in a URL and below a folder. */
bool hub_is_file_name(const char *text);

/* Whether it is safe below a folder, though a URL may have to escape it, as with "a=b/c d.csv". */
bool hub_is_path(const char *text);

/* Whether it is a file name without a slash. */
bool hub_is_word(const char *text);

struct hub_name {
    char *repo_id;
    char *tag;      /* which GGUF model; or NULL */
    char *revision; /* or NULL */
};

struct hub_name hub_name_parse(const char *text);
void hub_name_free(struct hub_name *name);
