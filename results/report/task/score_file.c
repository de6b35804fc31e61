#include "results/report/task/score_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json_scan.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "job/prompts/field_path.h"
#include "job/prompts/prompts.h"
#include "results/report/words.h"

struct score_file {
    const char *field;
    bool must_be_binary;
    json_t *points;
    const char *only_point; /* NULL if there are several */
    struct buffer cell;
};

/* The value as trimmed text; "" for a null. It lasts until the next call. */
static char *text_of_value(struct score_file *file, struct json_span value)
{
    struct buffer whole = {0};
    if (value.size > 0 && value.text[0] == '"') {
        json_span_append_text(&whole, value);
    } else if (!json_span_is(value, "null")) {
        buffer_append(&whole, value.text, value.size);
    }

    struct text text = words_trim((struct text){buffer_string(&whole), whole.size});
    buffer_truncate(&file->cell, 0);
    buffer_append(&file->cell, text.bytes, text.size);
    buffer_free(&whole);
    return file->cell.data;
}

/* A spreadsheet's column may be titled "Sample". */
static const char *find_field(struct score_file *file, const char *meta, const char *name)
{
    struct json_span found = {"", 0};
    struct json_member member;
    while (json_next_member(&meta, &member)) {
        if (strcasecmp(text_of_value(file, member.name), name) == 0) {
            found = member.value;
        }
    }
    return text_of_value(file, found);
}

static bool read_point(struct score_file *file, const char *meta, uint32_t *out,
                       struct error *error)
{
    const char *name = find_field(file, meta, "point");
    if (name[0] == '\0' && file->only_point == NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         "it needs a \"point\", as `sheaf export` gives it: the job has several");
    }

    const json_t *number = json_object_get(file->points, name[0] == '\0' ? file->only_point : name);
    if (number != NULL) {
        *out = (uint32_t)json_integer_value(number);
        return true;
    }

    struct suggestion suggestion = suggest_start(name);
    const char *known = NULL;
    json_t *value = NULL;
    json_object_foreach (file->points, known, value) {
        suggest_offer(&suggestion, known);
    }
    return suggest_fail(&suggestion, "point", ERROR_BAD_INPUT, error);
}

/* A data frame may have made 1 into 1.0. */
static bool read_sample(struct score_file *file, const char *meta, uint32_t *out,
                        struct error *error)
{
    const char *text = find_field(file, meta, "sample");
    char *end = NULL;
    double number = strtod(text, &end);
    if (*end != '\0' || number != floor(number) || number < 0 || number > UINT32_MAX) {
        return error_set(error, ERROR_BAD_INPUT, "the sample \"%.40s\" is no whole number from 0",
                         text);
    }
    *out = (uint32_t)number;
    return true;
}

static bool may_have_thousands_mark(const char *text, const char *comma)
{
    text += strspn(text, "+-");
    return text[0] != '0' && comma - text <= 3 && strlen(comma) == strlen(",000");
}

static bool parse_score(char *text, double *out, struct error *error)
{
    if (text[0] == '\0' || strcasecmp(text, "NA") == 0) {
        *out = NAN;
        return true;
    }
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *out = strcasecmp(text, "true") == 0;
        return true;
    }

    char *comma = strchr(text, ',');
    if (comma != NULL && may_have_thousands_mark(text, comma)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the comma of \"%.40s\" may be a decimal or a thousands mark; write the "
                         "score with a decimal point alone",
                         text);
    }

    char *spelling = memory_copy_string(text);
    if (comma != NULL) {
        spelling[comma - text] = '.';
    }
    char *end = NULL;
    *out = strtod(spelling, &end);
    bool is_number = *end == '\0' && !(fabs(*out) > 1e100);
    free(spelling);
    return is_number ||
           error_set(error, ERROR_BAD_INPUT,
                     "the score \"%.40s\" is not true, false or a number within 1e100 of 0", text);
}

static bool read_score(struct score_file *file, const char *meta, double *out, struct error *error)
{
    struct buffer value = {0};
    buffer_append_string(&value, meta);
    char *steps = memory_format(".%s", file->field);
    bool is_found = *field_path_follow(&value, steps) == '\0';
    char *text = text_of_value(file, is_found ? json_span_of(&value) : (struct json_span){"", 0});
    free(steps);
    buffer_free(&value);

    if (!parse_score(text, out, error)) {
        return false;
    }
    return !file->must_be_binary || isnan(*out) || *out == 0 || *out == 1 ||
           error_set(error, ERROR_BAD_INPUT, "--match score needs 0, 1, true or false, not %s",
                     text);
}

static bool add_row(struct score_file *file, const Sheaf__Row *row, struct ratings *out,
                    struct error *error)
{
    if (row->error != NULL) {
        return error_set(error, ERROR_BAD_INPUT, "%s", row->error->message);
    }

    const char *meta = row->meta_json == NULL ? "{}" : row->meta_json;
    struct rated result = {.id = row->id};
    struct rating rating = {.line = row->line > 0 ? row->line : row->index + 1};
    bool ok = read_point(file, meta, &result.point_id, error) &&
              read_sample(file, meta, &result.sample, error) &&
              read_score(file, meta, &rating.value, error) &&
              ratings_add(out, result, rating, error);
    return ok || error_prefix(error, "line %" PRIu64, rating.line);
}

/* The reader of prompts needs a field to make the prompt from. Naming one also makes it leave alone
 * such fields as `settings`, which a file made from an export has. */
static struct job_spec *spec_for(const char *path, const char *field, struct error *error)
{
    const char *const keys[][2] = {
        {"prompts", path}, {"id_field", "id"}, {"prompt_field", "id"}, {"reference_field", field}};

    struct job_spec *spec = job_spec_create();
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        json_t *value = json_string_nocheck(keys[i][1]);
        bool ok = job_spec_set(spec, keys[i][0], value, NULL, error);
        json_decref(value);
        if (!ok) {
            job_spec_free(spec);
            return NULL;
        }
    }
    return spec;
}

static bool add_rows(struct score_file *file, const char *path, struct ratings *out,
                     struct error *error)
{
    struct job_spec *spec = spec_for(path, file->field, error);
    struct prompt_reader *reader = spec == NULL ? NULL : prompt_reader_open(spec, NULL, error);

    const Sheaf__Row *row = NULL;
    bool ok = reader != NULL && prompt_reader_next(reader, &row, error);
    while (ok && row != NULL) {
        ok = (add_row(file, row, out, error) || error_prefix(error, "%s", path)) &&
             prompt_reader_next(reader, &row, error);
    }

    prompt_reader_close(reader);
    job_spec_free(spec);
    return ok;
}

static bool confirm_results(struct reader *job, uint32_t first_point, struct ratings *ratings,
                            struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = reader_next(job, &result, error);
    while (ok && result != NULL) {
        struct rated rated = {result->id, first_point + result->point_id, result->sample};
        ok = ratings_confirm(ratings, rated, error) && reader_next(job, &result, error);
    }
    reader_rewind(job);
    return ok;
}

bool score_file_read(const char *path, const struct report_options *options, struct reader *job,
                     uint32_t first_point, struct ratings *out, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(job);
    struct score_file file = {
        .field = options->score_field == NULL ? "score" : options->score_field,
        .must_be_binary = options->has_match && options->match == MATCH_SCORE,
        .points = ratings_number_points(header, first_point),
        .only_point = header->n_points == 1 ? header->points[0]->name : NULL,
    };

    bool ok = (add_rows(&file, path, out, error) || error_prefix(error, "--scores")) &&
              confirm_results(job, first_point, out, error) &&
              (ratings_check_confirmed(out, error) || error_prefix(error, "--scores: %s", path));

    json_decref(file.points);
    buffer_free(&file.cell);
    return ok;
}
