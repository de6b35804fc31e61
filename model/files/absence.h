/* What the cache knows of files that a commit does not have.
 *
 * A 404 proves that only if it names the commit; a mirror may send a bare one for any reason.
 * Notes that cannot be written are left out, since a shared cache may be read-only. */
#pragma once

enum absence {
    ABSENCE_UNKNOWN,
    ABSENCE_REPORTED, /* without proof: it holds until the hub can be asked again */
    ABSENCE_PROVEN,
};

/* `storage` is the repository's folder in the cache. */
enum absence absence_recall(const char *storage, const char *commit, const char *file);
void absence_record(const char *storage, const char *commit, const char *file,
                    enum absence absence);
