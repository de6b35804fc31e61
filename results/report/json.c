/* A report as JSON, with the fields of docs/reference/report.md. */
#include <math.h>

#include "base/json.h"
#include "results/report/report.h"

static json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static void put_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *estimate_json(const struct report_estimate *estimate, bool is_difference)
{
    json_t *entry = json_object();
    json_object_set_new(entry, "value", number_json(estimate->value));
    json_object_set_new(entry, "low", number_json(estimate->low));
    json_object_set_new(entry, "high", number_json(estimate->high));
    put_count(entry, "prompts", estimate->prompts);
    if (is_difference) {
        json_object_set_new(entry, "p", number_json(estimate->p_value));
        json_object_set_new(entry, "adjusted_p", number_json(estimate->adjusted_p_value));
        json_object_set_new(entry, "marked", json_boolean(estimate->is_marked));
    }
    return entry;
}

static json_t *estimates_json(const struct report_estimate *estimates, bool are_differences)
{
    json_t *object = json_object();
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        json_object_set_new(object, measure_get(id)->name,
                            estimate_json(&estimates[id], are_differences));
    }
    return object;
}

static json_t *confusion_json(const struct report_point *point, size_t label_count)
{
    json_t *table = json_array();
    for (size_t expected = 0; expected < label_count; expected++) {
        json_t *line = json_array();
        for (size_t given = 0; given <= label_count; given++) {
            json_array_append_new(line,
                                  json_integer((json_int_t)point->confusion[expected][given]));
        }
        json_array_append_new(table, line);
    }
    return table;
}

static json_t *cost_json(const struct cost *cost)
{
    return json_pack("{s:o, s:o}", "prompt_tokens", number_json(cost_prompt_tokens(cost)),
                     "completion_tokens", number_json(cost_completion_tokens(cost)));
}

static json_t *answers_json(const struct report_answers *answers)
{
    json_t *object = json_object();
    put_count(object, "count", answers->count);
    put_count(object, "failed", answers->failed);
    put_count(object, "cut", answers->cut);
    put_count(object, "not_found", answers->not_found);
    return object;
}

static json_t *best_json(const struct report *report)
{
    if (!report->has_best) {
        return json_null();
    }

    enum measure_id id = report->best_measure;
    json_t *rivals = json_array();
    for (size_t i = 0; i < report->point_count; i++) {
        const struct report_point *point = &report->points[i];
        if (i != report->best && !isnan(point->values[id].value) && !point->from_best.is_marked) {
            json_array_append_new(rivals, json_string(point->name));
        }
    }

    const struct report_point *best = &report->points[report->best];
    json_t *object = json_pack("{s:s, s:s}", "point", best->name, "measure", measure_get(id)->name);
    json_object_update_new(object, estimate_json(&best->values[id], false));
    json_object_set_new(object, "not_told_apart", rivals);
    return object;
}

static json_t *task_json(const struct report *report)
{
    json_t *k = report->pass_k > 0 ? json_integer((json_int_t)report->pass_k) : json_null();
    return json_pack("{s:o, s:s?}", "pass_at", k, "select", report->selection);
}

static json_t *point_json(const struct report *report, size_t place)
{
    const struct report_point *point = &report->points[place];
    json_t *object = json_pack("{s:s, s:s?, s:O, s:O}", "name", point->name, "group",
                               point->group[0] == '\0' ? NULL : point->group, "swept", point->swept,
                               "settings", point->settings);
    put_count(object, "seeds", point->seeds);
    put_count(object, "prompts", point->prompts);
    put_count(object, "count", point->count);
    put_count(object, "failed", point->failed);
    json_object_set_new(object, "cost", cost_json(&point->cost));

    json_object_set_new(object, "measures", estimates_json(point->values, false));
    json_object_set_new(object, "differences",
                        place == 0 ? json_null() : estimates_json(point->differences, true));
    bool is_behind = report->has_best && place != report->best;
    json_object_set_new(object, "from_best",
                        is_behind ? estimate_json(&point->from_best, true) : json_null());
    json_object_set_new(object, "answers", answers_json(&point->answers));
    json_object_set_new(object, "confusion",
                        report->label_count == 0 ? json_null()
                                                 : confusion_json(point, report->label_count));
    return object;
}

static json_t *references_json(const struct report *report)
{
    if (report->reference_count == 0) {
        return json_null();
    }

    json_t *labels = report->label_count == 0 ? json_null() : json_array();
    for (size_t i = 0; i < report->label_count; i++) {
        json_array_append_new(labels, json_string(report->labels[i]));
    }

    json_t *object = json_object();
    put_count(object, "count", report->reference_count);
    json_object_set_new(object, "labels", labels);
    json_object_set_new(object, "measures", estimates_json(report->references, false));
    return object;
}

static json_t *job_json(const struct report *report)
{
    json_t *object = json_pack("{s:s, s:s, s:s, s:s, s:s, s:b}", "model", report->model, "backend",
                               report->backend, "precision", report->precision, "sheaf_version",
                               report->sheaf_version, "digest", report->digest, "complete",
                               report->done == report->total);
    put_count(object, "rows", report->rows);
    put_count(object, "total", report->total);
    put_count(object, "done", report->done);
    put_count(object, "failed", report->failed);
    put_count(object, "completion_tokens", report->completion_tokens);
    return object;
}

static void append_and_release(struct buffer *out, const char *before, json_t *value)
{
    buffer_append_string(out, before);
    json_append(out, value);
    json_decref(value);
}

void report_append_json(const struct report *report, struct buffer *out)
{
    append_and_release(out, "{\"job\":", job_json(report));
    append_and_release(out, ",\"comparison\":",
                       report->comparison ? comparison_json(report->comparison) : json_null());
    append_and_release(out, ",\"references\":", references_json(report));
    append_and_release(out, ",\"task\":", task_json(report));
    append_and_release(out, ",\"best\":", best_json(report));

    /* One point at a time, since the tree of a large sweep would dwarf its text. */
    buffer_append_string(out, ",\"points\":[");
    for (size_t i = 0; i < report->point_count; i++) {
        append_and_release(out, i == 0 ? "" : ",", point_json(report, i));
    }
    buffer_append_string(out, "]}");
}
