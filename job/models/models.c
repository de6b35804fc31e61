#include "job/models/models.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/tools/marked_vocabulary.h"
#include "job/format.h"
#include "job/models/text_source.h"
#include "job/models/thinking.h"
#include "job/models/vocabulary.h"
#include "job/numerics.h"
#include "job/row.h"
#include "job/variant.h"
#include "proto/framing.h"

static bool open_model(const Sheaf__SealedModel *sealed, const Sheaf__NumericsClass *numerics,
                       const struct hub_options *options, struct job_model *out,
                       struct error *error)
{
    struct hub_options pinned = sealed_model_pin(sealed, options);
    out->checkpoint = checkpoint_open(sealed->name, &pinned, error);
    return out->checkpoint && model_check_adapted(out->checkpoint, out->adapters, numerics->backend,
                                                  numerics->precision, &out->shape, error);
}

static bool open_adapters(struct job_models *models, const struct hub_options *options,
                          struct error *error)
{
    const Sheaf__Seal *seal = models->seal;
    if (!model_roles_check_count(seal, error)) {
        return false;
    }

    for (size_t i = 0; i < seal->n_adapters; i++) {
        struct hub_options pinned = sealed_model_pin(seal->adapters[i], options);
        models->adapters[i] = adapter_open(seal->adapters[i]->name, &pinned, error);
        if (!models->adapters[i]) {
            return false;
        }
    }
    models->models[JOB_TARGET_MODEL].adapters =
        (struct adapter_list){(const struct adapter *const *)models->adapters, seal->n_adapters};
    return true;
}

static bool open_tokenizer(struct job_models *models, const struct checkpoint *files,
                           struct error *error)
{
    const struct job_model *target = &models->models[JOB_TARGET_MODEL];
    struct tokenizer_config *config = &models->tokenizer_config;
    if (job_is_version_1(models->seal)) {
        json_array_clear(config->added_tokens);
    }
    if (job_is_version_1(models->seal) || !models->seal->defaults->follows_tokenizer_class) {
        config->llama_scheme = NULL;
    }

    models->tokenizer = tokenizer_open(files, config, error);
    if (!models->tokenizer) {
        return false;
    }
    models->vocabulary =
        job_vocabulary_create(models->tokenizer, models->seal, &target->checkpoint->eos_ids,
                              target->shape.vocabulary_size);
    models->thinking =
        job_thinking_create_markers(job_thinking_of(models->seal), models->tokenizer);
    return true;
}

static struct chat_template *open_chat_template(const struct job_models *models,
                                                const struct checkpoint *files, struct error *error)
{
    const struct tokenizer_config *config = &models->tokenizer_config;
    const char *source = models->seal->chat ? models->seal->chat->template_source : NULL;
    if (!source) {
        return chat_template_load(files, config, error);
    }

    struct chat_template *template = chat_template_compile(source, strlen(source), config, error);
    if (!template) {
        error_prefix(error, "chat_template");
    }
    return template;
}

static void probe_tools(struct job_models *models)
{
    if (models->chat_template) {
        models->tools =
            tool_probe_run(chat_template_for_tools(models->chat_template), models->tokenizer);
    }
    if (models->tools.syntax) {
        models->marked_vocabulary =
            marked_vocabulary_create(models->vocabulary, models->tools.syntax);
    }
}

static bool open_text(struct job_models *models, struct error *error)
{
    const struct adapter *followed =
        models->seal->follows_adapter ? models->adapters[JOB_OWN_ADAPTER] : NULL;
    struct text_source source;
    bool ok =
        text_source_find(models->models[JOB_TARGET_MODEL].checkpoint, followed, &source, error);
    models->tokenizer_config = source.config;
    if (!ok || !open_tokenizer(models, &source.of_tokenizer, error)) {
        return false;
    }

    models->chat_template = open_chat_template(models, &source.of_template, &models->chat_fault);
    probe_tools(models);
    return true;
}

static struct job_models *inspect_variant(const Sheaf__Seal *seal,
                                          const struct hub_options *options, struct error *error)
{
    struct job_models *models = memory_allocate(1, sizeof *models);
    models->seal = framing_copy(&seal->base);
    models->count = seal->n_models;
    models->models = memory_allocate(models->count, sizeof *models->models);

    bool ok = open_adapters(models, options, error);
    for (size_t i = 0; ok && i < models->count; i++) {
        ok = open_model(seal->models[i], seal->numerics, options, &models->models[i], error);
    }
    if (!ok || !open_text(models, error)) {
        job_models_close(models);
        return NULL;
    }
    return models;
}

const struct job_models *job_models_variant(const struct job_models *models, size_t variant)
{
    return variant == 0 ? models : models->variants[variant - 1];
}

/* Of all that opening a variant reads. No sweep varies the chat template. */
static struct hash hash_opened(const Sheaf__Seal *seal)
{
    Sheaf__Seal read = *seal;
    read.job_id = read.rows_hash = NULL;
    read.has_row_count = false;
    read.chat = NULL;
    read.plugin = NULL;
    read.n_variants = 0;

    struct buffer packed = {0};
    framing_append(&packed, &read.base);
    struct hash hash = hash_bytes(buffer_string(&packed), packed.size);
    buffer_free(&packed);
    return hash;
}

/* A tokenizer is large, so a sweep over system messages must not open one for each. */
static struct job_models *borrow_variant(const struct job_models *job, size_t index)
{
    const Sheaf__Seal *seal = variant_at(job->seal, index);
    for (size_t i = 0; i < index; i++) {
        const struct job_models *earlier = job_models_variant(job, i);
        if (hash_equal(hash_opened(earlier->seal), hash_opened(seal))) {
            struct job_models *models = memory_copy(earlier, sizeof *earlier);
            models->seal = framing_copy(&seal->base);
            models->variants = NULL;
            models->is_borrowed = true;
            return models;
        }
    }
    return NULL;
}

static struct hash hash_weights(const Sheaf__Seal *seal, size_t index)
{
    const char *own = seal->models[index]->fingerprint;
    struct hash hash = hash_bytes(own, strlen(own));
    for (size_t i = 0; index == JOB_TARGET_MODEL && i < seal->n_adapters; i++) {
        const char *adapter = seal->adapters[i]->fingerprint;
        hash = hash_chain(hash, adapter, strlen(adapter));
    }
    return hash;
}

static void list_distinct(struct job_models *job)
{
    size_t capacity = 0;
    json_t *positions = json_object();
    for (size_t variant = 0; variant < variant_count(job->seal); variant++) {
        const struct job_models *models = job_models_variant(job, variant);
        for (size_t i = 0; i < models->count; i++) {
            struct hash_text key = hash_format(hash_weights(models->seal, i));
            const json_t *known = json_object_get(positions, key.digits);
            if (known) {
                models->models[i].position = (size_t)json_integer_value(known);
                continue;
            }

            size_t position = models->models[i].position = job->distinct_count++;
            json_object_set_new(positions, key.digits, json_integer((json_int_t)position));
            job->distinct = memory_grow(job->distinct, &capacity, job->distinct_count,
                                        sizeof(struct job_model *));
            job->distinct[position] = &models->models[i];
        }
    }
    json_decref(positions);
}

struct job_models *job_models_inspect(const Sheaf__Seal *seal, const struct hub_options *options,
                                      struct error *error)
{
    struct job_models *job = inspect_variant(seal, options, error);
    if (!job) {
        return NULL;
    }

    job->variants = memory_allocate(seal->n_variants, sizeof(struct job_models *));
    for (size_t i = 0; i < seal->n_variants; i++) {
        struct job_models *models = borrow_variant(job, i + 1);
        job->variants[i] = models ? models : inspect_variant(seal->variants[i], options, error);
        if (!job->variants[i]) {
            job_models_close(job);
            return NULL;
        }
    }
    list_distinct(job);
    return job;
}

static bool are_complete(Sheaf__SealedModel *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!entries[i]->name || !entries[i]->fingerprint) {
            return false;
        }
    }
    return true;
}

/* Every field of a message is optional on the wire. */
static bool is_complete(const Sheaf__Seal *seal)
{
    if (!seal || (seal->follows_adapter && seal->n_adapters == 0) || seal->n_models == 0 ||
        seal->n_models > JOB_MAX_MODELS || !seal->numerics) {
        return false;
    }
    for (size_t i = 0; i < seal->n_variants; i++) {
        if (i + 1 == JOB_MAX_VARIANTS || !is_complete(seal->variants[i])) {
            return false;
        }
    }
    return are_complete(seal->models, seal->n_models) &&
           are_complete(seal->adapters, seal->n_adapters) && seal->numerics->backend &&
           seal->numerics->precision;
}

static bool check_build(const Sheaf__JobHeader *header, struct error *error)
{
    if (!job_check_format(header, error)) {
        return false;
    }
    if (!is_complete(header->seal)) {
        return error_set(error, ERROR_BAD_INPUT, "the job's seal is incomplete");
    }
    return numerics_check(header->seal->numerics, error);
}

static bool check_fingerprint(const char *kind, const Sheaf__SealedModel *sealed,
                              struct hash fingerprint, struct error *error)
{
    struct hash_text found = hash_format(fingerprint);
    return strcmp(found.digits, sealed->fingerprint) == 0 ||
           error_set(error, ERROR_BAD_INPUT,
                     "the files of the %s %s differ from those that the job began with: "
                     "fingerprint %s, expected %s",
                     kind, sealed->name, found.digits, sealed->fingerprint);
}

static bool check_contents(const struct job_models *models, struct error *error)
{
    const Sheaf__Seal *seal = models->seal;
    struct hash found;

    bool ok = true;
    for (size_t i = 0; ok && i < seal->n_models; i++) {
        const struct job_model *model = &models->models[i];
        ok = model_fingerprint(model->checkpoint, &model->shape, seal->models[i]->fingerprint,
                               &found, error) &&
             check_fingerprint("model", seal->models[i], found, error);
    }
    for (size_t i = 0; ok && i < seal->n_adapters; i++) {
        ok = adapter_fingerprint(models->adapters[i], &found, error) &&
             check_fingerprint("adapter", seal->adapters[i], found, error);
    }
    return ok;
}

static struct hash hash_json(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    struct hash hash = hash_bytes(text, strlen(text));
    free(text);
    return hash;
}

struct hash_text job_models_hash_tokens(const struct job_models *models)
{
    struct hash hash = hash_json(models->tokenizer_config.named_tokens);
    if (json_array_size(models->tokenizer_config.added_tokens) > 0) {
        struct hash added = hash_json(models->tokenizer_config.added_tokens);
        hash = hash_chain(hash, &added, sizeof added);
    }

    const char *scheme = models->tokenizer_config.llama_scheme;
    if (scheme) {
        hash = hash_chain(hash, scheme, strlen(scheme));
    }
    return hash_format(hash);
}

static bool check_chat_tokens(const struct job_models *models, struct error *error)
{
    const char *sealed = models->seal->chat_tokens_hash;
    if (!sealed) {
        return true;
    }

    struct hash_text found = job_models_hash_tokens(models);
    return strcmp(found.digits, sealed) == 0 ||
           error_set(error, ERROR_BAD_INPUT,
                     "the special tokens of the model %s, such as eos_token, or its tokenizer's "
                     "class or options differ from those that the job began with",
                     models->seal->models[JOB_TARGET_MODEL]->name);
}

struct job_models *job_models_open(const Sheaf__JobHeader *header,
                                   const struct hub_options *options, struct error *error)
{
    if (!check_build(header, error)) {
        return NULL;
    }

    struct job_models *models = job_models_inspect(header->seal, options, error);
    bool ok = models != NULL;
    for (size_t i = 0; ok && i < variant_count(header->seal); i++) {
        const struct job_models *own = job_models_variant(models, i);
        ok = own->is_borrowed || (check_contents(own, error) && check_chat_tokens(own, error));
    }
    if (!ok) {
        job_models_close(models);
        return NULL;
    }
    return models;
}

static size_t row_name_count(const Sheaf__Seal *seal)
{
    size_t count = 0;
    for (size_t i = 0; i < seal->n_models; i++) {
        count += seal->models[i]->n_row_names;
    }
    for (size_t i = 0; i < seal->n_adapters; i++) {
        count += seal->adapters[i]->n_row_names;
    }
    for (size_t i = 0; i < seal->n_variants; i++) {
        count += row_name_count(seal->variants[i]);
    }
    return count;
}

bool job_models_are_current(const struct job_models *models, const Sheaf__Seal *seal)
{
    return models && row_name_count(models->seal) == row_name_count(seal);
}

bool job_models_refresh(struct job_models **models, const Sheaf__Seal *seal, struct error *error)
{
    if (!job_models_are_current(*models, seal)) {
        job_models_close(*models);
        *models = job_models_inspect(seal, NULL, error);
    }
    return *models != NULL;
}

bool job_models_find(const struct job_models *models, const Sheaf__Row *row,
                     const struct settings *settings, enum lane_model role,
                     struct model_choice *out)
{
    struct model_mention mention = {.name = model_roles_name(settings, role)};
    if (!mention.name) {
        *out = (struct model_choice){JOB_TARGET_MODEL, NO_ADAPTER};
        return role == LANE_TARGET;
    }

    mention.is_in_row = row && row_overrides(row, model_roles_setting(role));
    return model_roles_find(models->seal, mention, out) &&
           (role != LANE_TARGET || out->adapter != NO_ADAPTER);
}

static void close_files(struct job_models *models)
{
    free(models->marked_vocabulary);
    tool_syntax_free(models->tools.syntax);
    chat_template_free(models->chat_template);
    job_thinking_free_markers(models->thinking);
    job_vocabulary_free(models->vocabulary);
    tokenizer_free(models->tokenizer);
    tokenizer_config_free(&models->tokenizer_config);
    for (size_t i = 0; i < models->count; i++) {
        checkpoint_close(models->models[i].checkpoint);
    }
    for (size_t i = 0; i < JOB_MAX_ADAPTERS; i++) {
        adapter_close(models->adapters[i]);
    }
    free(models->models);
    free(models->distinct);
}

void job_models_close(struct job_models *models)
{
    if (!models) {
        return;
    }
    for (size_t i = 0; models->variants && i < models->seal->n_variants; i++) {
        job_models_close(models->variants[i]);
    }
    if (!models->is_borrowed) {
        close_files(models);
    }
    sheaf__seal__free_unpacked(models->seal, NULL);
    free(models->variants);
    free(models);
}
