/* The files that a job's `prompts` stand for. Each of its names is a file, "-", a folder, a pattern
 * or an address on the hub. The names keep their order, and the files of one are sorted by path,
 * with numbers in numerical order, in any locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "job/prompts/formats/format.h"
#include "job/spec.h"
#include "model/files/hub.h"

struct prompt_file {
    char *name; /* its path or address, or "-" */
    const struct prompt_format *format;

    /* The name without the folder that all the files share, which is the same wherever the job is
     * run, as valid UTF-8. NULL for a job's only file. */
    char *short_name;

    /* The fields that its folders give (partitions.h); NULL for a local file that was named. */
    json_t *partitions;

    /* For a file on the hub. */
    struct hub_repo *repo;
    char *path_in_repo;
    bool is_last_of_repo;
};

/* Zero-initialise it, and free it even after a failure. */
struct prompt_files {
    struct prompt_file *files;
    size_t count;
    size_t capacity;

    struct hub_repo **repos;
    size_t repo_count;
    size_t repo_capacity;
};

/* It asks the hub for lists of files, but downloads none. */
bool prompt_files_find(const struct job_spec *spec, const struct prompt_listener *listener,
                       struct prompt_files *out, struct error *error);

void prompt_files_free(struct prompt_files *list);

/* Returns a new descriptor, having downloaded the file if need be, or -1. */
int prompt_file_open(const struct prompt_file *file, struct error *error);

/* Whether the job's rows can be read again: none is from a pipe, or from a file that has gone. */
bool prompt_files_are_present(const struct job_spec *spec);
