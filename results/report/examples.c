#include "results/report/examples.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/render/conversation.h"

enum {
    MOST_EXAMPLES = 12,
    MOST_OUTPUTS = 1024, /* with many points there are fewer examples, but always one */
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

bool examples_begin(struct report *report, const Sheaf__Row *row,
                    const struct references *references)
{
    if (report->example_count == MOST_EXAMPLES ||
        report->example_count * report->point_count >= MOST_OUTPUTS) {
        return false;
    }
    if (report->examples == NULL) {
        report->examples = memory_allocate(MOST_EXAMPLES, sizeof *report->examples);
    }

    struct report_example *example = &report->examples[report->example_count++];
    example->id = memory_copy_string(row->id == NULL ? "" : row->id);
    example->outputs = memory_allocate(report->point_count, sizeof *example->outputs);
    if (row->has_prompt) {
        example->prompt = make_excerpt(row->prompt.data, row->prompt.len);
    } else if (row->messages_json != NULL) {
        struct buffer question = {0};
        conversation_append_question(&question, row->messages_json);
        example->prompt = make_excerpt(buffer_string(&question), question.size);
        buffer_free(&question);
    }
    if (references->count > 0) {
        example->reference = excerpt_references(references);
    }
    return true;
}

void examples_add(struct report *report, size_t place, const Sheaf__Result *result)
{
    struct report_output *output = &report->examples[report->example_count - 1].outputs[place];
    if (output->finish_reason != NULL) {
        return;
    }

    if (result->error != NULL) {
        const char *message = result->error->message == NULL ? "" : result->error->message;
        output->finish_reason = "error";
        output->excerpt = make_excerpt(message, strlen(message));
    } else {
        bool has_stopped = result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
        output->finish_reason = has_stopped ? "stop" : "length";
        output->excerpt = make_excerpt(result->text.data, result->text.len);
    }
}

static void drop_latest(struct report *report)
{
    struct report_example *example = &report->examples[--report->example_count];
    for (size_t i = 0; i < report->point_count; i++) {
        free(example->outputs[i].excerpt.text);
    }

    free(example->outputs);
    free(example->reference.text);
    free(example->prompt.text);
    free(example->id);
    *example = (struct report_example){0};
}

void examples_end(struct report *report)
{
    const struct report_output *outputs = report->examples[report->example_count - 1].outputs;
    for (size_t i = 0; i < report->point_count; i++) {
        if (outputs[i].finish_reason != NULL && strcmp(outputs[i].finish_reason, "error") != 0) {
            return;
        }
    }
    drop_latest(report);
}

void examples_free(struct report *report)
{
    while (report->example_count > 0) {
        drop_latest(report);
    }
    free(report->examples);
    report->examples = NULL;
}
