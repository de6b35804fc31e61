#include "cluster/run_job.h"

#include "cluster/signals.h"
#include "daemon/service/state.h"
#include "results/export/registry.h"
#include "store/update/update.h"

static bool is_told_to_stop(struct run_job *run)
{
    run->report.signal = signals_take(run->cluster.signal_fd);
    return run->report.signal != 0;
}

static bool add_rows(struct run_job *run, struct intake *intake, struct error *error)
{
    while (!is_told_to_stop(run)) {
        const Sheaf__Row *row;
        bool ok = job_input_next_row(&run->input, &row, error);
        if (!ok || !row) {
            /* Ctrl-C breaks a read, or ends a pipe's writer, so that its rows look complete. */
            return !is_told_to_stop(run) && ok;
        }
        if (!intake_add(intake, row, error)) {
            return false;
        }
    }
    return false;
}

static struct item_order_options order_for(const struct cluster_options *cluster,
                                           const Sheaf__JobHeader *header)
{
    const struct engine_options *engine = &cluster->engine;
    size_t batch = engine_expected_capacity(header, engine);
    size_t hosts = cluster->ranks ? cluster->ranks->world.size : 1;
    return (struct item_order_options){
        .ignores_prefixes = (engine->disabled_sharing & SHARING_PREFIXES) != 0,
        .slot_count = hosts * cluster->workers * batch,
    };
}

static bool take_rows(struct run_job *run, struct store *store, struct error *error)
{
    struct job_input *input = &run->input;
    struct intake_options options = job_input_intake_options(input);
    options.order = order_for(&run->cluster, input->header);

    struct intake *intake = intake_begin(store, input->header, &options, error);
    bool ok = intake && add_rows(run, intake, error);
    if (ok && input->reader) {
        intake_set_column_types(intake, prompt_reader_column_types(input->reader));
    }
    ok = ok && intake_seal(intake, error);

    input->listener->progress_ended(input->listener->context);
    if (ok) {
        job_input_note_update(input, intake);
    }
    intake_free(intake);
    return ok;
}

static bool update_job(struct run_job *run, struct error *error)
{
    struct store *edited = update_begin(run->store, error);
    if (!edited || !take_rows(run, edited, error)) {
        update_abandon(run->store, edited);
        return false;
    }

    struct buffer advice = {0};
    bool ok = update_finish(run->store, edited, &advice, error);
    listener_note_text(run->input.listener, &advice);
    return ok;
}

bool run_job_store_rows(struct run_job *run, struct error *error)
{
    if (!scratch_open(&run->scratch, error)) {
        return false;
    }

    struct job_input *input = &run->input;
    const char *folder = input->spec->out ? input->spec->out : run->scratch.job_folder;
    run->store = state_check_outside(folder, error) ? store_open(folder, error) : NULL;
    if (!run->store) {
        return false;
    }
    input->store = run->store;
    return input->is_update && input->stored ? update_job(run, error)
                                             : take_rows(run, run->store, error);
}

bool run_job_compute(struct run_job *run, struct error *error)
{
    run->cluster.listener = run->input.listener;
    run->cluster.network.private_endpoint = run->scratch.endpoint;
    bool ok = local_cluster_run(run->store, &run->cluster, &run->report, error);

    /* With --out, scratch held only the socket. Remove it now, in case delivery is interrupted. */
    if (run->input.spec->out) {
        scratch_close(&run->scratch);
    }
    return ok;
}

bool run_job_deliver(struct run_job *run, FILE *stream, struct error *error)
{
    if (run->input.spec->out) {
        return store_finish(run->store, error);
    }

    const struct export_format *text = export_registry_find("text", error);
    if (export_folder(run->scratch.job_folder, text, stream, error)) {
        return true;
    }
    run->report.signal = signals_take(run->cluster.signal_fd);
    return false;
}

void run_job_close(struct run_job *run)
{
    store_close(run->store);
    scratch_close(&run->scratch);
    job_input_close(&run->input);
}
