/* The lock file, sheaf.owner, which lets one coordinator at a time write a job's folder.
 *
 * On one machine a lock on the file decides, and ends with the process. Locks cannot be trusted
 * between hosts, so the holder also signs the file and touches it every second from a thread. A
 * newcomer that finds another host's signature watches the file: it gives way at the first touch,
 * and takes over once the file is FOLDER_LOCK_SILENCE_MS old. A holder that was merely frozen for
 * that long learns of its loss from folder_lock_check.
 *
 * On a file system without locks, the signature also says whether a holder on this machine still
 * lives, so one that is frozen keeps the folder, and one that was killed gives it up at once. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    FOLDER_LOCK_SILENCE_MS = 20 * 1000
};

struct folder_lock;

/* ERROR_BAD_INPUT, naming the process and its host, when the folder has a live holder. */
struct folder_lock *folder_lock_take(const char *folder, struct error *error);

/* Accepts NULL. */
void folder_lock_release(struct folder_lock *lock);

/* Fails if the folder is no longer this process's. Call it before each write. */
bool folder_lock_check(const struct folder_lock *lock, struct error *error);

/* Whether folder_lock_check fails for good: the file is gone, or bears another's signature. */
bool folder_lock_is_lost(const struct folder_lock *lock);

/* Whether the folder seems to have a live holder. It neither waits nor writes. */
bool folder_lock_is_present(const char *folder);
