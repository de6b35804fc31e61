/* Sharing job.db on a file system that has no locks, such as Lustre without `flock` or NFS without
 * its lock daemon. These rules take the place of SQLite's locks:
 *
 * - Only the holder of the folder lock writes. A reader takes that lock to undo a crashed commit.
 * - A reader announces each transaction with a file, and then waits while a commit is under way.
 * - A commit shows itself by its journal, and then waits a few seconds for announced readers.
 * - A reader checks after every page that the file has not changed. One that was too slow, or could
 *   not announce itself, thus fails with LOCKLESS_OVERTAKEN, and never mixes two commits. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#define LOCKLESS_OVERTAKEN SQLITE_PROTOCOL

/* Call it before a connection's first statement. It changes nothing where locks work. */
void lockless_adopt(sqlite3 *connection, bool is_writer);
