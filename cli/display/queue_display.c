#include "cli/display/queue_display.h"

#include <stdio.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "cli/display/terminal.h"

enum {
    ID_DIGITS_SHOWN = 12,
    COLUMN_GAP = 2,
    MOST_COLUMNS = 11,
};

struct column {
    const char *title;
    const char *key;
    bool is_job_id;
};

static const struct column job_columns[] = {
    {"JOB", "id", true},
    {"STATE", "state", false},
    {"PRIORITY", "priority", false},
    {"DONE", "done", false},
    {"TOTAL", "total", false},
    {"FAILED", "failed", false},
    {"CUT", "cut", false},
    {"TOKENS/S", "tokens_per_second", false},
    {"MODEL", "model", false},
    {"TAG", "tag", false},
    {"CAUSE", "cause", false},
};

static const struct column worker_columns[] = {
    {"WORKER", "name", false},
    {"HOST", "host", false},
    {"BACKEND", "backend", false},
    {"STATE", "state", false},
    {"JOB", "job", true},
    {"RESULTS", "results", false},
    {"TOKENS/S", "tokens_per_second", false},
    {"WHY IDLE", "idle_reason", false},
};

/* A NULL record is the line of titles. */
static void format_cell(const struct column *column, const json_t *record, struct buffer *out)
{
    const json_t *value = json_object_get(record, column->key);
    size_t size = json_string_length(value);

    buffer_truncate(out, 0);
    if (!record) {
        buffer_append_string(out, column->title);
    } else if (json_is_number(value)) {
        buffer_append_format(out, "%.0f", json_number_value(value));
    } else if (size > 0) {
        buffer_append(out, json_string_value(value),
                      column->is_job_id ? size_min(size, ID_DIGITS_SHOWN) : size);
    } else {
        buffer_append_byte(out, '-');
    }
}

static void print_table(const struct column *columns, size_t count, const json_t *records,
                        const char *if_empty)
{
    if (json_array_size(records) == 0) {
        printf("%s\n", if_empty);
        return;
    }

    struct buffer cell = {0};
    size_t widths[MOST_COLUMNS] = {0};
    for (size_t line = 0; line <= json_array_size(records); line++) {
        for (size_t i = 0; i < count; i++) {
            format_cell(&columns[i], line > 0 ? json_array_get(records, line - 1) : NULL, &cell);
            widths[i] = size_max(widths[i], cell.size + COLUMN_GAP);
        }
    }

    for (size_t line = 0; line <= json_array_size(records); line++) {
        for (size_t i = 0; i < count; i++) {
            format_cell(&columns[i], line > 0 ? json_array_get(records, line - 1) : NULL, &cell);
            terminal_write_inline(stdout, cell.data, cell.size);
            printf("%*s", i + 1 < count ? (int)(widths[i] - cell.size) : 0, "");
        }
        printf("\n");
    }
    buffer_free(&cell);
}

void queue_display_print(const json_t *status)
{
    print_table(job_columns, ARRAY_LENGTH(job_columns), json_object_get(status, "jobs"), "no jobs");
    printf("\n");
    print_table(worker_columns, ARRAY_LENGTH(worker_columns), json_object_get(status, "workers"),
                "no workers");
}
