/* sheaf submit: hands a job to a daemon, and may wait for its end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/display/defaults_display.h"
#include "cli/display/download_display.h"
#include "cli/display/failures_display.h"
#include "cli/display/job_watch.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/display/thinking_display.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/network_flags.h"
#include "cluster/client/client.h"
#include "cluster/client/job_download.h"
#include "cluster/client/job_upload.h"
#include "results/export/destination.h"

static const struct flag flags[] = {
    {"wait", NULL, "wait for the job's end and, with --out, fetch it"},
    {"priority", "N", "higher goes first, and equals share the workers (default: 0)"},
    {"update", "ID",
     "this job is an edit of that one: compute only what changed, and cancel that one if it is "
     "unfinished"},
    {"tag", "TEXT", "a label; the same job under another tag is a new job"},
    {"worker-tag", "TAG", "only workers with this --tag compute the job; repeatable"},
};

static const struct flag_group group = FLAG_GROUP("Submit flags", flags);

struct submit {
    struct job_spec *spec;
    Sheaf__JobHeader *updated; /* NULL without --update */
    json_t *updated_status;
    struct submit_options options;
    struct worker_tags worker_tags;
    struct client client;
    struct submit_reply reply;
};

/* An edited job has the tags and the priority of the one that it updates, unless it is given
 * others. */
static bool find_updated(struct submit *submit, const struct arguments *arguments,
                         struct error *error)
{
    const char *id = arguments_text(arguments, "update");
    if (!id) {
        return true;
    }
    if (!network_flags_open_client(arguments, &submit->client, error) ||
        !(submit->updated_status = client_status(&submit->client, id, error))) {
        return false;
    }

    struct submit_options *options = &submit->options;
    const json_t *status = submit->updated_status;
    options->updated_job_id = client_text(status, "id");
    if (!arguments_text(arguments, "tag")) {
        options->tag = client_text(status, "tag");
    }
    if (!options->request.has_priority) {
        options->request.has_priority = true;
        options->request.priority =
            (int32_t)json_integer_value(json_object_get(status, "priority"));
    }
    if (!options->request.worker_tags) {
        const json_t *tags = json_object_get(status, "worker_tags");
        for (size_t i = 0; i < json_array_size(tags); i++) {
            const char *tag = json_string_value(json_array_get(tags, i));
            worker_tags_add(&submit->worker_tags, tag ? tag : "", error);
            options->request.worker_tags = submit->worker_tags.text;
        }
    }

    submit->updated = job_download_header(&submit->client, options->updated_job_id, error);
    return submit->updated != NULL;
}

static bool send_job(struct submit *submit, const struct arguments *arguments, struct error *error)
{
    const char *tag = arguments_text(arguments, "tag");
    submit->options.tag = tag ? tag : "";
    submit->options.request = client_request(SHEAF__REQUEST__VERB__VERB_SUBMIT, NULL);
    if (!network_flags_read_priority(arguments, &submit->options.request, error) ||
        !network_flags_read_worker_tags(arguments, &submit->worker_tags, &submit->options.request,
                                        error) ||
        !find_updated(submit, arguments, error) ||
        !(submit->spec = job_flags_read(arguments, submit->updated, error)) ||
        !destination_check_job_folder(submit->spec->out, error)) {
        return false;
    }

    struct download_display display;
    struct hub_options download = download_display_start(&display);
    struct prompt_listener listener = {.warn = terminal_warn, .download = &download};
    struct prompt_reader *reader = prompt_reader_open(submit->spec, &listener, error);
    bool ok =
        reader &&
        (submit->updated || network_flags_open_client(arguments, &submit->client, error)) &&
        job_upload(&submit->client, submit->spec, reader, &submit->options, &submit->reply, error);
    prompt_reader_close(reader);
    download_display_stop(&display);
    return ok;
}

/* A job that is still to run takes the priority and the workers' tags that this command names. */
static bool tell_of_known_job(struct submit *submit, struct error *error)
{
    const char *id = submit->reply.job_id.digits;
    json_t *status = client_status(&submit->client, id, error);
    if (!status) {
        return false;
    }

    bool ok = true;
    Sheaf__Request change = client_request(SHEAF__REQUEST__VERB__VERB_RESUME, id);
    change.priority = (int32_t)json_integer_value(json_object_get(status, "priority"));
    const Sheaf__Request *request = &submit->options.request;
    if ((request->has_priority || request->worker_tags) && !job_watch_has_ended(status)) {
        change.has_priority = request->has_priority;
        change.priority = request->has_priority ? request->priority : change.priority;
        change.worker_tags = request->worker_tags;
        ok = client_ask(&submit->client, change, error) != NULL;
    }
    if (ok) {
        terminal_say("the daemon has this job already (%s, priority %d); a new --tag makes another",
                     client_text(status, "state"), change.priority);
    }
    json_decref(status);
    return ok;
}

/* An edit may lead back to a job that an earlier update cancelled. Neither request changes a job
 * that is complete. */
static bool take_place_of_updated(struct submit *submit, struct error *error)
{
    const char *id = submit->reply.job_id.digits;
    const char *earlier = submit->options.updated_job_id;
    if (submit->reply.update_summary) {
        terminal_say("%s", submit->reply.update_summary);
    }

    Sheaf__Request resume = client_request(SHEAF__REQUEST__VERB__VERB_RESUME, id);
    if (submit->reply.was_known && !client_ask(&submit->client, resume, error)) {
        return false;
    }
    if (strcmp(id, earlier) == 0) {
        return true;
    }

    terminal_say("job %s is no longer run, and keeps its results until it is removed", earlier);
    Sheaf__Request cancel = client_request(SHEAF__REQUEST__VERB__VERB_CANCEL, earlier);
    return client_ask(&submit->client, cancel, error) != NULL;
}

static bool explain_priority(struct submit *submit, struct error *error)
{
    json_t *status = client_status(&submit->client, submit->reply.job_id.digits, error);
    job_watch_explain_priority(status);
    json_decref(status);
    return status != NULL;
}

/* Any other job in the folder is not this command's to replace. */
static bool holds_updated(const struct submit *submit, const char *folder)
{
    struct error ignored;
    return submit->updated &&
           job_download_check(submit->options.updated_job_id,
                              (struct download_target){.folder = folder}, &ignored);
}

static int follow(struct submit *submit, bool waits, struct error *error)
{
    const char *id = submit->reply.job_id.digits;
    const char *out = submit->spec->out;
    printf("%s\n", id);
    fflush(stdout);

    if (submit->reply.header) {
        defaults_display_say(submit->reply.header, submit->spec, NULL);
    }
    if (submit->updated && !take_place_of_updated(submit, error)) {
        return command_fail(error);
    }
    if (submit->reply.was_known && !tell_of_known_job(submit, error)) {
        return command_fail(error);
    }
    if (submit->options.request.priority > 0 && !explain_priority(submit, error)) {
        return command_fail(error);
    }
    if (!waits) {
        if (out) {
            terminal_say("`sheaf fetch %s --out %s%s` gets the results", id, out,
                         submit->updated ? " --update" : "");
        }
        return STATUS_DONE;
    }

    struct download_target target = {out, out && holds_updated(submit, out)};
    struct totals totals;
    struct terminal_listener display;
    bool ok = (!out || job_download_check(id, target, error)) &&
              job_watch(&submit->client, id, JOB_WATCH_NO_DEADLINE, &totals, error) ==
                  JOB_WATCH_COMPLETE &&
              (!out || job_download(&submit->client, id, target, terminal_listener_start(&display),
                                    &totals, error));
    if (!ok) {
        return command_fail(error);
    }

    int status = progress_bar_report_end(totals);
    thinking_display_say_for(totals, out);
    if (status == STATUS_ROWS_FAILED && out) {
        failures_display_say(out);
    }
    return status;
}

static int run(const struct arguments *arguments)
{
    struct submit submit = {0};
    struct error error = {0};
    int status = send_job(&submit, arguments, &error)
                     ? follow(&submit, arguments_switch(arguments, "wait"), &error)
                     : command_fail(&error);

    client_close(&submit.client);
    sheaf__job_header__free_unpacked(submit.reply.header, NULL);
    sheaf__job_header__free_unpacked(submit.updated, NULL);
    json_decref(submit.updated_status);
    free(submit.reply.update_summary);
    job_spec_free(submit.spec);
    return status;
}

const struct command command_submit = {
    .name = "submit",
    .summary = "hand a job to a daemon, and print its id",
    .description = "The rows are uploaded; the daemon and its workers open the model themselves. "
                   "The same job again gives the same id, and makes no second job.",
    .example = "sheaf submit job.cfg --connect tcp://127.0.0.1:7070\n"
               "sheaf submit job.cfg --priority 5 --wait --out runs/first\n"
               "sheaf submit job.cfg --update 3f9a",
    .operand = "[JOB.cfg]",
    .groups = {&job_flags, &setting_flags, &group, &connect_flags, &client_flags},
    .run = run,
};
