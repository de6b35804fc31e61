#include "job/spec_check.h"

#include "base/memory.h"
#include "job/defaults.h"
#include "job/points/sweep.h"
#include "job/variant.h"
#include "model/backend/registry.h"

static bool check_points(const struct job_spec *spec, const struct variation *variation,
                         struct error *error)
{
    /* The model is not known yet, so assume chat, whose higher max_tokens allows more. */
    Sheaf__Chat chat = SHEAF__CHAT__INIT;
    chat.wraps_prompts = true;
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    seal.chat = &chat;
    seal.defaults = defaults_create();

    Sheaf__Seal other = seal;
    Sheaf__Seal *others[JOB_MAX_VARIANTS];
    seal.variants = others;
    while (variant_count(&seal) < variation->count) {
        others[seal.n_variants++] = &other;
    }

    Sheaf__JobHeader *header = memory_allocate(1, sizeof *header);
    sheaf__job_header__init(header);
    header->seal = &seal;
    bool ok = sweep_add_points(spec, variation, header, error);

    header->seal = NULL;
    sheaf__job_header__free_unpacked(header, NULL);
    sheaf__defaults__free_unpacked(seal.defaults, NULL);
    return ok;
}

static bool check_keys(const struct job_spec *spec, struct error *error)
{
    if (!spec->model) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has no model; give one, such as --model openai-community/gpt2");
    }
    if (!spec->prompts && !spec->prompt) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has no prompts; give --prompts FILE or --prompt TEXT");
    }
    if (spec->prompts && spec->prompt) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has both prompts and prompt; give only one");
    }
    if (spec->template_text && spec->prompt_field) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has both template and prompt_field; give only one");
    }

    bool names_prompt = spec->template_text || spec->prompt_field;
    if (spec->messages_field && names_prompt) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has both messages_field and %s; give only one",
                         spec->template_text ? "template" : "prompt_field");
    }
    if (spec->use_fields && !names_prompt && !spec->messages_field) {
        return error_set(
            error, ERROR_BAD_INPUT,
            "use_field has no effect without template, prompt_field or messages_field");
    }
    if (spec->system && spec->forbids_chat) {
        return error_set(error, ERROR_BAD_INPUT, "system needs chat, which the job turns off");
    }
    return backend_find(spec->backend, spec->precision, error);
}

bool job_spec_check(const struct job_spec *spec, struct error *error)
{
    struct variation variation;
    bool ok = variation_read(spec, &variation, error);
    for (size_t i = 0; ok && i < variation.count; i++) {
        struct job_spec *varied = variation_spec(spec, &variation.variants[i]);
        ok = check_keys(varied, error);
        job_spec_free(varied);
    }

    if (ok && spec->is_version_1 && variation_is_present(&variation)) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "a job of format version 1 can sweep only settings; choose another --out");
    }
    ok = ok && check_points(spec, &variation, error);
    variation_free(&variation);
    return ok;
}
