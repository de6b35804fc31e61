#include "job/prompts/formats/text_check.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "job/prompts/formats/cells.h"
#include "job/prompts/formats/jsonl.h"
#include "job/prompts/formats/table_header.h"

enum {
    MAX_NAME_BYTES = 40
};

/* What the cells of a line are like, under one delimiter. */
struct line_shape {
    size_t cell_count;
    size_t filled_count;
    size_t name_count; /* cells that could name a column */
    size_t word_count; /* those of them without a space */
    bool has_known_name;
};

static struct cell without_quotes(struct cell cell)
{
    bool is_quoted = cell.size >= 2 && cell.text[0] == '"' && cell.text[cell.size - 1] == '"';
    return is_quoted ? (struct cell){cell.text + 1, cell.size - 2} : cell;
}

static bool is_name(struct cell cell)
{
    for (size_t i = 0; i < cell.size; i++) {
        if (!isalnum((unsigned char)cell.text[i]) && !strchr("_-. ", cell.text[i])) {
            return false;
        }
    }
    return cell.size > 0 && cell.size <= MAX_NAME_BYTES && isalpha((unsigned char)cell.text[0]);
}

static bool is_known_name(struct cell cell)
{
    static const char *const names[] = {"id", "prompt", "prompt_token_ids", "messages"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (cell.size == strlen(names[i]) && strncasecmp(cell.text, names[i], cell.size) == 0) {
            return true;
        }
    }
    return false;
}

static struct line_shape shape_of(const struct buffer *line, struct dialect dialect)
{
    struct line_shape shape = {0};
    struct cell rest = {line->data, line->size};
    struct cell cell;
    while (plain_cell_next(&rest, dialect, &cell)) {
        cell = without_quotes(cell);
        shape.cell_count++;
        shape.filled_count += cell.size > 0;
        shape.name_count += is_name(cell);
        shape.word_count += is_name(cell) && !memchr(cell.text, ' ', cell.size);
        shape.has_known_name = shape.has_known_name || is_known_name(cell);
    }
    return shape;
}

/* "id,prompt" is a header, and so is "id, prompt", but not "Be kind, prompt, and brief". */
static bool is_known_header(const struct buffer *line, char delimiter, bool is_first)
{
    struct line_shape tight = shape_of(line, (struct dialect){.delimiter = delimiter});
    if (tight.has_known_name) {
        return tight.cell_count > 1 || is_first;
    }

    struct dialect padded = {.delimiter = delimiter, .is_padded = true};
    struct line_shape shape = shape_of(line, padded);
    return is_first && shape.has_known_name && shape.word_count == shape.cell_count;
}

/* Prose rarely has tabs, but often has commas, so with those every cell must be a name. */
static bool may_start_table(struct line_shape shape, char delimiter)
{
    return shape.filled_count > 1 && (delimiter == '\t' || shape.name_count == shape.filled_count);
}

static bool refuse_table(char delimiter, struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT,
                     "this looks like a table; give --prompts-format %s, or --prompts-format txt "
                     "if each line is a prompt",
                     delimiter == '\t' ? "tsv" : "csv");
}

static bool check_for_table(struct text_check *check, const struct buffer *line,
                            struct error *error)
{
    if (check->line_count == 2 && check->delimiter) {
        struct line_shape shape = shape_of(line, (struct dialect){.delimiter = check->delimiter});
        if (shape.cell_count >= check->cell_count && shape.filled_count > 1) {
            return refuse_table(check->delimiter, error);
        }
    }

    bool is_first = check->line_count == 1;
    for (const char *at = CSV_DELIMITERS; *at; at++) {
        if (is_known_header(line, *at, is_first)) {
            return refuse_table(*at, error);
        }

        struct line_shape shape = shape_of(line, (struct dialect){.delimiter = *at});
        if (is_first && may_start_table(shape, *at)) {
            check->delimiter = *at;
            check->cell_count = shape.cell_count;
        }
    }
    return true;
}

/* An array of objects or strings, unlike "[INST] Hello". */
static bool opens_json_array(const char *line)
{
    if (line[0] != '[') {
        return false;
    }
    char next = line[1 + strspn(line + 1, " \t")];
    return next == '\0' || next == '{' || next == '"';
}

/* Below the first line, an object may be a prompt among others, unless it is plainly a row. */
static bool check_for_json(const char *line, bool is_first, struct error *error)
{
    line += strspn(line, " \t");
    if (is_first && opens_json_array(line)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this opens a JSON array; give --prompts-format json, or --prompts-format "
                         "txt if each line is a prompt");
    }
    if (line[0] != '{') {
        return true;
    }

    bool may_be_row = is_first || strstr(line, "\"prompt\"") || strstr(line, "\"messages\"");
    bool is_lone_brace = line[1 + strspn(line + 1, " \t")] == '\0';
    if (may_be_row && (is_lone_brace || jsonl_is_object(line))) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this looks like JSON; give --prompts-format jsonl for one object a "
                         "line, or --prompts-format txt if each line is a prompt");
    }
    return true;
}

bool text_check_line(struct text_check *check, const struct line_reader *lines, struct error *error)
{
    check->line_count++;
    if (check->line_count > TABLE_MAX_TITLE_RECORDS + 1) {
        return true;
    }

    bool ok = check_for_json(lines->text.data, check->line_count == 1, error) &&
              check_for_table(check, &lines->text, error);
    return ok || error_prefix(error, "line %" PRIu64, lines->number);
}
