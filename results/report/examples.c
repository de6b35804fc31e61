#include "results/report/examples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/render/conversation.h"

enum {
    MOST_OPENING_ROWS = 12,
    MOST_OPENING_OUTPUTS = 1024, /* with many points there are fewer rows, but always one */

    /* For each kind of difference. */
    MOST_DIFFERING_ROWS = 1000,
    MOST_DIFFERING_BYTES = 2 << 20,

    OUTPUT_BYTES = 100, /* what one takes in the page besides its text */
    EXCERPT_BYTES = 2000,
};

static struct report_excerpt make_excerpt(const void *bytes, size_t size)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, bytes, size);
    size_t kept = utf8_valid_prefix(buffer_string(&valid), size_min(valid.size, EXCERPT_BYTES));

    struct buffer text = {0};
    for (size_t i = 0; i < kept; i++) {
        if (valid.data[i] == '\0') {
            buffer_append_string(&text, "\uFFFD");
        } else {
            buffer_append_byte(&text, valid.data[i]);
        }
    }

    struct report_excerpt excerpt = {.text = buffer_take(&text), .is_cut = kept < valid.size};
    buffer_free(&valid);
    return excerpt;
}

static struct report_excerpt excerpt_references(const struct references *references)
{
    struct buffer lines = {0};
    for (size_t i = 0; i < references->count; i++) {
        buffer_append_string(&lines, i > 0 ? "\n" : "");
        buffer_append(&lines, references->texts[i].bytes, references->texts[i].size);
    }

    struct report_excerpt excerpt = make_excerpt(lines.data, lines.size);
    buffer_free(&lines);
    return excerpt;
}

/* Either may be NULL. */
static struct report_excerpt excerpt_prompt(const ProtobufCBinaryData *prompt,
                                            const char *messages_json)
{
    if (prompt != NULL) {
        return make_excerpt(prompt->data, prompt->len);
    }
    if (messages_json == NULL) {
        return (struct report_excerpt){0};
    }

    struct buffer question = {0};
    conversation_append_question(&question, messages_json);
    struct report_excerpt excerpt = make_excerpt(buffer_string(&question), question.size);
    buffer_free(&question);
    return excerpt;
}

static uint64_t hash_prompt(ProtobufCBinaryData prompt, const char *messages_json)
{
    return messages_json == NULL ? hash_bytes(prompt.data, prompt.len).low
                                 : hash_bytes(messages_json, strlen(messages_json)).low;
}

static bool is_opening(const struct report *report)
{
    return report->opening_count < MOST_OPENING_ROWS &&
           report->opening_count * report->point_count < MOST_OPENING_OUTPUTS;
}

static bool has_room(const struct report_differing_rows *rows)
{
    return rows->kept < MOST_DIFFERING_ROWS && rows->kept_bytes < MOST_DIFFERING_BYTES;
}

void examples_begin(struct report *report, const Sheaf__Row *row,
                    const struct references *references)
{
    report->has_open_example = report->point_count > 1 || is_opening(report);
    if (!report->has_open_example) {
        return;
    }

    report->examples = memory_grow(report->examples, &report->example_capacity,
                                   report->example_count + 1, sizeof *report->examples);
    struct report_example *example = &report->examples[report->example_count++];
    *example = (struct report_example){0};
    example->id = memory_copy_string(row->id == NULL ? "" : row->id);
    example->outputs = memory_allocate(report->point_count, sizeof *example->outputs);
    example->prompt = excerpt_prompt(row->has_prompt ? &row->prompt : NULL, row->messages_json);
    example->prompt_hash = hash_prompt(row->prompt, row->messages_json);
    if (references->count > 0) {
        example->reference = excerpt_references(references);
    }
}

static struct report_output *open_output(struct report *report, size_t place)
{
    return report->has_open_example ? &report->examples[report->example_count - 1].outputs[place]
                                    : NULL;
}

struct report_output examples_make_output(const Sheaf__Result *result)
{
    if (result->error != NULL) {
        const char *message = result->error->message == NULL ? "" : result->error->message;
        return (struct report_output){.finish_reason = "error",
                                      .excerpt = make_excerpt(message, strlen(message))};
    }

    bool has_stopped = result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    return (struct report_output){
        .finish_reason = has_stopped ? "stop" : "length",
        .excerpt = make_excerpt(result->text.data, result->text.len),
        .hash = hash_bytes(result->text.data, result->text.len).low,
    };
}

void examples_add(struct report *report, size_t place, const Sheaf__Result *result)
{
    struct report_output *output = open_output(report, place);
    if (output == NULL || output->finish_reason != NULL) {
        return;
    }

    *output = examples_make_output(result);
    const struct report_example *example = &report->examples[report->example_count - 1];
    if (hash_prompt(result->prompt, result->messages_json) != example->prompt_hash) {
        output->prompt =
            excerpt_prompt(result->has_prompt ? &result->prompt : NULL, result->messages_json);
    }
}

void examples_replace(struct report *report, size_t place, const struct report_output *selected)
{
    struct report_output *output = open_output(report, place);
    if (output != NULL) {
        free(output->excerpt.text);
        output->finish_reason = selected->finish_reason;
        output->hash = selected->hash;
        output->excerpt = selected->excerpt;
        output->excerpt.text = memory_copy_string(selected->excerpt.text);
    }
}

void examples_grade(struct report *report, size_t place, const struct sums *sums)
{
    struct report_output *output = open_output(report, place);
    if (output == NULL) {
        return;
    }

    output->graded = sums->of[SUM_GRADED];
    output->right = sums->of[SUM_RIGHT];
    output->score = sums->of[SUM_SCORED] > 0 ? sums->of[SUM_SCORE] / sums->of[SUM_SCORED] : NAN;
}

static void drop_latest(struct report *report)
{
    struct report_example *example = &report->examples[--report->example_count];
    for (size_t i = 0; i < report->point_count; i++) {
        free(example->outputs[i].excerpt.text);
        free(example->outputs[i].prompt.text);
    }

    free(example->outputs);
    free(example->reference.text);
    free(example->prompt.text);
    free(example->id);
    *example = (struct report_example){0};
}

/* The count that the row belongs in, or NULL if the points agree. */
static struct report_differing_rows *classify(struct report *report,
                                              const struct report_output *outputs)
{
    const struct report_output *first = NULL;
    struct report_differing_rows *kind = NULL;
    for (size_t i = 0; i < report->point_count; i++) {
        const struct report_output *output = &outputs[i];
        if (output->finish_reason == NULL) {
            continue;
        }

        first = first == NULL ? output : first;
        if (output->right * first->graded != first->right * output->graded ||
            islessgreater(output->score, first->score)) {
            return &report->differing_in_grade;
        }
        kind = output->hash != first->hash ? &report->differing_in_text : kind;
    }
    return kind;
}

static size_t excerpt_bytes(struct report_excerpt excerpt)
{
    return excerpt.text == NULL ? 0 : strlen(excerpt.text);
}

static size_t example_bytes(const struct report_example *example, size_t point_count)
{
    size_t bytes =
        strlen(example->id) + excerpt_bytes(example->prompt) + excerpt_bytes(example->reference);
    for (size_t i = 0; i < point_count; i++) {
        bytes += OUTPUT_BYTES + excerpt_bytes(example->outputs[i].excerpt) +
                 excerpt_bytes(example->outputs[i].prompt);
    }
    return bytes;
}

static bool has_text(const struct report_output *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (outputs[i].finish_reason != NULL && strcmp(outputs[i].finish_reason, "error") != 0) {
            return true;
        }
    }
    return false;
}

void examples_end(struct report *report)
{
    if (!report->has_open_example) {
        return;
    }

    report->has_open_example = false;
    const struct report_example *example = &report->examples[report->example_count - 1];
    if (!has_text(example->outputs, report->point_count)) {
        drop_latest(report);
        return;
    }

    bool is_kept = is_opening(report);
    report->opening_count += is_kept;

    struct report_differing_rows *kind = classify(report, example->outputs);
    if (kind != NULL) {
        is_kept |= has_room(kind);
        kind->count++;
        kind->kept += is_kept;
        kind->kept_bytes += is_kept ? example_bytes(example, report->point_count) : 0;
    }
    if (!is_kept) {
        drop_latest(report);
    }
}

void examples_free(struct report *report)
{
    while (report->example_count > 0) {
        drop_latest(report);
    }
    free(report->examples);
    report->examples = NULL;
}
