/* Chooses the prompt files that a folder or a pattern stands for. A file that matches the pattern
 * is always taken. One in a folder that matches is taken if its name says a format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "job/prompts/prompt_stream.h"

/* Set the first three members, which are borrowed, and zero the rest. */
struct file_search {
    const char *name; /* as the user gave it */
    const char *pattern;
    const struct prompt_listener *listener;

    char **paths;
    size_t count;
    size_t capacity;

    /* Of the files in folders: the first, one of another format, and one of none. */
    const char *first;
    const char *other;
    char *skipped;
};

void file_search_offer(struct file_search *search, const char *path);

/* Offers the files under a folder, which is empty or ends with a slash, by their paths from it. */
bool file_search_folder(struct file_search *search, const char *folder, struct error *error);

/* Sorts the paths. It fails if there is none, or if folders hold files of several formats. */
bool file_search_end(struct file_search *search, struct error *error);

void file_search_free(struct file_search *search);
