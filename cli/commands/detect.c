/* sheaf detect: tests a job's results, or a file's texts, for a watermark. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/exact.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/display/terminal.h"
#include "cli/flags/tokenizer_flag.h"
#include "cli/flags/watermark_flag.h"
#include "decoding/watermark/detector.h"
#include "decoding/watermark/key.h"
#include "job/prompts/prompts.h"
#include "store/reader.h"

/* Adds the evidence to `line`, which names the text, and prints and frees that. */
static void print_evidence(json_t *line, struct hash key, const token_id *ids, size_t count)
{
    struct watermark_evidence evidence = watermark_detect(key, ids, count);
    json_object_set_new(line, "scored_tokens", json_integer((json_int_t)evidence.scored_tokens));
    json_object_set_new(line, "score", json_real(evidence.score));
    json_object_set_new(line, "p_value", json_real(exact_exp(evidence.log_p)));
    json_object_set_new(line, "log10_p", json_real(evidence.log_p / M_LN10));
    terminal_print_value(line);
    json_decref(line);
}

static bool test_results(struct reader *reader, struct hash key, struct error *error)
{
    const Sheaf__Result *result = NULL;
    while (reader_next(reader, &result, error)) {
        if (result == NULL) {
            return true;
        }

        json_t *line = json_pack("{sssssI}", "id", result->id, "point", result->point, "sample",
                                 (json_int_t)result->sample);
        size_t start = result->reasoning_tokens;
        bool has_answer = start < result->n_token_ids;
        print_evidence(line, key, has_answer ? result->token_ids + start : NULL,
                       has_answer ? result->n_token_ids - start : 0);
    }
    return false;
}

static bool choose_key(const struct arguments *arguments, const Sheaf__JobHeader *header,
                       struct hash *key, struct error *error)
{
    const char *given = arguments_text(arguments, "watermark");
    if (given != NULL) {
        return watermark_key_load(given, key, error);
    }

    json_t *names = watermark_flag_names(header);
    bool ok = json_object_size(names) == 1
                  ? watermark_key_load(json_object_iter_key(json_object_iter(names)), key, error)
                  : error_set(error, ERROR_BAD_INPUT,
                              "the job's points have %zu watermarks; name one with --watermark",
                              json_object_size(names));
    json_decref(names);
    return ok;
}

static int run_on_job(const struct arguments *arguments)
{
    const char *reason = "for a job, which has its tokens";
    struct error error;
    if (!arguments_refuse(arguments, "model", reason, &error) ||
        !arguments_refuse(arguments, "text_field", reason, &error)) {
        return command_fail(&error);
    }

    struct hash key = {0};
    struct reader *reader = reader_open(arguments->operand, &error);
    if (reader == NULL || !choose_key(arguments, reader_header(reader), &key, &error) ||
        !test_results(reader, key, &error)) {
        reader_close(reader);
        return command_fail(&error);
    }

    const Sheaf__Totals *totals = reader_header(reader)->totals;
    bool is_finished = totals->done == totals->total;
    if (!is_finished) {
        terminal_say("the job is unfinished; only its results so far were tested");
    }
    reader_close(reader);
    return is_finished ? STATUS_DONE : STATUS_UNFINISHED;
}

/* A row that cannot be read gets a line with its error, and false. */
static bool test_row(const Sheaf__Row *row, const struct tokenizer *tokenizer, struct hash key)
{
    struct error error;
    struct token_list tokens = {0};
    const char *failure = row->error != NULL ? row->error->message : NULL;
    token_list_append(&tokens, row->prompt_token_ids, row->n_prompt_token_ids);
    if (failure == NULL && row->prompt.len > 0 &&
        !tokenizer_encode_continuation(tokenizer, (const char *)row->prompt.data, row->prompt.len,
                                       &tokens, &error)) {
        failure = error.message;
    }

    json_t *line = json_pack("{ss}", "id", row->id);
    if (failure == NULL) {
        print_evidence(line, key, tokens.ids, tokens.count);
    } else {
        json_object_set_new(line, "error", json_string(failure));
        terminal_print_value(line);
        json_decref(line);
    }
    token_list_free(&tokens);
    return failure == NULL;
}

static int test_rows(struct prompt_reader *reader, const struct tokenizer *tokenizer,
                     struct hash key)
{
    struct error error;
    int status = STATUS_DONE;
    const Sheaf__Row *row = NULL;
    while (prompt_reader_next(reader, &row, &error)) {
        if (row == NULL) {
            return status;
        }
        if (!test_row(row, tokenizer, key)) {
            status = STATUS_ROWS_FAILED;
        }
    }
    return command_fail(&error);
}

static bool set_text(struct job_spec *spec, const char *key, const char *text, struct error *error)
{
    json_t *value = json_string(text);
    bool ok = value != NULL ? job_spec_set(spec, key, value, NULL, error)
                            : error_set(error, ERROR_BAD_INPUT, "%s is not valid UTF-8", text);
    json_decref(value);
    return ok;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcmp(dot, extension) == 0;
}

/* The texts are read as a job's prompts would be. */
static bool describe_file(const struct arguments *arguments, struct job_spec *spec,
                          struct error *error)
{
    const char *field = arguments_text(arguments, "text_field");
    if (!set_text(spec, "prompts", arguments->operand, error)) {
        return false;
    }
    if (has_extension(arguments->operand, ".txt")) {
        return arguments_refuse(arguments, "text_field", "for a file of lines", error);
    }
    return set_text(spec, "prompt_field", field != NULL ? field : "text", error);
}

static int run_on_file(const struct arguments *arguments)
{
    struct error error;
    const char *name = arguments_text(arguments, "watermark");
    const char *model = arguments_text(arguments, "model");
    if (name == NULL || model == NULL) {
        error_set(&error, ERROR_BAD_INPUT,
                  "%s is not a job's folder, and a file of texts needs --watermark and --model",
                  arguments->operand);
        return command_fail(&error);
    }

    struct hash key = {0};
    struct job_spec *spec = job_spec_create();
    bool ok = watermark_key_load(name, &key, &error) && describe_file(arguments, spec, &error);
    struct tokenizer *tokenizer = ok ? tokenizer_flag_open(model, &error) : NULL;
    struct prompt_reader *reader = tokenizer ? prompt_reader_open(spec, NULL, &error) : NULL;
    int status = reader != NULL ? test_rows(reader, tokenizer, key) : command_fail(&error);

    prompt_reader_close(reader);
    tokenizer_free(tokenizer);
    job_spec_free(spec);
    return status;
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments->operand;
    bool is_job = file_is_folder(path) || has_extension(path, ".pb");
    return is_job ? run_on_job(arguments) : run_on_file(arguments);
}

static const struct flag flags[] = {
    {"watermark", "NAME", "the name of the key to test for (default: the job's)"},
    {"model", "MODEL", "for a file: the model whose tokenizer splits the texts"},
    {"text_field", "NAME", "for a file: the field or column that holds the text (default text)"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

const struct command command_detect = {
    .name = "detect",
    .summary = "test a job's results, or a file of texts, for a watermark",
    .description = "Writes a line of JSON for each text. Its p_value is the chance that a text "
                   "made without the key would score as high. PATH is a job's folder, or a file "
                   "in any format of prompt files. The model's weights are not needed.",
    .example = "sheaf detect runs/marked\n"
               "sheaf detect essays.csv --watermark wm-726fdb47dd0e0e31 --model "
               "openai-community/gpt2",
    .operand = "PATH",
    .groups = {&group},
    .run = run,
};
