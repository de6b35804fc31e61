#include "job/render/render.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "job/models/model_roles.h"
#include "job/render/effort.h"
#include "job/render/row_input.h"
#include "job/render/row_tools.h"
#include "job/row.h"

static const struct token_frame no_frame;

/* With the vocabulary of the row's adapter. */
static struct model_shape target_shape(const struct job_models *models, const Sheaf__Row *row,
                                       const struct settings *settings)
{
    struct model_shape shape = models->models[JOB_TARGET_MODEL].shape;
    struct model_choice target;
    if (job_models_find(models, row, settings, LANE_TARGET, &target)) {
        shape.vocabulary_size = shape.vocabulary_sizes[target.adapter];
    }
    return shape;
}

static size_t frame_size(const struct token_frame *frame)
{
    return frame->before.count + frame->after.count;
}

/* The context to which a prompt is cut: an amateur that reads it must hold it too. A drafter does
 * not count, as it may change no result. */
static size_t prompt_context(const struct job_models *models, const Sheaf__Row *row,
                             const struct settings *settings)
{
    size_t context_length = models->models[JOB_TARGET_MODEL].shape.context_length;
    struct model_choice amateur;
    if (settings->amateur_context == AMATEUR_PROMPT &&
        job_models_find(models, row, settings, LANE_AMATEUR, &amateur)) {
        return size_min(context_length, models->models[amateur.model].shape.context_length);
    }
    return context_length;
}

bool render_check_adapter(const Sheaf__Seal *seal, const Sheaf__Row *row,
                          const struct settings *settings, struct error *error)
{
    struct model_mention mention = {.name = model_roles_name(settings, LANE_TARGET)};
    mention.is_in_row = mention.name && row && row_overrides(row, model_roles_setting(LANE_TARGET));

    struct model_choice target;
    if (!mention.name || !model_roles_find(seal, mention, &target) ||
        target.adapter == NO_ADAPTER ||
        (seal->follows_adapter && target.adapter - 1 == JOB_OWN_ADAPTER)) {
        return true;
    }

    const Sheaf__SealedModel *adapter = seal->adapters[target.adapter - 1];
    const char *name = model_roles_label(settings->adapter);
    if (adapter->tokenizer_differs) {
        return error_set(error, ERROR_BAD_SETTING,
                         "the tokenizer of the adapter %s has other tokens than "
                         "the job's; give that adapter as --model, to take its own",
                         name);
    }

    const Sheaf__Chat *chat = seal->chat;
    bool needs_template =
        chat && !chat->template_source &&
        (chat->is_automatic || chat->wraps_prompts || (row && row->messages_json));
    return !adapter->template_differs || !needs_template ||
           error_set(error, ERROR_BAD_SETTING,
                     "the adapter %s has another chat template than the job; give that adapter as "
                     "--model, to take its own, or give --chat-template or --chat=false",
                     name);
}

static bool check_settings(const struct job_models *models, const Sheaf__Row *row,
                           const struct settings *settings, const struct model_shape *shape,
                           struct error *error)
{
    size_t context_length = prompt_context(models, row, settings);
    size_t reserved = (size_t)settings->max_tokens + frame_size(tokenizer_frame(models->tokenizer));

    if (settings->truncate_prompt != TRUNCATE_ERROR && reserved >= context_length) {
        const char *subject =
            context_length < shape->context_length ? "amateur_model" : "the model";
        return error_set(error, ERROR_BAD_SETTING,
                         "truncate_prompt leaves room for max_tokens, but %" PRId64
                         " leaves none for a prompt in %s's context of %zu tokens",
                         settings->max_tokens, subject, context_length);
    }
    return settings_check_tokens(settings, shape->vocabulary_size, error) &&
           render_check_adapter(models->seal, row, settings, error);
}

static bool check_ids(const struct token_list *tokens, const char *subject,
                      const struct model_shape *shape, struct error *error)
{
    for (size_t i = 0; i < tokens->count; i++) {
        if ((size_t)tokens->ids[i] >= shape->vocabulary_size) {
            return error_set(error, ERROR_BAD_TOKEN,
                             "the %s's token id %d is outside the model's vocabulary of %zu",
                             subject, tokens->ids[i], shape->vocabulary_size);
        }
    }
    return true;
}

static bool check_tokens(const struct rendered_prompt *prompt, const struct settings *settings,
                         const struct model_shape *shape, struct error *error)
{
    const struct token_list *tokens = &prompt->tokens;
    size_t total = tokens->count + prompt->continuation.count;

    if (tokens->count == 0) {
        return error_set(error, ERROR_BAD_ROW,
                         "the prompt is empty, and this model needs a token to start from");
    }
    if (settings->max_tokens == 0 && total > shape->context_length) {
        return error_set(error, ERROR_PROMPT_TOO_LONG,
                         "the text to score has %zu tokens, and the model's context holds %zu; set "
                         "truncate_prompt to left or right to cut the prompt",
                         total, shape->context_length);
    }
    if (settings->max_tokens > 0 && tokens->count >= shape->context_length) {
        return error_set(error, ERROR_PROMPT_TOO_LONG,
                         "the prompt has %zu tokens, which leaves no room in the model's context "
                         "of %zu; set truncate_prompt to left or right to cut it",
                         tokens->count, shape->context_length);
    }
    return check_ids(tokens, "prompt", shape, error);
}

/* It is tokenized by itself, so that the prompt has the tokens that it would generate from. */
static bool render_continuation(const struct job_models *models, const Sheaf__Continuation *given,
                                const struct buffer *text, const struct token_frame *frame,
                                const struct model_shape *shape, struct token_list *out,
                                struct error *error)
{
    if (!given->has_text) {
        token_list_append(out, given->token_ids, given->n_token_ids);
    } else if (!tokenizer_encode_continuation(models->tokenizer, buffer_string(text), text->size,
                                              out, error)) {
        return false;
    }

    if (out->count + frame_size(frame) >= shape->context_length) {
        return error_set(error, ERROR_PROMPT_TOO_LONG,
                         "the continuation has %zu tokens, which leaves no room for a prompt in "
                         "the model's context of %zu",
                         out->count, shape->context_length);
    }
    return check_ids(out, "continuation", shape, error);
}

/* How many tokens of a prompt `truncate_prompt` keeps inside the tokenizer's frame. */
static size_t prompt_room(const struct token_frame *frame, const struct settings *settings,
                          size_t context_length, const struct rendered_prompt *prompt)
{
    if (settings->truncate_prompt == TRUNCATE_ERROR) {
        return SIZE_MAX;
    }
    size_t following = (size_t)settings->max_tokens + prompt->continuation.count;
    return context_length - frame_size(frame) - following;
}

/* Only the row's own tokens are cut, never the frame around them. */
static void frame_and_truncate(const struct token_list *own, const struct token_frame *frame,
                               const struct settings *settings, size_t context_length,
                               struct rendered_prompt *out)
{
    size_t kept = size_min(own->count, prompt_room(frame, settings, context_length, out));
    out->truncated_tokens = own->count - kept;
    size_t first = settings->truncate_prompt == TRUNCATE_LEFT ? out->truncated_tokens : 0;

    token_list_append(&out->tokens, frame->before.ids, frame->before.count);
    if (kept > 0) {
        token_list_append(&out->tokens, own->ids + first, kept);
    }
    token_list_append(&out->tokens, frame->after.ids, frame->after.count);
}

/* A chat template spells out any BOS itself. */
static const struct token_frame *frame_for(const struct job_models *models,
                                           const struct conversation *conversation)
{
    return conversation ? &no_frame : tokenizer_frame(models->tokenizer);
}

static bool render_text(const struct job_models *models, const struct framed_text *text,
                        const struct settings *settings, size_t context_length,
                        struct rendered_prompt *out, struct error *error)
{
    const struct token_frame *frame = frame_for(models, text->conversation);
    struct token_list own = {0};
    bool ok = framed_text_encode(models, text, &own, error);

    size_t whole_count = own.count;
    if (ok && framed_text_has_frame(text)) {
        ok = framed_text_fit(models, text, settings->truncate_prompt,
                             prompt_room(frame, settings, context_length, out), &own, error);
    }
    if (ok) {
        frame_and_truncate(&own, frame, settings, context_length, out);
        out->truncated_tokens += whole_count - own.count;
    }
    token_list_free(&own);
    return ok;
}

static bool render_negative(const struct job_models *models, const struct framed_text *text,
                            const struct settings *settings, const struct model_shape *shape,
                            struct token_list *out, struct error *error)
{
    if (text->size == 0) {
        return true;
    }

    struct rendered_prompt framed = {0};
    if (!render_text(models, text, settings, shape->context_length, &framed, error)) {
        return error_prefix(error, "negative_prompt");
    }
    *out = framed.tokens;

    if (out->count >= shape->context_length) {
        return error_set(error, ERROR_PROMPT_TOO_LONG,
                         "negative_prompt has %zu tokens, which leaves no room in the model's "
                         "context of %zu; set truncate_prompt to left or right to cut it",
                         out->count, shape->context_length);
    }
    return check_ids(out, "negative prompt", shape, error);
}

bool render_check_settings(const struct job_models *models, const struct settings *settings,
                           struct error *error)
{
    const Sheaf__Row no_row = SHEAF__ROW__INIT;
    struct row_input input = {0};
    struct token_list negative = {0};
    struct model_shape shape = target_shape(models, NULL, settings);
    bool ok = check_settings(models, NULL, settings, &shape, error) &&
              row_tools_check_model(models, settings, error) &&
              row_input_read(models, &no_row, settings, &input, error) &&
              render_negative(models, &input.negative, settings, &shape, &negative, error);
    token_list_free(&negative);
    row_input_free(&input);
    return ok;
}

static bool render_input(const struct job_models *models, const Sheaf__Row *row,
                         const struct row_input *input, const struct settings *settings,
                         const struct model_shape *shape, struct rendered_prompt *out,
                         struct error *error)
{
    /* A row of token ids says exactly what the model is to read. */
    const struct conversation *conversation = input->prompt.conversation;
    bool is_text = row->has_prompt || conversation;
    const struct token_frame *frame = is_text ? frame_for(models, conversation) : &no_frame;
    if (row->continuation && !render_continuation(models, row->continuation, &input->continuation,
                                                  frame, shape, &out->continuation, error)) {
        return false;
    }

    out->options_take_space = input->options_take_space;
    size_t context_length = prompt_context(models, row, settings);
    if (is_text) {
        return render_text(models, &input->prompt, settings, context_length, out, error);
    }

    struct token_list ids = {.ids = row->prompt_token_ids, .count = row->n_prompt_token_ids};
    frame_and_truncate(&ids, frame, settings, context_length, out);
    return true;
}

bool render_row(const struct job_models *models, const Sheaf__Row *row,
                const struct settings *settings, struct rendered_prompt *out, struct error *error)
{
    struct row_input input = {0};
    struct model_shape shape = target_shape(models, row, settings);
    bool ok = check_settings(models, row, settings, &shape, error) &&
              row_input_read(models, row, settings, &input, error) &&
              effort_check(models->seal, settings, error) &&
              effort_apply(models->seal, settings,
                           input.prompt.conversation ? &input.conversation : NULL, error) &&
              row_tools_apply(models, settings,
                              input.prompt.conversation ? &input.conversation : NULL, error) &&
              render_input(models, row, &input, settings, &shape, out, error) &&
              check_tokens(out, settings, &shape, error) &&
              render_negative(models, &input.negative, settings, &shape, &out->negative, error);
    if (ok && settings->max_tokens > 0) {
        out->reply_start = reply_start_find(models, input.prompt.conversation, &out->tokens);
    }
    row_input_free(&input);
    return ok || error_prefix(error, "%s", row_place_of(row).text);
}

void rendered_prompt_free(struct rendered_prompt *prompt)
{
    token_list_free(&prompt->tokens);
    token_list_free(&prompt->negative);
    token_list_free(&prompt->continuation);
}
