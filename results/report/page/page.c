/* The page is a fixed template around one JSON object, from which its scripts draw everything:
 *
 *   {"report": what --json prints, "measures": [...], "examples": [...], ...}
 *
 * So users' text enters the page in one place, and needs one kind of escaping. */
#include "results/report/page/page.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "results/report/page/template.h"
#include "results/report/report.h"

static json_t *describe_measures(const struct report *report)
{
    json_t *measures = json_array();
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        if (!report->has_measure[id]) {
            continue;
        }

        const struct measure *measure = measure_get(id);
        json_t *entry =
            json_pack("{s:s, s:s, s:s, s:b, s:b, s:b}", "name", measure->name, "label",
                      measure->label, "help", measure->help, "isShare", measure_is_share(measure),
                      "mayBeLog", measure->kind == MEASURE_KIND_EXPONENTIAL, "isReal",
                      measure->kind == MEASURE_KIND_REAL);
        json_array_append_new(measures, entry);
    }
    return measures;
}

static json_t *describe_excerpt(struct report_excerpt excerpt)
{
    if (excerpt.text == NULL) {
        return json_null();
    }
    return json_pack("{s:s, s:b}", "text", excerpt.text, "isCut", excerpt.is_cut);
}

static json_t *describe_output(const struct report_output *output)
{
    if (output->finish_reason == NULL) {
        return json_null();
    }

    json_t *described = json_pack("{s:s, s:o}", "finishReason", output->finish_reason, "excerpt",
                                  describe_excerpt(output->excerpt));
    if (output->excerpt.is_cut) {
        struct hash_text hash = hash_format((struct hash){.low = output->hash});
        json_object_set_new(described, "hash", json_string(hash.digits));
    }
    if (output->prompt.text != NULL) {
        json_object_set_new(described, "prompt", describe_excerpt(output->prompt));
    }
    if (output->graded > 0) {
        json_object_set_new(described, "right", json_real(output->right));
        json_object_set_new(described, "graded", json_real(output->graded));
    }
    if (isfinite(output->score)) {
        json_object_set_new(described, "score", json_real(output->score));
    }
    return described;
}

static json_t *describe_example(const struct report_example *example, size_t point_count)
{
    json_t *outputs = json_array();
    for (size_t i = 0; i < point_count; i++) {
        json_array_append_new(outputs, describe_output(&example->outputs[i]));
    }
    return json_pack("{s:s, s:o, s:o, s:o}", "id", example->id, "prompt",
                     describe_excerpt(example->prompt), "reference",
                     describe_excerpt(example->reference), "outputs", outputs);
}

static json_t *describe_differing(const struct report_differing_rows *rows)
{
    return json_pack("{s:I, s:I}", "count", (json_int_t)rows->count, "kept",
                     (json_int_t)rows->kept);
}

static json_t *describe_sample(const struct report *report)
{
    return json_pack("{s:I, s:o, s:o}", "openingCount", (json_int_t)report->opening_count,
                     "byGrade", describe_differing(&report->differing_in_grade), "byText",
                     describe_differing(&report->differing_in_text));
}

static json_t *describe_remarks(const struct report *report)
{
    const struct comparison *comparison = report->comparison;
    json_t *sentences = json_array();
    for (size_t i = 0; comparison != NULL && i < ROW_REMARK_COUNT; i++) {
        if (comparison->remarks[i].count > 0) {
            char *sentence = comparison_describe_rows(&comparison->remarks[i]);
            json_array_append_new(sentences, json_string(sentence));
            free(sentence);
        }
    }
    json_array_extend(sentences, report->warnings);
    return sentences;
}

static void append_member(struct buffer *out, const char *key, json_t *value)
{
    buffer_append_format(out, ",\"%s\":", key);
    json_append(out, value);
    json_decref(value);
}

static void append_data(struct buffer *out, const struct report *report)
{
    json_t *examples = json_array();
    for (size_t i = 0; i < report->example_count; i++) {
        const struct report_example *example = &report->examples[i];
        json_array_append_new(examples, describe_example(example, report->point_count));
    }

    buffer_append_string(out, "{\"report\":");
    report_append_json(report, out);
    append_member(out, "measures", describe_measures(report));
    append_member(out, "examples", examples);
    append_member(out, "sample", describe_sample(report));
    append_member(out, "remarks", describe_remarks(report));
    buffer_append_byte(out, '}');
}

/* Only "<" can end a script element or change how it is read. In JSON it occurs only within
 * strings, where an escape stands for it. */
static void append_within_script(struct buffer *out, const struct buffer *json)
{
    for (size_t i = 0; i < json->size; i++) {
        if (json->data[i] == '<') {
            buffer_append_string(out, "\\u003c");
        } else {
            buffer_append_byte(out, json->data[i]);
        }
    }
}

void page_append(struct buffer *out, const struct report *report)
{
    struct buffer data = {0};
    append_data(&data, report);

    buffer_append_string(out, (const char *)page_before_data);
    append_within_script(out, &data);
    buffer_append_string(out, (const char *)page_after_data);

    buffer_free(&data);
}
