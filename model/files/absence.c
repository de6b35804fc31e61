/* huggingface_hub trusts every file in .no_exist, so a bare 404 is noted elsewhere. A proven note
 * holds its commit; an empty one counts as a report, since its writer may have had no proof. */
#include "model/files/absence.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static char *proof_path(const char *storage, const char *commit, const char *file)
{
    return memory_format("%s/.no_exist/%s/%s", storage, commit, file);
}

static char *report_path(const char *storage, const char *commit, const char *file)
{
    return memory_format("%s/.unproven/%s/%s.404", storage, commit, file);
}

enum absence absence_recall(const char *storage, const char *commit, const char *file)
{
    char *proof = proof_path(storage, commit, file);
    char *report = report_path(storage, commit, file);

    enum absence absence = ABSENCE_UNKNOWN;
    struct stat status;
    if (stat(proof, &status) == 0) {
        absence = status.st_size > 0 ? ABSENCE_PROVEN : ABSENCE_REPORTED;
    } else if (file_exists(report)) {
        absence = ABSENCE_REPORTED;
    }

    free(report);
    free(proof);
    return absence;
}

/* Frees `path`. */
static void set_note(char *path, bool is_wanted, const char *commit)
{
    if (is_wanted) {
        struct error ignored;
        file_write_text(path, commit, &ignored);
    } else {
        unlink(path);
    }
    free(path);
}

void absence_record(const char *storage, const char *commit, const char *file, enum absence absence)
{
    set_note(report_path(storage, commit, file), absence == ABSENCE_REPORTED, commit);
    set_note(proof_path(storage, commit, file), absence == ABSENCE_PROVEN, commit);
}
