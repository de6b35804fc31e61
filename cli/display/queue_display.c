#include "cli/display/queue_display.h"

#include <stdio.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "cli/display/terminal.h"

enum {
    ID_DIGITS_SHOWN = 12,
    COLUMN_GAP = 2,
    MOST_COLUMNS = 12,
    MIB = 1 << 20,
    GIB = 1 << 30,
};

enum cell_kind {
    CELL_PLAIN,
    CELL_JOB_ID,
    CELL_BYTES,
};

struct column {
    const char *title;
    const char *key;
    enum cell_kind kind;
};

static const struct column job_columns[] = {
    {"JOB", "id", CELL_JOB_ID},           {"STATE", "state", CELL_PLAIN},
    {"PRIORITY", "priority", CELL_PLAIN}, {"DONE", "done", CELL_PLAIN},
    {"TOTAL", "total", CELL_PLAIN},       {"FAILED", "failed", CELL_PLAIN},
    {"CUT", "cut", CELL_PLAIN},           {"TOKENS/S", "tokens_per_second", CELL_PLAIN},
    {"MODEL", "model", CELL_PLAIN},       {"OWNER", "owner", CELL_PLAIN},
    {"TAG", "tag", CELL_PLAIN},           {"CAUSE", "cause", CELL_PLAIN},
};

static const struct column worker_columns[] = {
    {"WORKER", "name", CELL_PLAIN},
    {"HOST", "host", CELL_PLAIN},
    {"BACKEND", "backend", CELL_PLAIN},
    {"STATE", "state", CELL_PLAIN},
    {"JOB", "job", CELL_JOB_ID},
    {"RESULTS", "results", CELL_PLAIN},
    {"TOKENS/S", "tokens_per_second", CELL_PLAIN},
    {"VERSION", "version", CELL_PLAIN},
    {"MEMORY", "memory_bytes", CELL_BYTES},
    {"TAGS", "tags", CELL_PLAIN},
    {"WHY IDLE", "idle_reason", CELL_PLAIN},
};

static void append_list(const json_t *texts, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        buffer_append_format(out, "%s%s", i > 0 ? "," : "", text ? text : "");
    }
}

/* A NULL record is the line of titles. */
static void format_cell(const struct column *column, const json_t *record, struct buffer *out)
{
    const json_t *value = json_object_get(record, column->key);
    size_t size = json_string_length(value);

    buffer_truncate(out, 0);
    if (!record) {
        buffer_append_string(out, column->title);
    } else if (json_is_number(value) && column->kind == CELL_BYTES) {
        double bytes = json_number_value(value);
        buffer_append_format(out, "%.1f%c", bytes / (bytes < GIB ? MIB : GIB),
                             bytes < GIB ? 'M' : 'G');
    } else if (json_array_size(value) > 0) {
        append_list(value, out);
    } else if (json_is_number(value)) {
        buffer_append_format(out, "%.0f", json_number_value(value));
    } else if (size > 0) {
        buffer_append(out, json_string_value(value),
                      column->kind == CELL_JOB_ID ? size_min(size, ID_DIGITS_SHOWN) : size);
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
