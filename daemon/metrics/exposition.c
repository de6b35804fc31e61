#include "daemon/metrics/exposition.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "daemon/service/status_json.h"

#define NS_PER_SECOND 1e9

/* One metric, whose samples follow its declaration. */
struct metric {
    struct buffer *out;
    const char *name;
    const char *label; /* NULL for none */
};

static struct metric declare(struct buffer *out, const char *type, const char *name,
                             const char *label, const char *help)
{
    buffer_append_format(out, "# HELP sheaf_%s %s\n# TYPE sheaf_%s %s\n", name, help, name, type);
    return (struct metric){out, name, label};
}

/* The text as it goes between a label's quotes, to free(). */
static char *label_value(const char *text)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, text, strnlen(text, EXPOSITION_LABEL_BYTES));

    struct buffer escaped = {0};
    for (const char *each = buffer_string(&valid); *each != '\0'; each++) {
        if (*each == '\n') {
            buffer_append_string(&escaped, "\\n");
        } else if (*each == '\\' || *each == '"') {
            buffer_append_format(&escaped, "\\%c", *each);
        } else {
            buffer_append_byte(&escaped, *each);
        }
    }
    buffer_free(&valid);
    return buffer_take(&escaped);
}

/* `label` is already escaped. */
static void add_sample(struct metric metric, const char *label, double value)
{
    buffer_append_format(metric.out, "sheaf_%s", metric.name);
    if (metric.label) {
        buffer_append_format(metric.out, "{%s=\"%s\"}", metric.label, label);
    }
    buffer_append_format(metric.out, " %.15g\n", value);
}

static void add_count(struct metric metric, const char *label, uint64_t value)
{
    add_sample(metric, label, (double)value);
}

static void add_counter(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    add_count(declare(out, "counter", name, NULL, help), NULL, value);
}

static void add_gauge(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    add_count(declare(out, "gauge", name, NULL, help), NULL, value);
}

struct job_series {
    struct hash_text id;
    struct totals totals;
};

static void append_job_series(struct buffer *out, const struct job_series *jobs, size_t count)
{
    /* Prometheus keeps the label "job" for itself. */
    struct metric planned =
        declare(out, "gauge", "job_results_planned", "job_id", "Results that a job will have.");
    for (size_t i = 0; i < count; i++) {
        add_count(planned, jobs[i].id.digits, jobs[i].totals.total);
    }

    struct metric done =
        declare(out, "gauge", "job_results_done", "job_id", "Results that a job has stored.");
    for (size_t i = 0; i < count; i++) {
        add_count(done, jobs[i].id.digits, jobs[i].totals.done);
    }
}

/* Every state that `sheaf status` shows; each has its series, even at 0. */
static const struct {
    const char *name;
    bool has_ended;
} job_states[] = {
    {"waiting", false}, {"running", false},   {"unservable", false},
    {"paused", false},  {"finishing", false}, {"stopping", false},
    {"complete", true}, {"cancelled", true},  {"failed", true},
};

static size_t find_job_state(const char *name)
{
    size_t place = 0;
    while (strcmp(job_states[place].name, name) != 0) {
        place++;
        assert(place < ARRAY_LENGTH(job_states));
    }
    return place;
}

static void append_jobs(struct buffer *out, const struct queue *queue, bool names_jobs)
{
    uint64_t in_state[ARRAY_LENGTH(job_states)] = {0};
    struct job_series *shown = memory_allocate(EXPOSITION_MOST_JOBS, sizeof *shown);
    size_t shown_count = 0;

    for (size_t i = 0; i < queue->count; i++) {
        struct job_status job = status_json_summary(queue, queue->jobs[i]);
        size_t state = find_job_state(job.state);
        in_state[state]++;
        if (names_jobs && !job_states[state].has_ended && shown_count < EXPOSITION_MOST_JOBS) {
            shown[shown_count++] = (struct job_series){hash_format(queue->jobs[i]->id), job.totals};
        }
    }

    struct metric jobs = declare(out, "gauge", "jobs", "state", "Jobs in each state.");
    for (size_t state = 0; state < ARRAY_LENGTH(job_states); state++) {
        add_count(jobs, job_states[state].name, in_state[state]);
    }
    append_job_series(out, shown, shown_count);
    free(shown);
}

/* Workers choose their own names, and those that share one share a series. */
static void append_worker_rates(struct buffer *out, const struct dispatcher *dispatcher)
{
    char *names[EXPOSITION_MOST_WORKERS];
    double rates[EXPOSITION_MOST_WORKERS] = {0};
    size_t count = 0;

    for (size_t i = 0; i < dispatcher_worker_count(dispatcher) && count < ARRAY_LENGTH(names);
         i++) {
        struct worker_report worker = dispatcher_worker_at(dispatcher, i);
        char *name = label_value(worker.name);
        size_t place = 0;
        while (place < count && strcmp(names[place], name) != 0) {
            place++;
        }

        if (place == count) {
            names[count++] = name;
        } else {
            free(name);
        }
        rates[place] += worker.tokens_per_second;
    }

    struct metric metric = declare(out, "gauge", "worker_tokens_per_second", "worker",
                                   "A worker's rate over the last few seconds.");
    for (size_t i = 0; i < count; i++) {
        add_sample(metric, names[i], rates[i]);
        free(names[i]);
    }
}

static void append_workers(struct buffer *out, const struct dispatcher *dispatcher)
{
    uint64_t busy_with[ACTIVITY_DRAINING + 1] = {0};
    for (size_t i = 0; i < dispatcher_worker_count(dispatcher); i++) {
        busy_with[dispatcher_worker_at(dispatcher, i).activity]++;
    }

    struct metric workers = declare(out, "gauge", "workers", "activity", "Workers by activity.");
    for (enum worker_activity each = ACTIVITY_IDLE; each <= ACTIVITY_DRAINING; each++) {
        add_count(workers, worker_activity_name(each), busy_with[each]);
    }
    append_worker_rates(out, dispatcher);
}

static void append_work(struct buffer *out, const struct dispatch_counters *counters)
{
    add_counter(out, "results_total", counters->results_stored, "Results committed.");
    add_counter(out, "results_failed_total", counters->results_failed,
                "Those of them that hold an error.");

    struct metric tokens =
        declare(out, "counter", "tokens_total", "kind", "Tokens of the results committed.");
    add_count(tokens, "prompt", counters->prompt_tokens);
    add_count(tokens, "completion", counters->completion_tokens);

    add_counter(out, "leases_total", counters->leases_granted, "Shards leased to workers.");
    add_counter(out, "workers_lost_total", counters->workers_lost, "Workers that fell silent.");
    add_counter(out, "worker_crashes_total", counters->worker_crashes, "Crashes of workers.");
}

static void append_store(struct buffer *out, const struct dispatch_counters *counters)
{
    declare(out, "summary", "commit_seconds", NULL, "Time spent committing results.");
    add_sample((struct metric){out, "commit_seconds_sum", NULL}, NULL,
               (double)counters->commit_ns / NS_PER_SECOND);
    add_count((struct metric){out, "commit_seconds_count", NULL}, NULL, counters->commits);

    add_counter(out, "commit_failures_total", counters->commit_failures, "Commits that failed.");
    add_gauge(out, "results_in_flight_bytes", counters->pending_bytes,
              "Size of the results that have arrived and are not yet committed.");
}

static void append_traffic(struct buffer *out, const struct dispatch_counters *counters,
                           const struct transport_counters *transport)
{
    add_counter(out, "messages_total", counters->messages_received, "Messages received.");
    add_counter(out, "received_bytes_total", counters->bytes_received, "Their size.");

    const uint64_t by_transport[DROP_REASON_COUNT] = {
        [DROP_MALFORMED] = transport->malformed,
        [DROP_OVERSIZED] = transport->oversized,
        [DROP_FORBIDDEN] = transport->forbidden,
    };
    struct metric dropped =
        declare(out, "counter", "messages_dropped_total", "reason", "Messages dropped.");
    for (enum drop_reason reason = DROP_MALFORMED; reason < DROP_REASON_COUNT; reason++) {
        add_count(dropped, drop_reason_name(reason),
                  counters->dropped[reason] + by_transport[reason]);
    }

    add_gauge(out, "connections", transport->connections, "Open connections.");
    add_counter(out, "handshake_failures_total", transport->handshakes_failed,
                "Connections that ended before they were let in, as with a wrong key.");
    add_counter(out, "connections_cut_total", transport->connections_cut,
                "Connections cut for holding too much memory.");
}

void exposition_append(struct buffer *out, const struct queue *queue, bool names_jobs,
                       const struct transport_counters *transport)
{
    struct dispatch_counters counters = dispatcher_counters(queue->dispatcher);

    add_count(declare(out, "gauge", "build_info", "version", "Sheaf's version."), SHEAF_VERSION, 1);
    append_jobs(out, queue, names_jobs);
    append_workers(out, queue->dispatcher);
    append_work(out, &counters);
    append_store(out, &counters);
    append_traffic(out, &counters, transport);
}
