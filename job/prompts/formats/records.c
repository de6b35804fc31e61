#include "job/prompts/formats/records.h"

#include <assert.h>
#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/row.h"

enum {
    /* The lines after a bad quote are parsed again. Past this many row limits, the file fails. */
    REREAD_FACTOR = 64,
    /* libcsv grows a cell by a fixed step. */
    CELL_STEP_BYTES = 1 << 15,
    STRICT_OPTIONS = CSV_STRICT | CSV_REPALL_NL,
};

struct parse {
    struct csv_parser parser;
    struct record_reader *reader;
    struct dialect dialect;
    bool is_complete;
};

static void end_cell(void *text, size_t size, void *context)
{
    struct record_reader *reader = ((struct parse *)context)->reader;
    buffer_append(&reader->cells, size > 0 ? text : "", size);

    reader->cell_ends = memory_grow(reader->cell_ends, &reader->cell_capacity,
                                    reader->cell_count + 1, sizeof *reader->cell_ends);
    reader->cell_ends[reader->cell_count++] = reader->cells.size;
    buffer_append_byte(&reader->cells, '\0');
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((struct parse *)context)->is_complete = true;
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static int is_nothing(unsigned char byte)
{
    (void)byte;
    return false;
}

/* False at a stray quote in a quoted cell. In any other cell a quote is just text, as in 5" nail,
 * though libcsv's strict mode refuses both. */
static bool parse_line(struct parse *parse, const char *line, size_t size)
{
    struct csv_parser *parser = &parse->parser;
    size_t done = csv_parse(parser, line, size, end_cell, end_record, parse);

    while (done < size && !parser->quoted) {
        assert(csv_error(parser) == CSV_EPARSE);
        csv_set_opts(parser, CSV_REPALL_NL);
        done += csv_parse(parser, line + done, 1, end_cell, end_record, parse);
        csv_set_opts(parser, STRICT_OPTIONS);
        done += csv_parse(parser, line + done, size - done, end_cell, end_record, parse);
    }
    return done == size;
}

static bool read_ahead(struct record_reader *reader, struct error *error)
{
    struct line_reader *lines = &reader->lines;
    if (lines->at_end) {
        return true;
    }
    if (!line_reader_next_any(lines, error)) {
        return false;
    }

    if (!lines->at_end) {
        /* One more byte keeps a line that was cut at the limit over it. */
        buffer_append(&reader->ahead, buffer_string(&lines->text), lines->text.size);
        buffer_append_string(&reader->ahead, lines->too_long ? " \n" : "\n");
    }
    return true;
}

static size_t line_end(const struct record_reader *reader, size_t start)
{
    const char *text = reader->ahead.data;
    const char *line_feed = memchr(text + start, '\n', reader->ahead.size - start);
    return (size_t)(line_feed - text) + 1;
}

bool record_refuse_quotes(struct record_reader *reader, struct dialect dialect, const char *cause,
                          struct error *error)
{
    size_t first_end = line_end(reader, reader->start);
    reader->reread_bytes += reader->end - first_end;
    reader->end = first_end;
    reader->last_line = reader->line;
    reader->cell_count = 0;
    error_set(&reader->flaw, ERROR_BAD_ROW,
              "%s; put quotes around the whole cell, and double each quote inside it%s", cause,
              dialect.delimiter == '\t'
                  ? "; if quotes in this file are just text, give --prompts-format raw-tsv"
                  : "");

    return reader->reread_bytes < (size_t)PROMPT_ROW_LIMIT_BYTES * REREAD_FACTOR ||
           error_set(error, ERROR_BAD_INPUT, "line %" PRIu64 ": too many quotes are left open",
                     reader->line);
}

static bool refuse_size(struct record_reader *reader, struct error *error)
{
    if (reader->last_line == reader->line) {
        line_refuse_size(&reader->flaw);
        return true;
    }

    /* Nothing tells whether the lines that follow are rows or a part of this one. */
    return error_set(error, ERROR_BAD_INPUT,
                     "line %" PRIu64 ": a quoted cell runs past the limit of %d MiB for a row; is "
                     "its closing quote missing?",
                     reader->line, PROMPT_ROW_LIMIT_BYTES >> 20);
}

static bool parse_record(struct parse *parse, struct error *error)
{
    struct record_reader *reader = parse->reader;
    while (!parse->is_complete) {
        size_t start = reader->end;
        if (start == reader->ahead.size && !read_ahead(reader, error)) {
            return false;
        }
        if (start == reader->ahead.size) {
            reader->at_end = start == reader->start;
            return reader->at_end ||
                   record_refuse_quotes(reader, parse->dialect, "a quote is never closed", error);
        }

        reader->end = line_end(reader, start);
        reader->last_line++;
        if (reader->end - reader->start > PROMPT_ROW_LIMIT_BYTES + 1) {
            return refuse_size(reader, error);
        }
        if (!parse_line(parse, reader->ahead.data + start, reader->end - start)) {
            bool is_first = start == reader->start;
            const char *cause = is_first ? "text follows a closing quote" : "a quote is not closed";
            return record_refuse_quotes(reader, parse->dialect, cause, error);
        }
    }
    return true;
}

bool record_read(struct record_reader *reader, struct dialect dialect, struct error *error)
{
    reader->line = reader->passed_lines + 1;
    reader->last_line = reader->passed_lines;
    reader->end = reader->start;
    reader->cell_count = 0;
    reader->flaw.code = ERROR_NONE;
    buffer_truncate(&reader->cells, 0);

    struct parse parse = {.reader = reader, .dialect = dialect};
    csv_init(&parse.parser, STRICT_OPTIONS);
    csv_set_delim(&parse.parser, (unsigned char)dialect.delimiter);
    csv_set_space_func(&parse.parser, dialect.is_padded ? is_space : is_nothing);
    if (dialect.is_raw) {
        /* libcsv must have a quote, and no line holds this one. */
        csv_set_quote(&parse.parser, '\r');
    }
    csv_set_blk_size(&parse.parser, CELL_STEP_BYTES);

    bool ok = parse_record(&parse, error);
    csv_free(&parse.parser);
    return ok;
}

void record_pass(struct record_reader *reader)
{
    reader->start = reader->end;
    reader->passed_lines = reader->last_line;

    size_t rest = reader->ahead.size - reader->start;
    if (reader->start > rest) {
        memmove(reader->ahead.data, reader->ahead.data + reader->start, rest);
        buffer_truncate(&reader->ahead, rest);
        reader->start = 0;
        reader->end = 0;
    }
}

struct cell record_cell(const struct record_reader *reader, size_t index)
{
    assert(index < reader->cell_count);
    size_t start = index == 0 ? 0 : reader->cell_ends[index - 1] + 1;
    return (struct cell){reader->cells.data + start, reader->cell_ends[index] - start};
}

struct cell record_source(const struct record_reader *reader)
{
    return (struct cell){buffer_string(&reader->ahead) + reader->start,
                         reader->end - reader->start};
}

size_t record_filled_count(const struct record_reader *reader)
{
    size_t count = 0;
    for (size_t i = 0; i < reader->cell_count; i++) {
        count += cell_trim(record_cell(reader, i)).size > 0;
    }
    return count;
}

void record_reader_free(struct record_reader *reader)
{
    buffer_free(&reader->lines.text);
    buffer_free(&reader->cells);
    free(reader->cell_ends);
    buffer_free(&reader->ahead);
}
