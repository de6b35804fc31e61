#include "results/report/task/judgement.h"

#include <assert.h>

#include "base/json_scan.h"
#include "results/export/field_list.h"

/* A result's `meta` may hold numbers that jansson refuses, so only these members are parsed. */
static json_t *parse_member(const char *object, const char *name)
{
    struct json_span value = field_list_find(object, name);
    return json_loadb(value.text, value.size, JSON_DECODE_ANY, NULL);
}

static bool add_result(const Sheaf__Result *judged, const json_t *points, struct ratings *out,
                       struct error *error)
{
    struct json_span source = field_list_find(judged->meta_json, "source");
    assert(source.size > 0);
    json_t *id = parse_member(source.text, "id");
    json_t *point = parse_member(source.text, "point");
    json_t *sample = parse_member(source.text, "sample");

    struct rated result = {
        .id = json_string_value(id),
        .point_id = (uint32_t)json_integer_value(json_object_get(points, json_string_value(point))),
        .sample = (uint32_t)json_integer_value(sample),
    };
    struct rating rating = {judged->logprob, judged->completion_tokens, judged->index + 1};
    bool ok = ratings_add(out, result, rating, error);

    json_decref(sample);
    json_decref(point);
    json_decref(id);
    return ok;
}

static bool add_results(struct reader *judged, const json_t *points, struct ratings *out,
                        struct error *error)
{
    const Sheaf__Totals *totals = reader_header(judged)->totals;
    const Sheaf__Result *result = NULL;
    bool ok = reader_next(judged, &result, error);
    if (ok && result != NULL && totals->failed == totals->done) {
        return error_set(error, ERROR_BAD_INPUT, "it could score no text: %s",
                         result->error->message);
    }

    while (ok && result != NULL) {
        ok = (result->error != NULL || add_result(result, points, out, error)) &&
             reader_next(judged, &result, error);
    }
    return ok;
}

bool judgement_read(const struct report_judge *judge, struct reader *job, uint32_t first_point,
                    struct ratings *out, struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(job);
    if (header->totals->failed == header->totals->done) {
        return true;
    }

    json_t *points = ratings_number_points(header, first_point);
    struct reader *judged = judge->score(judge->context, job, error);
    bool ok = judged != NULL && add_results(judged, points, out, error);
    reader_close(judged);
    json_decref(points);
    return ok || error_prefix(error, "--judge");
}
