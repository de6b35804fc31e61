#include "cli/flags/task_flags.h"

#include <stdlib.h>
#include <string.h>

#include "results/report/task/selector.h"

static const struct flag flags[] = {
    {"extract", "REGEX", "the answer is the first group of this pattern's last match in a text"},
    {"extract-field", "PATH", "the answer is this member of the JSON that a text holds"},
    {"match", FLAG_CHOICES,
     "when an answer is right (default: number if the reference is one, or else normalised)"},
    {"accept-cut", NULL, "grade texts that reached max_tokens, which otherwise count as wrong"},
    {"pass-at", "K", "the k of pass@k (default: all the samples of a prompt)"},
    {"select", FLAG_CHOICES, "score only the best of a prompt's samples, by this"},
    {"selected", "FILE", "write the samples that --select picks, as JSONL"},
    {"scores", "FILE", "your own scores, by id, point and sample; one file for each job"},
    {"score-field", "NAME", "the field or column that has the score (default score)"},
    {"judge", "MODEL", "also give the texts' perplexity under this model"},
    {"best-by", "MEASURE", "name the best point by this, or by min:MEASURE or max:MEASURE"},
};

static const char *const match_names[MATCH_RULE_COUNT] = {
    [MATCH_EXACT] = "exact",   [MATCH_NORMALISED] = "normalised", [MATCH_CONTAINS] = "contains",
    [MATCH_NUMBER] = "number", [MATCH_SCORE] = "score",
};

static const char *choice_at(const char *flag, size_t index)
{
    if (strcmp(flag, "match") == 0) {
        return index < MATCH_RULE_COUNT ? match_names[index] : NULL;
    }
    return selector_at(index) ? selector_at(index)->name : NULL;
}

const struct flag_group task_flags = {"Scoring the task", flags, ARRAY_LENGTH(flags),
                                      .choice_at = choice_at};

static bool check_values(const struct arguments *arguments, struct error *error)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (flag->group != &task_flags) {
            continue;
        }
        if (flag->value[0] == '\0') {
            return error_set(error, ERROR_BAD_INPUT, "--%s needs a value", flag->name);
        }
        if (strcmp(flag->name, "scores") != 0 &&
            !arguments_check_single(arguments, flag->name, error)) {
            return false;
        }
    }
    return true;
}

static bool read_choices(const struct arguments *arguments, struct report_options *options,
                         struct error *error)
{
    enum {
        MOST_SELECTORS = 16
    };
    const char *names[MOST_SELECTORS];
    size_t count = 0;
    for (; count < MOST_SELECTORS && selector_at(count); count++) {
        names[count] = selector_at(count)->name;
    }

    size_t match = MATCH_RULE_COUNT;
    size_t selector = count;
    bool ok = arguments_choice(arguments, "match", match_names, MATCH_RULE_COUNT, &match, error) &&
              arguments_choice(arguments, "select", names, count, &selector, error);
    options->has_match = match < MATCH_RULE_COUNT;
    options->match = (enum match_rule)match;
    options->selector = selector_at(selector);
    return ok;
}

static bool read_score_paths(const struct arguments *arguments, struct task_request *out,
                             struct error *error)
{
    out->score_paths = (const char **)memory_allocate(arguments->flag_count, sizeof(char *));
    size_t count = 0;
    for (size_t i = 0; i < arguments->flag_count; i++) {
        if (strcmp(arguments->flags[i].name, "scores") == 0) {
            out->score_paths[count++] = arguments->flags[i].value;
        }
    }

    out->options.score_paths = count > 0 ? out->score_paths : NULL;
    return count == 0 || count == arguments->operand_count ||
           error_set(error, ERROR_BAD_INPUT, "give --scores once for each job, in the jobs' order");
}

static bool check_needs(const struct arguments *arguments, const struct report_options *options,
                        struct error *error)
{
    if (!options->score_paths &&
        (options->match == MATCH_SCORE || options->selector == &selector_score)) {
        return error_set(error, ERROR_BAD_INPUT, "--%s score needs --scores",
                         options->match == MATCH_SCORE ? "match" : "select");
    }
    if (!options->judge && options->selector == &selector_judge) {
        return error_set(error, ERROR_BAD_INPUT, "--select judge needs --judge");
    }
    return (options->selector ||
            arguments_refuse(arguments, "selected", "without --select", error)) &&
           (options->score_paths ||
            arguments_refuse(arguments, "score-field", "without --scores", error));
}

bool task_flags_read(const struct arguments *arguments, struct task_request *out,
                     struct error *error)
{
    out->judge.model = arguments_text(arguments, "judge");
    out->hook = (struct report_judge){judge_score, &out->judge};

    struct report_options *options = &out->options;
    *options = (struct report_options){
        .extract = arguments_text(arguments, "extract"),
        .extract_field = arguments_text(arguments, "extract-field"),
        .accepts_cut = arguments_switch(arguments, "accept-cut"),
        .selected_path = arguments_text(arguments, "selected"),
        .score_field = arguments_text(arguments, "score-field"),
        .judge = out->judge.model ? &out->hook : NULL,
        .best_by = arguments_text(arguments, "best-by"),
    };
    return check_values(arguments, error) && read_choices(arguments, options, error) &&
           arguments_number(arguments, "pass-at", 1, UINT32_MAX, &options->pass_k, error) &&
           read_score_paths(arguments, out, error) && check_needs(arguments, options, error);
}

void task_flags_free(struct task_request *request)
{
    judge_close(&request->judge);
    free((void *)request->score_paths);
}
