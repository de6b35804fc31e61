#include "text/chat/chat_template.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "model/files/origin.h"
#include "text/chat/jinja/jinja.h"
#include "text/chat/messages.h"

static const char template_file[] = "chat_template.jinja";
static const char template_places[] = "chat_template.jinja or in tokenizer_config.json";
static const char continue_key[] = "continue_final_message";
static const char opening_key[] = "add_generation_prompt";

/* Put after a message that is to be continued. Its space shows whether the template trims. */
static const char end_marker[] = "SHEAF_END_OF_MESSAGE ";

struct chat_template {
    struct jinja_template *program;
    char *source;
    json_t *named_tokens;
    struct chat_template *for_tools; /* or NULL */
};

struct chat_template *chat_template_compile(const char *source, size_t size,
                                            const struct tokenizer_config *config,
                                            struct error *error)
{
    struct jinja_template *program = jinja_compile(source, size, error);
    if (!program) {
        return NULL;
    }

    struct chat_template *template = memory_allocate(1, sizeof *template);
    template->program = program;
    template->source = memory_copy(source, size);
    template->named_tokens = json_deep_copy(config->named_tokens);
    return template;
}

static struct chat_template *compile(const char *file, const char *source, size_t size,
                                     const struct tokenizer_config *config, struct error *error)
{
    struct chat_template *template = chat_template_compile(source, size, config, error);
    if (!template) {
        error_prefix(error, "the model's chat template, in %s, cannot be used", file);
    }
    return template;
}

static struct chat_template *compile_file(const struct origin *origin,
                                          const struct tokenizer_config *config,
                                          struct error *error)
{
    struct buffer source = {0};
    struct chat_template *template = NULL;
    char *path = origin_require(origin, template_file, error);
    if (path && file_read(path, JINJA_SOURCE_LIMIT_BYTES, &source, error)) {
        const char *text = buffer_string(&source);
        size_t mark_size = utf8_mark_size(text, source.size);
        template = compile(template_file, text + mark_size, source.size - mark_size, config, error);
    }
    free(path);
    buffer_free(&source);
    return template;
}

static const json_t *find_named(const json_t *named_templates, const char *wanted)
{
    for (size_t i = 0; i < json_array_size(named_templates); i++) {
        const json_t *entry = json_array_get(named_templates, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        if (name && strcmp(name, wanted) == 0) {
            return json_object_get(entry, "template");
        }
    }
    return NULL;
}

static struct chat_template *compile_config(const struct checkpoint *checkpoint,
                                            const struct tokenizer_config *config,
                                            struct error *error)
{
    const json_t *given = config->chat_template;
    if (!given) {
        error_set(error, ERROR_BAD_INPUT,
                  "the model has no chat template, in %s; chat needs an "
                  "instruction-tuned model, or --chat-template",
                  checkpoint->metadata ? config->chat_template_file : template_places);
        return NULL;
    }

    const json_t *source = json_is_array(given) ? find_named(given, "default") : given;
    if (!json_is_string(source)) {
        error_set(error, ERROR_BAD_INPUT,
                  "%s: chat_template must be text, or a list with a template named \"default\"",
                  config->chat_template_file);
        return NULL;
    }
    struct chat_template *template = compile(config->chat_template_file, json_string_value(source),
                                             json_string_length(source), config, error);

    /* If this one does not compile, plain chats go on, and tools are offered to the other. */
    struct error ignored;
    const json_t *for_tools = find_named(given, "tool_use");
    if (template && json_is_string(for_tools)) {
        template->for_tools = chat_template_compile(
            json_string_value(for_tools), json_string_length(for_tools), config, &ignored);
    }
    return template;
}

static bool has_template_file(const struct checkpoint *checkpoint)
{
    struct origin origin = {.folder = checkpoint->folder};
    return checkpoint->metadata == NULL && origin_has(&origin, template_file);
}

bool chat_template_exists(const struct checkpoint *checkpoint,
                          const struct tokenizer_config *config)
{
    return config->chat_template || has_template_file(checkpoint);
}

struct chat_template *chat_template_load(const struct checkpoint *checkpoint,
                                         const struct tokenizer_config *config, struct error *error)
{
    struct origin origin = {.folder = checkpoint->folder};
    return has_template_file(checkpoint) ? compile_file(&origin, config, error)
                                         : compile_config(checkpoint, config, error);
}

const struct chat_template *chat_template_for_tools(const struct chat_template *template)
{
    return template->for_tools ? template->for_tools : template;
}

bool chat_template_equal(const struct chat_template *a, const struct chat_template *b)
{
    return strcmp(a->source, b->source) == 0;
}

void chat_template_free(struct chat_template *template)
{
    if (template) {
        chat_template_free(template->for_tools);
        jinja_free(template->program);
        free(template->source);
        json_decref(template->named_tokens);
        free(template);
    }
}

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

bool chat_template_mentions(const struct chat_template *template, const char *variable)
{
    const char *source = template->source;
    size_t size = strlen(variable);
    for (const char *at = source; size > 0 && (at = strstr(at, variable)); at++) {
        if ((at == source || !is_in_name(at[-1])) && !is_in_name(at[size])) {
            return true;
        }
    }
    return strcmp(variable, continue_key) == 0;
}

const char *chat_template_source(const struct chat_template *template)
{
    return template->source;
}

bool chat_template_spells(const struct chat_template *template, const char *text)
{
    return strstr(template->source, text) != NULL;
}

bool chat_template_check_kwargs(const json_t *kwargs, struct error *error)
{
    if (!json_is_object(kwargs)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "expected an object, such as {\"enable_thinking\": false}");
    }
    return !json_object_get(kwargs, "messages") ||
           error_set(error, ERROR_BAD_INPUT, "\"messages\" come from the rows, and cannot be set");
}

static bool render(const struct chat_template *template, json_t *messages, json_t *kwargs,
                   bool opens_reply, struct buffer *out, struct error *error)
{
    json_t *variables = json_deep_copy(template->named_tokens);
    json_object_set_new(variables, opening_key, json_boolean(opens_reply));
    json_object_set_new(variables, "tools", json_null());
    json_object_set_new(variables, "documents", json_null());
    if (kwargs) {
        json_object_update(variables, kwargs);
    }
    json_object_set(variables, "messages", messages);

    enum jinja_outcome outcome = jinja_render(template->program, variables, out, error);
    json_decref(variables);
    if (outcome == JINJA_RENDERED) {
        return true;
    }

    error->code = ERROR_BAD_ROW;
    return error_prefix(error, "the model's chat template %s",
                        outcome == JINJA_RAISED ? "refuses these messages" : "failed");
}

/* A new copy of the messages, with the marker after the last one's content or reasoning. */
static json_t *mark_end(const json_t *messages, bool in_reasoning)
{
    json_t *marked = json_deep_copy(messages);
    json_t *last = json_array_get(marked, json_array_size(marked) - 1);
    const json_t *given = json_object_get(last, in_reasoning ? "reasoning_content" : "content");
    const char *text = json_is_string(given) ? json_string_value(given) : "";
    json_t *longer = json_pack("s%+", text, json_string_length(given), end_marker);

    if (in_reasoning) {
        chat_message_set_reasoning(last, longer);
    } else {
        json_object_set_new(last, "content", longer);
    }
    return marked;
}

/* The white space before such an answer is the template's own, and is kept. */
static bool has_only_reasoning(const json_t *messages)
{
    const json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    return json_object_get(last, "reasoning_content") &&
           json_string_length(json_object_get(last, "content")) == 0;
}

static bool cut_at_marker(struct buffer *text, size_t start, bool may_trim, struct error *error)
{
    size_t word_size = strlen(end_marker) - 1;
    size_t end = text->size;
    while (end >= start + word_size &&
           memcmp(text->data + end - word_size, end_marker, word_size) != 0) {
        end--;
    }
    if (end < start + word_size) {
        return error_set(error, ERROR_BAD_ROW,
                         "%s: the model's chat template does not write the last message",
                         continue_key);
    }

    bool was_trimmed = may_trim && text->data[end] != ' ';
    end -= word_size;
    while (was_trimmed && end > start && isspace((unsigned char)text->data[end - 1])) {
        end--;
    }
    buffer_truncate(text, end);
    return true;
}

bool chat_template_render(const struct chat_template *template, json_t *messages, json_t *kwargs,
                          struct buffer *out, struct error *error)
{
    const json_t *continues = json_object_get(kwargs, continue_key);
    if (!continues || json_is_null(continues) || json_is_false(continues)) {
        return render(template, messages, kwargs, true, out, error);
    }

    const char *member = json_is_true(continues) ? "content" : json_string_value(continues);
    bool in_reasoning = member && chat_message_names_reasoning(member);
    if (!member || (!in_reasoning && strcmp(member, "content") != 0)) {
        return error_set(error, ERROR_BAD_ROW, "%s must be true or false, or \"reasoning_content\"",
                         continue_key);
    }
    if (json_is_true(json_object_get(kwargs, opening_key))) {
        return error_set(error, ERROR_BAD_ROW, "%s and %s cannot both be true", continue_key,
                         opening_key);
    }

    size_t start = out->size;
    json_t *marked = mark_end(messages, in_reasoning);
    bool may_trim = in_reasoning || !has_only_reasoning(messages);
    bool ok = render(template, marked, kwargs, false, out, error) &&
              cut_at_marker(out, start, may_trim, error);
    json_decref(marked);
    return ok;
}
