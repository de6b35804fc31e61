#include "cluster/job_input.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/display/download_display.h"
#include "cli/display/terminal.h"
#include "cli/flags/job_flags.h"
#include "job/path.h"
#include "job/points/point.h"
#include "job/resume.h"
#include "job/seal.h"
#include "proto/framing.h"
#include "store/folder_lock.h"
#include "store/heal/heal.h"
#include "store/items.h"
#include "store/reader.h"

/* An owner that has gone silent is waited for, and a live one is an error. */
static bool await_folder(const char *folder, struct error *error)
{
    struct folder_lock *owner = folder_lock_take(folder, error);
    folder_lock_release(owner);
    return owner != NULL;
}

/* Why a folder cannot be read is reported when it is taken, unless there is nothing to go on with.
 */
static bool read_stored(struct job_input *input, const char *folder, bool is_needed,
                        struct error *error)
{
    struct reader *reader = reader_open(folder, error);
    if (!reader) {
        return !is_needed;
    }
    input->stored = framing_copy(&reader_header(reader)->base);
    reader_close(reader);
    return true;
}

static bool fill_from_folder(struct job_input *input, const struct arguments *arguments,
                             const char *folder, const struct diagnosis *diagnosis,
                             struct error *error)
{
    const char *prompts = arguments_text(arguments, "prompts");
    prompts = prompts ? prompts : arguments_text(arguments, "prompt");
    bool has_model = input->spec->model || arguments_text(arguments, "model");
    bool is_needed = !has_model && !prompts && !input->spec->prompts && !input->spec->prompt;

    if (diagnosis->header) {
        input->stored = framing_copy(&diagnosis->header->base);
    } else if (!read_stored(input, folder, is_needed, error)) {
        return false;
    }
    return !input->stored || job_resume_fill(input->spec, input->stored, prompts, error);
}

/* A second reading of the job's prompts, which begins only if a row is needed. */
struct rereading {
    const struct job_spec *spec;
    struct prompt_reader *reader;
};

static bool reread_row(void *context, const Sheaf__Row **row, struct error *error)
{
    struct rereading *rereading = context;
    const char *path = rereading->spec->prompts;
    struct stat status;
    if (!rereading->reader && path && (stat(path, &status) != 0 || !S_ISREG(status.st_mode))) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is not a file that can be read again; give one with --prompts", path);
    }
    if (!rereading->reader) {
        rereading->reader = prompt_reader_open(rereading->spec, NULL, error);
    }
    return rereading->reader && prompt_reader_next(rereading->reader, row, error);
}

static bool heal(const struct job_spec *spec, const struct diagnosis *diagnosis,
                 struct error *error)
{
    struct rereading rereading = {.spec = spec};
    struct row_source rows = {reread_row, &rereading};
    struct intake_options options = {.prompt_file = spec->prompts, .rows_are_stored = true};
    struct buffer account = {0};
    bool ok = heal_folder(spec->out, diagnosis, rows, &options, &account, error);
    if (account.size > 0) {
        terminal_say("%s", account.data);
    }
    buffer_free(&account);
    prompt_reader_close(rereading.reader);
    return ok;
}

/* `folder` is the job's, or NULL. */
static bool read_spec(struct job_input *input, const struct arguments *arguments,
                      const char *folder, bool will_run, struct error *error)
{
    bool takes_folder = folder && will_run;
    if (takes_folder && folder_lock_is_present(folder) && !await_folder(folder, error)) {
        return false;
    }

    struct diagnosis diagnosis = takes_folder ? diagnosis_make(folder) : (struct diagnosis){0};
    bool ok = (!folder || fill_from_folder(input, arguments, folder, &diagnosis, error)) &&
              job_flags_apply(arguments, input->spec, error) &&
              heal(input->spec, &diagnosis, error);
    diagnosis_free(&diagnosis);
    return ok;
}

/* Failed rows may have been mended in the file, if that is still there. */
static bool reads_prompts(const struct job_input *input, const struct arguments *arguments)
{
    const struct job_spec *spec = input->spec;
    return !input->stored || job_resume_reads_prompts(spec) ||
           (arguments_switch(arguments, "retry-failed") && spec->prompts &&
            file_exists(spec->prompts));
}

bool job_input_open(struct job_input *input, const struct arguments *arguments, bool will_run,
                    struct error *error)
{
    input->spec = job_spec_create();
    if (!job_flags_read_file(arguments, input->spec, error)) {
        return false;
    }

    const char *out = arguments_text(arguments, "out");
    out = out ? out : input->spec->out;
    char *folder = out && out[0] ? path_resolve(out, NULL) : NULL;
    bool ok = read_spec(input, arguments, folder, will_run, error);
    free(folder);
    if (!ok) {
        return false;
    }

    if (!reads_prompts(input, arguments)) {
        return true;
    }
    struct prompt_listener listener = {.warn = terminal_warn};
    input->reader = prompt_reader_open(input->spec, &listener, error);
    return input->reader != NULL;
}

bool job_input_seal(struct job_input *input, struct error *error)
{
    const Sheaf__Seal *earlier = input->stored ? input->stored->seal : NULL;
    struct download_display display;
    struct hub_options options = download_display_start(&display);
    struct role_context context = {.earlier = earlier, .hub = &options};
    input->header = job_seal(input->spec, &context, error);
    download_display_stop(&display);

    if (input->header && input->reader && point_is_for_chat(input->header->seal)) {
        prompt_reader_expect_chat(input->reader);
    }
    return input->header != NULL;
}

static Sheaf__Row *read_stored_row(struct job_input *input, uint64_t index, struct error *error)
{
    if (input->store) {
        return store_read_row(input->store, index, error);
    }
    if (!input->database) {
        input->database = database_open_to_read(input->spec->out, error);
    }
    return input->database ? items_get_row(input->database, index, error) : NULL;
}

static bool next_row(struct job_input *input, const Sheaf__Row **row, struct error *error)
{
    if (input->reader) {
        return prompt_reader_next(input->reader, row, error);
    }

    bool is_at_end = input->row_count == input->stored->seal->row_count;
    sheaf__row__free_unpacked(input->row, NULL);
    input->row = is_at_end ? NULL : read_stored_row(input, input->row_count++, error);
    *row = input->row;
    return is_at_end || input->row;
}

bool job_input_next_row(struct job_input *input, const Sheaf__Row **row, struct error *error)
{
    bool ok = next_row(input, row, error);
    if (ok && *row && input->header) {
        row_summary_add(&input->summary, input->header->seal, *row);
    }
    return ok;
}

void job_input_close(struct job_input *input)
{
    row_summary_free(&input->summary);
    sheaf__row__free_unpacked(input->row, NULL);
    database_close(input->database);
    prompt_reader_close(input->reader);
    sheaf__job_header__free_unpacked(input->header, NULL);
    sheaf__job_header__free_unpacked(input->stored, NULL);
    job_spec_free(input->spec);
}
