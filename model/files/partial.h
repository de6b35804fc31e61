/* Files that are still downloading, in a repository's folder of blobs.
 *
 * Each has one writer, which its name gives: ETAG.HOST:THREAD:RANDOM.incomplete. Nothing here
 * relies on locks, which some file systems grant to all. */
#pragma once

#include <stdbool.h>

/* A path for this thread alone, to free(). If `resume`, the longest earlier download of the blob is
 * put there: moved if its writer is gone, and otherwise copied. */
char *partial_claim(const char *folder, const char *etag, bool resume);

/* Removes the partial files of a blob that is now complete, even those that are being written. */
void partial_remove(const char *folder, const char *etag);

/* Removes abandoned files whose blob is complete, and any that were left a week ago. */
void partial_sweep(const char *folder);
