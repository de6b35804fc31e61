#include "daemon/service/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/utf8.h"

enum {
    RETRY_SECONDS = 1
};

struct audit {
    char *path;
    uint64_t file_bytes;
    pthread_t thread;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t has_changed;
    struct buffer backlog;
    uint64_t lost_lines;
    bool is_closing;
};

/* Making lines */

static json_t *text_json(const char *text)
{
    if (!text || text[0] == '\0') {
        return json_null();
    }

    struct buffer valid = {0};
    utf8_append_repaired(&valid, text, strnlen(text, AUDIT_TEXT_BYTES));
    json_t *value = json_stringn(valid.data, valid.size);
    buffer_free(&valid);
    return value;
}

static json_t *now_json(void)
{
    struct timespec now;
    struct tm parts;
    char seconds[sizeof "2026-01-31T09:30:00"] = "";
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

/* In ASCII, so that no character of a user's can act on the terminal that shows the log. */
static void append_line(struct buffer *out, const struct audit_event *event)
{
    static const char *const outcomes[] = {
        [AUDIT_DONE] = "done", [AUDIT_FAILED] = "failed", [AUDIT_DENIED] = "denied"};

    json_t *line =
        json_pack("{so so so so so ss so}", "time", now_json(), "who",
                  text_json(event->caller->name), "via", text_json(event->caller->via), "action",
                  text_json(event->action), "job", text_json(event->job), "outcome",
                  outcomes[event->outcome], "detail", text_json(event->detail));
    char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);
    buffer_append_format(out, "%s\n", text);
    free(text);
    json_decref(line);
}

void audit_record(struct audit *audit, const struct audit_event *event)
{
    if (!audit) {
        return;
    }

    pthread_mutex_lock(&audit->lock);
    if (audit->backlog.size < AUDIT_BACKLOG_BYTES) {
        append_line(&audit->backlog, event);
    } else {
        audit->lost_lines++;
    }
    pthread_cond_signal(&audit->has_changed);
    pthread_mutex_unlock(&audit->lock);
}

/* Writing them */

static void rotate_if_full(const struct audit *audit)
{
    struct stat status;
    if (stat(audit->path, &status) != 0 || (uint64_t)status.st_size < audit->file_bytes) {
        return;
    }

    for (int age = AUDIT_OLDER_FILES; age > 0; age--) {
        char *newer = memory_format("%s.%d", audit->path, age - 1);
        char *older = memory_format("%s.%d", audit->path, age);
        rename(age > 1 ? newer : audit->path, older);
        free(older);
        free(newer);
    }
}

/* Opens the file each time, so that it may be moved away. It writes all of the lines or none. */
static bool write_lines(const struct audit *audit, const struct buffer *lines, struct error *error)
{
    rotate_if_full(audit);
    int file = open(audit->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        return error_set_errno(error, "opening %s", audit->path);
    }

    off_t start = lseek(file, 0, SEEK_END);
    bool ok = dprintf(file, "%s", lines->data) >= 0 && fdatasync(file) == 0;
    if (!ok) {
        error_set_errno(error, "writing %s", audit->path);
    }
    if (!ok && ftruncate(file, start) != 0) {
        error_prefix(error, "a line may be incomplete");
    }
    close(file);
    return ok;
}

/* Needs the lock. */
static void take_backlog(struct audit *audit, struct buffer *lines)
{
    *lines = audit->backlog;
    audit->backlog = (struct buffer){0};
    if (audit->lost_lines == 0) {
        return;
    }

    char *detail = memory_format("%" PRIu64 " lines were lost", audit->lost_lines);
    struct caller nobody = {.via = NULL};
    append_line(lines, &(struct audit_event){&nobody, "log", NULL, AUDIT_FAILED, detail});
    audit->lost_lines = 0;
    free(detail);
}

/* Waits for lines, or for the time to try again those that it has. False once it is closing. */
static bool await_lines(struct audit *audit, struct buffer *lines)
{
    struct timespec retry;
    clock_gettime(CLOCK_REALTIME, &retry);
    retry.tv_sec += RETRY_SECONDS;

    pthread_mutex_lock(&audit->lock);
    for (int late = 0;
         !late && !audit->is_closing && (lines->size > 0 || audit->backlog.size == 0);) {
        late = lines->size > 0 ? pthread_cond_timedwait(&audit->has_changed, &audit->lock, &retry)
                               : pthread_cond_wait(&audit->has_changed, &audit->lock);
    }
    if (lines->size == 0) {
        take_backlog(audit, lines);
    }
    bool is_open = !audit->is_closing;
    pthread_mutex_unlock(&audit->lock);
    return is_open;
}

static void *run(void *argument)
{
    struct audit *audit = argument;
    struct buffer lines = {0};
    bool was_failing = false;

    for (;;) {
        bool is_open = await_lines(audit, &lines);
        if (lines.size == 0) {
            break;
        }

        struct error error;
        bool ok = write_lines(audit, &lines, &error);
        if (!ok && !was_failing) {
            log_write(LOG_LEVEL_WARNING, "the audit log must wait: %s", error.message);
        }
        was_failing = !ok;
        if (ok) {
            buffer_free(&lines);
            lines = (struct buffer){0};
        } else if (!is_open) {
            break;
        }
    }
    buffer_free(&lines);
    return NULL;
}

static void free_audit(struct audit *audit)
{
    buffer_free(&audit->backlog);
    pthread_cond_destroy(&audit->has_changed);
    pthread_mutex_destroy(&audit->lock);
    free(audit->path);
    free(audit);
}

struct audit *audit_open(const char *state_folder, uint64_t file_bytes, struct error *error)
{
    struct audit *audit = memory_allocate(1, sizeof *audit);
    audit->path = memory_format("%s/audit.jsonl", state_folder);
    audit->file_bytes = file_bytes;
    pthread_mutex_init(&audit->lock, NULL);
    pthread_cond_init(&audit->has_changed, NULL);

    if (!thread_start_without_signals(&audit->thread, run, audit)) {
        error_set_errno(error, "starting the audit log's thread");
        free_audit(audit);
        return NULL;
    }
    return audit;
}

void audit_close(struct audit *audit)
{
    if (!audit) {
        return;
    }

    pthread_mutex_lock(&audit->lock);
    audit->is_closing = true;
    pthread_cond_signal(&audit->has_changed);
    pthread_mutex_unlock(&audit->lock);

    pthread_join(audit->thread, NULL);
    free_audit(audit);
}
