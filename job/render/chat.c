#include "job/render/chat.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"

bool job_chat_seal(const struct job_spec *spec, const struct job_models *models, Sheaf__Seal *seal,
                   struct error *error)
{
    if (models->chat_template) {
        struct hash_text hash = hash_format(chat_template_tokens_hash(models->chat_template));
        seal->chat_tokens_hash = memory_copy_string(hash.digits);
    }

    bool has_kwargs = json_object_size(spec->chat_template_kwargs) > 0;
    if (!spec->chat && !has_kwargs) {
        return true;
    }
    if (!models->chat_template) {
        *error = models->chat_fault;
        return error_prefix(error, "%s", spec->model);
    }

    Sheaf__Chat *chat = memory_allocate(1, sizeof *chat);
    sheaf__chat__init(chat);
    chat->has_wraps_prompts = true;
    chat->wraps_prompts = spec->chat;
    chat->system = spec->system ? memory_copy_string(spec->system) : NULL;
    if (has_kwargs) {
        chat->template_kwargs_json = json_dumps(spec->chat_template_kwargs, JSON_COMPACT);
    }
    seal->chat = chat;
    return true;
}

static bool is_same_text(const char *was, const char *now)
{
    return was && now ? strcmp(was, now) == 0 : was == now;
}

/* The variables may come in any order, but a template can see the order of the keys within one. */
static bool are_same_variables(const char *was, const char *now)
{
    json_t *was_value = json_loads(was ? was : "{}", JSON_ALLOW_NUL, NULL);
    json_t *now_value = json_loads(now ? now : "{}", JSON_ALLOW_NUL, NULL);
    bool is_same = json_equal(was_value, now_value);

    for (void *at = json_object_iter(was_value); is_same && at;
         at = json_object_iter_next(was_value, at)) {
        char *was_text = json_to_text(json_object_iter_value(at));
        char *now_text = json_to_text(json_object_get(now_value, json_object_iter_key(at)));
        is_same = is_same_text(was_text, now_text);
        free(was_text);
        free(now_text);
    }

    json_decref(was_value);
    json_decref(now_value);
    return is_same;
}

const char *job_chat_change(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    static const Sheaf__Chat none = SHEAF__CHAT__INIT;
    const Sheaf__Chat *before = was->chat ? was->chat : &none;
    const Sheaf__Chat *after = now->chat ? now->chat : &none;

    if (before->wraps_prompts != after->wraps_prompts) {
        return before->wraps_prompts ? "chat was on and is now off" : "chat was off and is now on";
    }
    if (!is_same_text(before->system, after->system)) {
        return "system is not what it was";
    }
    if (!are_same_variables(before->template_kwargs_json, after->template_kwargs_json)) {
        return "chat_template_kwargs are not what they were";
    }
    if (was->chat_tokens_hash && !is_same_text(was->chat_tokens_hash, now->chat_tokens_hash)) {
        return "the model's special tokens, such as eos_token, have changed";
    }
    return NULL;
}
