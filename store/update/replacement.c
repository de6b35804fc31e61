#include "store/update/replacement.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "store/file_names.h"
#include "store/folder_lock.h"

/* Beside another job's job.db, any of these would count as damage. */
static const char *const derived_files[] = {RESULTS_FILE, RESULTS_FILE_EARLIER, HEADER_COPY_FILE};

/* Does nothing if there is no such file. With `stays`, it keeps its old name too, if the file
 * system has links. */
static bool move_file(const char *from, const char *to, const char *name, bool stays,
                      struct error *error)
{
    char *source = memory_format("%s/%s", from, name);
    char *target = memory_format("%s/%s", to, name);
    bool ok = (stays && link(source, target) == 0) || rename(source, target) == 0 ||
              errno == ENOENT || error_set_errno(error, "moving %s to %s", source, to);
    free(target);
    free(source);
    return ok;
}

static bool move_derived_files(const char *from, const char *to, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(derived_files); i++) {
        if (!move_file(from, to, derived_files[i], false, error)) {
            return false;
        }
    }
    return true;
}

static bool find_database(const char *folder, struct stat *out)
{
    char *path = memory_format("%s/" DATABASE_FILE, folder);
    bool is_there = stat(path, out) == 0;
    free(path);
    return is_there;
}

static bool was_replaced(const char *folder, const char *outgoing)
{
    struct stat now;
    struct stat was;
    return find_database(folder, &now) && find_database(outgoing, &was) && now.st_ino != was.st_ino;
}

static bool make_previous(const char *folder, const char *outgoing, struct error *error)
{
    char *previous = memory_format("%s/" PREVIOUS_FOLDER, folder);
    bool ok = file_remove_tree(previous, error) &&
              (rename(outgoing, previous) == 0 || error_set_errno(error, "renaming %s", outgoing));
    free(previous);
    return ok;
}

static bool put_back(const char *folder, const char *outgoing, struct error *error)
{
    return move_derived_files(outgoing, folder, error) &&
           move_file(outgoing, folder, DATABASE_FILE, false, error) &&
           file_remove_tree(outgoing, error);
}

bool replacement_is_pending(const char *folder)
{
    return file_exists_in(folder, OUTGOING_FOLDER);
}

bool replacement_settle(const char *folder, struct error *error)
{
    char *outgoing = memory_format("%s/" OUTGOING_FOLDER, folder);
    char *incoming = memory_format("%s/" INCOMING_FOLDER, folder);

    bool ok = true;
    if (was_replaced(folder, outgoing)) {
        ok = make_previous(folder, outgoing, error);
    } else if (file_exists(outgoing)) {
        ok = put_back(folder, outgoing, error);
    }
    ok = ok && file_remove_tree(incoming, error);

    free(incoming);
    free(outgoing);
    return ok;
}

static bool check_previous_is_idle(const char *folder, struct error *error)
{
    char *previous = memory_format("%s/" PREVIOUS_FOLDER, folder);
    bool ok = !folder_lock_is_present(previous) ||
              error_set(error, ERROR_BAD_INPUT, "%s is in use by another run", previous);
    free(previous);
    return ok;
}

static bool move_out(const char *folder, struct error *error)
{
    char *outgoing = memory_format("%s/" OUTGOING_FOLDER, folder);
    bool ok = check_previous_is_idle(folder, error) && file_make_folders(outgoing, error) &&
              move_file(folder, outgoing, DATABASE_FILE, true, error) &&
              move_derived_files(folder, outgoing, error);
    free(outgoing);
    return ok;
}

static void copy_permissions(const char *folder, const char *incoming)
{
    struct stat former;
    char *path = memory_format("%s/" DATABASE_FILE, incoming);
    if (find_database(folder, &former)) {
        chmod(path, former.st_mode);
    }
    free(path);
}

bool replacement_install(const char *folder, const char *incoming, bool keeps_outgoing,
                         struct error *error)
{
    copy_permissions(folder, incoming);

    /* Derived files that are moved into the incoming folder are removed with it. */
    bool ok =
        keeps_outgoing ? move_out(folder, error) : move_derived_files(folder, incoming, error);
    ok = ok && move_file(incoming, folder, DATABASE_FILE, false, error);

    struct error ignored;
    return replacement_settle(folder, ok ? error : &ignored) && ok;
}
