/* Whole files and folders. Every error names the path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

bool file_exists(const char *path);
bool file_exists_in(const char *folder, const char *name);
bool file_is_folder(const char *path);

/* Appends the file to `out`. One that is unreadable or over `limit_bytes` is ERROR_BAD_INPUT. */
bool file_read(const char *path, size_t limit_bytes, struct buffer *out, struct error *error);

/* A small file whose absence is no error, to free(); "" if it is unreadable or over the limit. */
char *file_read_text(const char *path, size_t limit_bytes);

/* Reads exactly `size` bytes at an offset of an open file. Thread-safe. */
bool file_read_at(int descriptor, const char *path, uint64_t offset_bytes, size_t size, void *out,
                  struct error *error);

/* Writes under a temporary name and renames, so a reader sees the old contents or the new. */
bool file_replace(const char *path, const void *bytes, size_t size, struct error *error);

/* Waits until a file, or the names in a folder, are on the disk. */
bool file_flush(const char *path, struct error *error);

/* These make the folder, or the one that `path` names before its last slash, and any above it. */
bool file_make_folders(const char *path, struct error *error);
bool file_make_parent(const char *path, struct error *error);

/* Makes the parent folder, and replaces the file. */
bool file_write_text(const char *path, const char *text, struct error *error);

/* Fails if the folder could not be made, or takes no new files. It changes nothing. */
bool file_check_writable_folder(const char *path, struct error *error);

/* ERROR_SYSTEM unless the disk that holds the path has that much free. */
bool file_check_room(const char *path, uint64_t needed_bytes, struct error *error);

/* Removes a file, or a folder with all that it holds, without following links. */
bool file_remove_tree(const char *path, struct error *error);
