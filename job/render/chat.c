#include "job/render/chat.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/files/gguf/file_names.h"

static const char *const base_words[] = {"base", "pt", "pretrained", NULL};
static const char *const tuned_words[] = {"instruct", "chat", "it", "sft", "dpo", NULL};

static char *copy_or_null(const char *text)
{
    return text ? memory_copy_string(text) : NULL;
}

Sheaf__Chat *job_chat_create(const struct job_spec *spec)
{
    Sheaf__Chat *chat = memory_allocate(1, sizeof *chat);
    sheaf__chat__init(chat);
    chat->has_wraps_prompts = true;
    chat->wraps_prompts = spec->asks_for_chat;
    chat->system = copy_or_null(spec->system);
    chat->template_source = copy_or_null(spec->chat_template);

    json_t *kwargs = json_object();
    json_object_update(kwargs, (json_t *)spec->chat_template_kwargs);
    if (spec->continue_final_message) {
        json_object_set_new(kwargs, "continue_final_message", json_true());
    }
    if (json_object_size(kwargs) > 0) {
        chat->template_kwargs_json = json_dumps(kwargs, JSON_COMPACT);
    }
    json_decref(kwargs);
    return chat;
}

/* The last part of a hub name or a folder. For a snapshot in a download cache, its repository's. */
static char *short_name(const char *name)
{
    const char *snapshots = strstr(name, "/snapshots/");
    size_t end = snapshots ? (size_t)(snapshots - name) : strcspn(name, name[0] == '/' ? "" : ":@");
    size_t start = end;
    while (start > 0 && name[start - 1] != '/') {
        start--;
    }
    return memory_copy(name + start, end - start);
}

/* Where the last of these words ends in the name, or NULL. A word is a run of letters. */
static const char *find_word(const char *name, const char *const *words)
{
    const char *end = NULL;
    for (const char *at = name; *at; at++) {
        bool starts_word = at == name || !isalpha((unsigned char)at[-1]);
        for (size_t i = 0; starts_word && words[i]; i++) {
            size_t size = strlen(words[i]);
            if (strncasecmp(at, words[i], size) == 0 && !isalpha((unsigned char)at[size])) {
                end = at + size;
            }
        }
    }
    return end;
}

/* A GGUF file often gets another name than its model's. The one inside it may be that of the model
 * from which it was tuned, so it cannot show that this is a base model. */
static bool is_named_tuned_inside(const struct checkpoint *checkpoint)
{
    const char *name = json_string_value(json_object_get(checkpoint->metadata, "general.name"));
    return name && find_word(name, tuned_words);
}

static void decide(Sheaf__Chat *chat, bool wraps_prompts, const char *reason)
{
    chat->wraps_prompts = wraps_prompts;
    chat->has_is_automatic = chat->is_automatic = true;
    chat->reason = copy_or_null(reason);
}

static void leave_undecided(Sheaf__Chat *chat, const char *reason)
{
    decide(chat, false, reason);
    chat->has_is_undecided = chat->is_undecided = true;
}

static void decide_by_model(Sheaf__Chat *chat, const struct chat_evidence *evidence,
                            const char *name)
{
    const struct job_models *models = evidence->models;
    bool is_tuned = find_word(name, tuned_words) != NULL;
    const char *after_base = is_tuned ? NULL : find_word(name, base_words);

    /* GLM's base models have the end tokens of its tuned ones, and so had the first of Qwen's. A
     * fine-tune may have "base" in its name too, but not as the last word. */
    bool ends_with_base = after_base && after_base[strspn(after_base, "0123456789-_.")] == '\0';
    if (ends_with_base || (after_base && !evidence->end_token_closes_turn)) {
        decide(chat, false, "the model's name says that it is a base model");
    } else if (!models->chat_template) {
        leave_undecided(chat, models->chat_fault.message);
    } else if (evidence->end_token_closes_turn) {
        decide(chat, true, "the model has a chat template, and stops at the end of a turn");
    } else if (is_tuned || is_named_tuned_inside(models->models[JOB_TARGET_MODEL].checkpoint)) {
        decide(chat, true, "the model's name says that it is tuned for chat");
    } else {
        leave_undecided(chat, "the model has a chat template, but neither its end tokens nor its "
                              "name say that it is tuned for chat");
    }
}

void job_chat_decide(Sheaf__Chat *chat, const struct chat_evidence *evidence)
{
    const struct job_models *models = evidence->models;
    const struct checkpoint *checkpoint = models->models[JOB_TARGET_MODEL].checkpoint;

    if (chat->template_source || chat->template_kwargs_json) {
        decide(chat, true, "the job gives a chat template or its variables");
    } else if (models->seal->follows_adapter &&
               models->seal->adapters[JOB_OWN_ADAPTER]->template_differs) {
        decide(chat, true, "the adapter has a chat template of its own");
    } else if (!models->chat_template &&
               !chat_template_exists(checkpoint, &models->tokenizer_config)) {
        decide(chat, false, "the model has no chat template");
    } else {
        char *name = short_name(checkpoint->name);
        if (checkpoint->gguf_path) {
            name[gguf_name_model_length(name)] = '\0';
        }
        decide_by_model(chat, evidence, name);
        free(name);
    }
}

void job_chat_keep_decision(Sheaf__Chat *chat, const Sheaf__Seal *earlier)
{
    const Sheaf__Chat *was = earlier->chat;
    if (was) {
        chat->wraps_prompts = was->wraps_prompts;
        chat->has_is_automatic = chat->is_automatic = was->is_automatic;
        chat->has_is_undecided = chat->is_undecided = was->is_undecided;
        chat->reason = copy_or_null(was->reason);
    }
}

static bool check_variables(const struct job_spec *spec, const struct chat_template *template,
                            struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)spec->chat_template_kwargs, name, value) {
        if (!chat_template_mentions(template, name)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "chat_template_kwargs: the chat template has no variable \"%s\"",
                             name);
        }
    }
    return true;
}

/* A `template` that writes the turns itself would be wrapped a second time. */
static bool check_unrendered(const struct job_spec *spec, const struct chat_turns *turns,
                             struct error *error)
{
    for (size_t i = 0; spec->template_text && i < json_array_size(turns->openings); i++) {
        const char *opening = json_string_value(json_array_get(turns->openings, i));
        if (strncmp(spec->template_text, opening, strlen(opening)) == 0) {
            return error_set(error, ERROR_BAD_INPUT,
                             "template begins with %s, as the model's chat template does; give "
                             "--chat=false to send it as it is, or --chat to make it a message",
                             opening);
        }
    }
    return true;
}

bool job_chat_check(const struct job_spec *spec, const struct chat_evidence *evidence,
                    struct error *error)
{
    const struct job_models *models = evidence->models;
    bool needs_template = spec->asks_for_chat || spec->chat_template ||
                          spec->continue_final_message ||
                          json_object_size(spec->chat_template_kwargs) > 0;
    if (needs_template && !models->chat_template) {
        *error = models->chat_fault;
        return !spec->chat_template && error_prefix(error, "%s", spec->model);
    }
    if (spec->is_version_1) {
        return true;
    }

    if (spec->chat_template && !chat_template_mentions(models->chat_template, "messages")) {
        return error_set(error, ERROR_BAD_INPUT, "chat_template: it never writes the messages");
    }
    if (spec->system && evidence->turns->drops_system_message) {
        return error_set(error, ERROR_BAD_INPUT,
                         "system: the chat template leaves out a system message; put the text in "
                         "--template instead");
    }
    return check_variables(spec, models->chat_template, error) &&
           (spec->asks_for_chat || spec->forbids_chat ||
            check_unrendered(spec, evidence->turns, error));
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

static const Sheaf__Chat *chat_of(const Sheaf__Seal *seal)
{
    static const Sheaf__Chat none = SHEAF__CHAT__INIT;
    return seal->chat ? seal->chat : &none;
}

const char *job_chat_template_change(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    const Sheaf__Chat *before = chat_of(was);
    const Sheaf__Chat *after = chat_of(now);

    if (!is_same_text(before->system, after->system)) {
        return "system is not what it was";
    }
    if (!is_same_text(before->template_source, after->template_source)) {
        return "chat_template is not what it was";
    }
    if (!are_same_variables(before->template_kwargs_json, after->template_kwargs_json)) {
        return "chat_template_kwargs or continue_final_message is not what it was";
    }
    return NULL;
}

const char *job_chat_tokens_change(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    if (was->chat_tokens_hash && !is_same_text(was->chat_tokens_hash, now->chat_tokens_hash)) {
        return "the model's special tokens, such as eos_token, or its tokenizer's class or options "
               "have changed";
    }
    return NULL;
}

const char *job_chat_change(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    if (chat_of(was)->wraps_prompts != chat_of(now)->wraps_prompts) {
        return chat_of(was)->wraps_prompts ? "chat was on and is now off"
                                           : "chat was off and is now on";
    }
    const char *change = job_chat_template_change(was, now);
    return change ? change : job_chat_tokens_change(was, now);
}
