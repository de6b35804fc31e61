#include "cli/flags/job_flags.h"

#include <stdint.h>
#include <string.h>

#include "base/file.h"
#include "cli/flags/run_flags.h"
#include "cli/flags/sweep_flag.h"
#include "decoding/settings/settings.h"
#include "job/config/choice_file.h"
#include "job/config/constraint_input.h"
#include "job/config/exact_values.h"
#include "job/config/file.h"
#include "job/config/file_value.h"
#include "job/plugin/spec_plugin.h"
#include "job/prompts/formats/registry.h"
#include "job/resume.h"
#include "job/spec_check.h"
#include "model/backend/registry.h"

static const struct flag flags[] = {
    {"model", "MODEL", "a folder, a GGUF file, or a hub name: OWNER/NAME[:TYPE][@REVISION]"},
    {"prompts", "FILE",
     "a .jsonl, .json, .parquet, .csv, .tsv or .txt file, a folder, a quoted pattern, "
     "hf://datasets/OWNER/NAME/PATH, or - for standard input; may be repeated"},
    {"prompts_format", FLAG_CHOICES, "the format, where the file's name does not say"},
    {"encoding", "NAME", "the prompt files' encoding, such as windows-1252 (default UTF-8)"},
    {"template", "TEXT",
     "make each prompt from its row's fields: 'Review: {text}\\nLabel:', or @FILE"},
    {"prompt_field", "NAME", "the field or column that holds the prompt (default prompt)"},
    {"messages_field", "NAME", "the field or column that holds a conversation (default messages)"},
    {"id_field", "NAME", "the field or column that holds the id (default id)"},
    {"reference_field", "NAME",
     "the field or column that a report compares the output with (default reference)"},
    {"use_field", "NAME",
     "beside --template, --prompt-field or --messages-field, let the field continuation or "
     "settings steer its row"},
    {"prompt", "TEXT", "one prompt, instead of a file"},
    {"chat", NULL,
     "send each prompt as a user's message (default: if the model is tuned for chat); "
     "--chat=false has the model continue it"},
    {"system", "TEXT",
     "the system message of each conversation that has none, or @FILE; implies --chat"},
    {"chat_template", "FILE", "a Jinja chat template, in place of the model's"},
    {"chat_template_kwargs", "JSON",
     "variables for the chat template: '{\"enable_thinking\": false}'"},
    {"continue_final_message", NULL,
     "continue each conversation's last message, instead of replying to it"},
    {"parse_special_tokens", NULL,
     "let a row's text spell special tokens such as <|im_end|>, as transformers does"},
    {"choice_file", "FILE", "the options of --choice, one to a line"},
    {"plugin", "FILE", "a shared library with a rule of your own, whose settings join the others"},
    {"out", "DIR", "the job folder, which keeps the results; alone, it resumes the job there"},
    {"limit", "N", "use only the first N rows"},
    {"backend", FLAG_CHOICES, "what computes (default native)"},
    {"precision", "f32|int8|bf16", "int8 is for native, and bf16 for cuda (default f32)"},
    {"sweep", "NAME=V1,V2,...",
     "run every prompt with each of these values of a setting, model, template, system or a "
     "template's variable; repeat it for a grid"},
    {"values", "FILE",
     "a JSON object of a job file's keys, for programs: its texts have no escapes and no @FILE"},
};

static const char *choice_at(const char *flag, size_t index)
{
    return strcmp(flag, "backend") == 0 ? backend_name_at(index) : prompt_format_name_at(index);
}

const struct flag_group job_flags = {"Job", flags, ARRAY_LENGTH(flags), .choice_at = choice_at};

static bool describe_setting(size_t index, struct flag *out, const char **default_text)
{
    if (index >= setting_count()) {
        return false;
    }
    const struct setting *setting = setting_at(index);
    *out = (struct flag){setting->name, setting->placeholder, setting->help};
    *default_text = setting_default_text(setting);
    return true;
}

const struct flag_group setting_flags = {.title = "Settings", .describe = describe_setting};

static bool parse_job_flag(const struct arguments *arguments, const struct given_flag *flag,
                           json_t *values, struct error *error)
{
    if (strcmp(flag->name, "limit") == 0) {
        size_t limit = 0;
        if (!arguments_number(arguments, "limit", 1, INT64_MAX, &limit, error)) {
            return false;
        }
        json_object_set_new(values, "limit", json_integer((json_int_t)limit));
        return true;
    }

    if (flag->is_switch) {
        json_object_set_new(values, flag->name,
                            json_boolean(arguments_switch(arguments, flag->name)));
        return true;
    }

    if (strcmp(flag->name, "use_field") == 0 || strcmp(flag->name, "prompts") == 0) {
        json_object_update_missing_new(values, json_pack("{s[]}", flag->name));
        json_t *names = json_object_get(values, flag->name);
        return json_array_append_new(names, json_string(flag->value)) == 0 ||
               error_set(error, ERROR_BAD_INPUT, "%s is not valid UTF-8", flag->name);
    }

    /* Letting the last one count would drop prompts without a word. */
    if (strcmp(flag->name, "prompt") == 0 && json_object_get(values, flag->name)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--prompt is given twice; put the prompts in a file");
    }
    if (json_object_set_new(values, flag->name, json_string(flag->value)) != 0) {
        return error_set(error, ERROR_BAD_INPUT, "--%s is not valid UTF-8", flag->name);
    }
    return true;
}

static bool parse_setting_flag(const struct plugin *plugin, const struct given_flag *flag,
                               json_t *values, struct error *error)
{
    const struct setting *setting = plugin_setting_find(plugin, flag->name);
    if (!setting) {
        return error_set(error, ERROR_BAD_INPUT, "the job's plug-in has no setting %s", flag->name);
    }
    return setting_parse_flag(setting, flag->value, values, error) ||
           constraint_input_explain(setting, flag->value, NULL, error);
}

static bool parse_flags(const struct arguments *arguments, const struct plugin *plugin,
                        json_t *values, json_t *axes, struct error *error)
{
    /* Other programs stack the adapters of a repeated flag, so the last must not count alone. */
    bool ok =
        arguments_check_single(arguments, "adapter", error) ||
        error_prefix(error, "adapters are not stacked, though --sweep adapter=A,B compares them");
    ok = ok && arguments_check_single(arguments, "choice_file", error);
    for (size_t i = 0; ok && i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (flag->group == &job_flags && strcmp(flag->name, "sweep") == 0) {
            ok = sweep_flag_parse(plugin, flag->value, axes, error);
        } else if (flag->group == &job_flags && strcmp(flag->name, "values") != 0 &&
                   strcmp(flag->name, "plugin") != 0) {
            ok = parse_job_flag(arguments, flag, values, error);
        } else if (flag->group == &setting_flags || flag->group == arguments->plugin_group) {
            ok = parse_setting_flag(plugin, flag, values, error);
        }
    }
    return ok;
}

/* Unlike --sweep, --choice does not split at commas. */
static bool check_choice(const json_t *options, struct error *error)
{
    const char *only =
        json_array_size(options) == 1 ? json_string_value(json_array_get(options, 0)) : NULL;
    return !only || !strchr(only, ',') ||
           error_set(error, ERROR_BAD_INPUT, "choice has one option; repeat --choice for each");
}

/* Either way of giving prompts replaces the job file's, with what that says of how to read them. */
static void drop_prompts(struct job_spec *spec, const json_t *values)
{
    static const char *const file_keys[] = {"prompts_format", "encoding"};
    bool gives_first_file = !spec->prompts && json_object_get(values, "prompts");
    for (size_t i = 0; i < ARRAY_LENGTH(file_keys); i++) {
        if (!gives_first_file && !job_resume_filled(spec, file_keys[i])) {
            job_spec_unset(spec, file_keys[i]);
        }
    }
    job_spec_unset(spec, "prompt");
    job_spec_unset(spec, "prompts");
}

/* Takes the flag out of `values`, since a job holds only the options. */
static bool apply_choice_file(struct job_spec *spec, json_t *values, struct error *error)
{
    const json_t *name = json_object_get(values, "choice_file");
    if (!name) {
        return true;
    }

    bool ok = json_object_get(values, "choice") ? choice_file_refuse_both(error)
                                                : choice_file_apply(spec, name, NULL, error);
    json_object_del(values, "choice_file");
    return ok;
}

/* Turns a value as it was given into what the job holds. */
typedef bool value_resolver(const char *key, json_t *value, struct error *error);

static bool resolve_typed(const char *key, json_t *value, struct error *error)
{
    return file_value_resolve(key, value, NULL, error) &&
           constraint_input_resolve(key, value, NULL, error);
}

static bool override(struct job_spec *spec, json_t *values, value_resolver *resolve,
                     struct error *error)
{
    if (json_object_get(values, "prompt") || json_object_get(values, "prompts")) {
        drop_prompts(spec, values);
    }
    if (json_object_get(values, "template") || json_object_get(values, "prompt_field") ||
        json_object_get(values, "messages_field")) {
        job_spec_unset(spec, "template");
        job_spec_unset(spec, "prompt_field");
        job_spec_unset(spec, "messages_field");
    }
    if (json_is_false(json_object_get(values, "chat"))) {
        job_spec_unset(spec, "system");
    }
    if (json_object_get(values, "system")) {
        job_spec_unset(spec, "chat");
    }

    if (!apply_choice_file(spec, values, error)) {
        return false;
    }

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (values, key, value) {
        if (!resolve(key, value, error) || !job_spec_set(spec, key, value, NULL, error)) {
            return false;
        }
    }
    return true;
}

/* The operand is easily mistaken for the place of a prompt, a prompt file or a job folder. */
static bool read_job_file(const struct arguments *arguments, struct job_spec *spec,
                          struct error *error)
{
    const char *path = arguments->operand;
    if (!path) {
        return true;
    }
    if (file_is_folder(path)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is a folder, not a job file; to resume its job, give --out %s", path,
                         path);
    }
    if (job_file_read(path, arguments->check_job_key, spec, error)) {
        return true;
    }

    const char *extension = strrchr(path, '.');
    bool has_entries = json_object_size(spec->places) > 0;
    if (has_entries || (extension && strcmp(extension, ".cfg") == 0)) {
        return false;
    }
    return error_prefix(
        error, "this argument names a job file, and prompts go after --prompts or --prompt");
}

static bool read_plugin_flag(const struct arguments *arguments, struct job_spec *spec,
                             struct error *error)
{
    const char *text = arguments_text(arguments, "plugin");
    json_t *path = json_string(text);
    bool ok = !text || (arguments_check_single(arguments, "plugin", error) &&
                        spec_plugin_read(spec, path, NULL, error));
    json_decref(path);
    return ok;
}

/* Takes it out of `values`, since it must come before its settings. */
static bool take_plugin(const struct arguments *arguments, json_t *values, struct job_spec *spec,
                        struct error *error)
{
    const json_t *path = json_object_get(values, "plugin");
    bool ok =
        !path || arguments_text(arguments, "plugin") || spec_plugin_read(spec, path, NULL, error);
    json_object_del(values, "plugin");
    return ok;
}

static bool check_plugin_names(const struct arguments *arguments, const struct plugin *plugin,
                               struct error *error)
{
    for (size_t i = 0; plugin && arguments->check_job_key && i < plugin->rule.settings.count; i++) {
        if (!arguments->check_job_key(plugin->rows[i].name, error)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "the plug-in's setting %s has the name of one of Sheaf's flags",
                             plugin->rows[i].name);
        }
    }
    return true;
}

static bool read_values(const struct arguments *arguments, struct job_spec *spec,
                        struct error *error)
{
    const char *path = arguments_text(arguments, "values");
    if (!path) {
        return true;
    }

    json_t *values = NULL;
    bool ok = arguments_check_single(arguments, "values", error) &&
              (values = exact_values_read(path, arguments->check_job_key, error)) &&
              take_plugin(arguments, values, spec, error) &&
              override(spec, values, exact_values_resolve, error);
    json_decref(values);
    return ok;
}

/* All that comes before a stored job's keys, and before the other flags. */
static bool read_files(const struct arguments *arguments, struct job_spec *spec,
                       struct error *error)
{
    return read_plugin_flag(arguments, spec, error) && read_job_file(arguments, spec, error) &&
           read_values(arguments, spec, error) &&
           check_plugin_names(arguments, spec->plugin, error);
}

static bool apply_flags(const struct arguments *arguments, struct job_spec *spec,
                        struct error *error)
{
    json_t *values = json_object();
    json_t *axes = json_object();
    bool ok = parse_flags(arguments, spec->plugin, values, axes, error) &&
              check_choice(json_object_get(values, "choice"), error) &&
              sweep_flag_apply(axes, values, spec, error) &&
              override(spec, values, resolve_typed, error) && job_spec_check(spec, error) &&
              run_flags_check_job(arguments, spec, error);

    json_decref(axes);
    json_decref(values);
    return ok;
}

static bool sweeps_model(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        if (strcmp(flag->name, "sweep") == 0 &&
            strncmp(flag->value, "model=", strlen("model=")) == 0) {
            return true;
        }
    }
    return false;
}

static struct job_overrides overrides_of(const struct arguments *arguments)
{
    const char *prompts = arguments_text(arguments, "prompts");
    return (struct job_overrides){
        .out = arguments_text(arguments, "out"),
        .model = arguments_text(arguments, "model"),
        .sweeps_model = sweeps_model(arguments),
        .prompts = prompts ? prompts : arguments_text(arguments, "prompt"),
    };
}

struct job_spec *job_flags_read(const struct arguments *arguments, const Sheaf__JobHeader *updated,
                                struct error *error)
{
    struct job_spec *spec = job_spec_create();
    bool ok = read_files(arguments, spec, error) &&
              (!updated || job_resume_fill_edit(spec, updated, overrides_of(arguments), error));

    /* A daemon seals every job in the current format. */
    spec->is_version_1 = false;
    if (!ok || !apply_flags(arguments, spec, error)) {
        job_spec_free(spec);
        return NULL;
    }
    return spec;
}

bool job_flags_open_input(const struct arguments *arguments, bool will_run, struct job_input *input,
                          struct error *error)
{
    input->spec = job_spec_create();
    input->retry_failed = arguments_switch(arguments, "retry-failed");
    input->is_update = arguments_switch(arguments, "update");

    return read_files(arguments, input->spec, error) &&
           job_input_read_folder(input, overrides_of(arguments), will_run, error) &&
           apply_flags(arguments, input->spec, error) &&
           (input->spec->out || arguments_refuse(arguments, "update", "without --out", error)) &&
           job_input_open_rows(input, error);
}
