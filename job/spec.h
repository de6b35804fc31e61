/* A job as submitted: the keys of a job file, from a file, from flags or from both.
 *
 * From a spec, job/seal.h makes the header and job/prompts/prompts.h reads the rows. job/plan.h
 * then says what work they make, and job/resume_check.h compares them with a stored job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

struct plugin;

#define JOB_NO_LIMIT UINT64_MAX

/* Read the fields freely; change them only through the calls below. The spec owns the strings. */
struct job_spec {
    const char *model;     /* a folder or a hub name */
    const char *prompts;   /* the first of job_spec_prompts_at, or NULL beside `prompt` */
    const char *prompt;    /* the text of the only row, or NULL beside `prompts` */
    const char *out;       /* the job folder; NULL to keep nothing */
    const char *backend;   /* "native" by default */
    const char *precision; /* "f32" by default */
    uint64_t limit;        /* the most rows to read, or JOB_NO_LIMIT */

    /* How to read the rows. Each is NULL unless it was given. */
    const char *prompts_format;
    const char *encoding;
    const char *template_text;
    const char *prompt_field;
    const char *messages_field;
    const char *id_field;
    const char *reference_field;
    const json_t *use_fields; /* an array of names */

    /* With neither of these two, the model decides whether a prompt is a user's message. */
    bool asks_for_chat; /* `system` does too */
    bool forbids_chat;

    const char *system;                 /* or NULL */
    const char *chat_template;          /* Jinja source, or NULL */
    const json_t *chat_template_kwargs; /* an object, or NULL */
    bool continue_final_message;
    bool parse_special_tokens;

    /* It goes on from a stored job of format version 1, whose rows are read as they were then. */
    bool is_version_1;
    bool has_stored_rows; /* they come from a stored job, and `prompts` is not read */

    /* Set through job/plugin/spec_plugin.h; NULL without a plug-in. */
    struct plugin *plugin;
    Sheaf__SealedPlugin *sealed_plugin;
    const char *plugin_file; /* NULL too unless the user named it, so that it may be loaded */

    json_t *keys;     /* those of the above that were given, and `sweep` */
    json_t *settings; /* the settings that were given */
    json_t *places;   /* where, as in a config_entry; empty for what no file gave */
};

struct job_spec *job_spec_create(void);

/* Accepts NULL. */
void job_spec_free(struct job_spec *spec);

/* A copy, in which each key of `changes` has that value, checked already, or none if it is null. */
struct job_spec *job_spec_vary(const struct job_spec *spec, json_t *changes);

/* Checks a key or a setting and gives it a copy of the value, replacing any earlier one. A relative
 * path is taken from `folder`, or from the working folder if that is NULL. */
bool job_spec_set(struct job_spec *spec, const char *key, const json_t *value, const char *folder,
                  struct error *error);

/* Gives the sweep's common grid an axis, in place of the setting's axis or value. `values` is an
 * array, which job_spec_check checks; its errors will begin with `place`. */
bool job_spec_set_axis(struct job_spec *spec, const char *setting, json_t *values,
                       const char *place, struct error *error);

/* Adds to `places`. */
void job_spec_note_places(struct job_spec *spec, json_t *places);

/* Whether a name is one of a job's keys that are not settings. */
bool job_spec_is_key(const char *name);

/* Whether the job gives the setting or the key a value, or sweeps it. */
bool job_spec_names(const struct job_spec *spec, const char *setting);

/* Takes back a key or a setting, if it was given. */
void job_spec_unset(struct job_spec *spec, const char *key);

/* Each name of `prompts`, for job/prompts/files/prompt_files.h; NULL past the last. */
const char *job_spec_prompts_at(const struct job_spec *spec, size_t index);

/* What messages call the source of the rows. */
const char *job_spec_source(const struct job_spec *spec);
