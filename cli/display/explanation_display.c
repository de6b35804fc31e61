#include "cli/display/explanation_display.h"

#include <stdio.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "cli/display/terminal.h"

enum {
    LABEL_WIDTH = sizeof "survivors" - 1,
    NUMBER_WIDTH = sizeof "1.0e-100" - 1,
    COLUMN_GAP = 2,
};

/* Below this, four decimals would say too little. */
static const double smallest_fixed = 0.001;

static const char *const kind_names[] = {
    [EXPLANATION_MODEL] = "model",
    [EXPLANATION_STAGE] = "source",
    [EXPLANATION_RULE] = "rule",
};

static int column_width(const struct explanation_step *step)
{
    return (int)size_max(strlen(step->name), NUMBER_WIDTH) + COLUMN_GAP;
}

static void print_quoted(const struct buffer *text)
{
    terminal_write_quoted(stdout, buffer_string(text), text->size);
}

static void print_heading(const struct explanation *explanation)
{
    printf("%*s", LABEL_WIDTH, "id");
    for (size_t i = 0; i < explanation->step_count; i++) {
        printf("%*s", column_width(&explanation->steps[i]), explanation->steps[i].name);
    }
    puts("    token");
}

static void print_probability(const struct explanation_step *step, token_id id)
{
    double probability = step->probabilities[id];
    if (!step->survives[id]) {
        printf("%*s", column_width(step), "-");
    } else if (probability < smallest_fixed) {
        printf("%*.1e", column_width(step), probability);
    } else {
        printf("%*.4f", column_width(step), probability);
    }
}

static bool is_chosen(const struct explainer_report *report, const struct explained_token *token)
{
    return report->has_choice && token->id == report->choice;
}

/* The token comes last, so that its width on the screen cannot shift a column. */
static void print_token(const struct explainer_report *report, const struct explained_token *token)
{
    printf("%*d", LABEL_WIDTH, token->id);
    for (size_t i = 0; i < report->explanation.step_count; i++) {
        print_probability(&report->explanation.steps[i], token->id);
    }
    printf("  %c ", is_chosen(report, token) ? '*' : ' ');
    print_quoted(&token->text);
    putchar('\n');
}

static void print_totals(const struct explanation *explanation)
{
    printf("\n%*s", LABEL_WIDTH, "survivors");
    for (size_t i = 0; i < explanation->step_count; i++) {
        printf("%*zu", column_width(&explanation->steps[i]), explanation->steps[i].survivor_count);
    }
    printf("\n%*s", LABEL_WIDTH, "entropy");
    for (size_t i = 0; i < explanation->step_count; i++) {
        printf("%*.4f", column_width(&explanation->steps[i]), explanation->steps[i].entropy);
    }
    puts("    nats");
}

static void print_choice(const struct explainer_report *report)
{
    const struct explanation *explanation = &report->explanation;
    if (explanation->is_drawn) {
        bool is_alone = explanation->steps[explanation->step_count - 1].survivor_count == 1 &&
                        !explanation->has_random_rule;
        puts(is_alone ? "\n* the only token left, whatever the seed" : "\n* drawn with this seed");
        return;
    }

    printf("\n* the first token of the best result of %s:\n", explanation->search);
    for (size_t i = 0; i < report->result_count; i++) {
        const struct explained_result *result = &report->results[i];
        if (result->has_score) {
            printf("  score %.4f", result->score);
        }
        printf("  logprob %.4f  ", result->logprob);
        print_quoted(&result->text);
        putchar('\n');
    }
}

void explanation_display_table(const struct explainer_report *report)
{
    print_heading(&report->explanation);
    for (size_t i = 0; i < report->token_count; i++) {
        print_token(report, &report->tokens[i]);
    }
    print_totals(&report->explanation);
    if (report->has_choice) {
        print_choice(report);
    }
}

static void append_steps(struct buffer *out, const struct explanation *explanation)
{
    for (size_t i = 0; i < explanation->step_count; i++) {
        const struct explanation_step *step = &explanation->steps[i];
        buffer_append_format(
            out,
            "%s{\"name\":\"%s\",\"kind\":\"%s\",\"survivors\":%zu,\"entropy\":", i > 0 ? "," : "",
            step->name, kind_names[step->kind], step->survivor_count);
        json_append_double(out, step->entropy);
        buffer_append_byte(out, '}');
    }
}

static void append_tokens(struct buffer *out, const struct explainer_report *report)
{
    for (size_t i = 0; i < report->token_count; i++) {
        const struct explained_token *token = &report->tokens[i];
        buffer_append_format(out, "%s{\"id\":%d,\"text\":", i > 0 ? "," : "", token->id);
        json_append_string(out, buffer_string(&token->text), token->text.size);

        buffer_append_string(out, ",\"probabilities\":[");
        for (size_t j = 0; j < report->explanation.step_count; j++) {
            buffer_append_string(out, j > 0 ? "," : "");
            json_append_double(out, report->explanation.steps[j].probabilities[token->id]);
        }
        buffer_append_string(out, "]}");
    }
}

static void append_results(struct buffer *out, const struct explainer_report *report)
{
    for (size_t i = 0; i < report->result_count; i++) {
        const struct explained_result *result = &report->results[i];
        buffer_append_format(out, "%s{\"text\":", i > 0 ? "," : "");
        json_append_string(out, buffer_string(&result->text), result->text.size);
        buffer_append_string(out, ",\"logprob\":");
        json_append_double(out, result->logprob);
        if (result->has_score) {
            buffer_append_string(out, ",\"score\":");
            json_append_double(out, result->score);
        }
        buffer_append_byte(out, '}');
    }
}

void explanation_display_json(const struct explainer_report *report)
{
    struct buffer out = {0};
    buffer_append_format(&out, "{\"search\":\"%s\",\"steps\":[", report->explanation.search);
    append_steps(&out, &report->explanation);
    buffer_append_string(&out, "],\"tokens\":[");
    append_tokens(&out, report);
    buffer_append_string(&out, "],\"results\":[");
    append_results(&out, report);

    if (report->has_choice) {
        buffer_append_format(&out, "],\"chosen\":%d}", report->choice);
    } else {
        buffer_append_string(&out, "],\"chosen\":null}");
    }
    terminal_print_json(out.data);
    buffer_free(&out);
}
