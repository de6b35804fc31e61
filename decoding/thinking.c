#include "decoding/thinking.h"

#include <stdint.h>
#include <string.h>

size_t thinking_most_tokens(const struct settings *settings)
{
    /* Words that are forced would otherwise land in the thinking. */
    if (settings->reasoning_effort == EFFORT_NONE || settings->force_words.count > 0) {
        return 0;
    }
    return settings->thinking_budget == SETTINGS_NO_BUDGET ? SIZE_MAX
                                                           : (size_t)settings->thinking_budget;
}

/* The closing sequence is before_close, close and after_close. */
static size_t closing_count(const struct thinking_markers *markers)
{
    return markers->before_close.count + markers->close.tokens.count + markers->after_close.count;
}

token_id thinking_forced_token(const struct thinking *thinking,
                               const struct decoder_request *request)
{
    const struct thinking_markers *markers = request->thinking;
    size_t place = thinking->closing_place;
    if (place < markers->before_close.count) {
        return markers->before_close.ids[place];
    }

    place -= markers->before_close.count;
    return place < markers->close.tokens.count
               ? markers->close.tokens.ids[place]
               : markers->after_close.ids[place - markers->close.tokens.count];
}

struct thinking thinking_start(const struct decoder_request *request)
{
    if (request->thinking == NULL) {
        return (struct thinking){.phase = THINKING_ANSWER};
    }
    if (!request->starts_thinking) {
        return (struct thinking){.phase = THINKING_OPENING};
    }

    bool may_think = thinking_most_tokens(request->settings) > 0;
    return (struct thinking){
        .phase = may_think ? THINKING_INSIDE : THINKING_CLOSING,
        .has_thought = true,
    };
}

/* Adds the last `size` bytes of the last token, without line breaks at the start of the text. */
static void append_end(const struct thinking_step *step, size_t size, struct buffer *out)
{
    const struct vocabulary *vocabulary = step->request->vocabulary;
    size_t whole = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, step->ids[step->count - 1], &whole);
    while (out->size == 0 && size > 0 && bytes[whole - size] == '\n') {
        size--;
    }
    buffer_append(out, bytes + whole - size, size);
}

static void trim_line_breaks(struct buffer *text)
{
    while (text->size > 0 && text->data[text->size - 1] == '\n') {
        buffer_truncate(text, text->size - 1);
    }
}

/* Takes what was matched of the closing marker out of the reasoning. */
static void drop_matched(const struct thinking *thinking, const struct thinking_step *step)
{
    size_t size = marker_matched_bytes(&step->request->thinking->close, &thinking->close);
    buffer_truncate(step->reasoning, step->reasoning->size - size_min(size, step->reasoning->size));
}

/* Goes on from a place in the closing sequence, which may be its end. */
static void close_from(struct thinking *thinking, const struct thinking_step *step, size_t place)
{
    const struct thinking_markers *markers = step->request->thinking;
    trim_line_breaks(step->reasoning);
    thinking->closing_place = place;
    thinking->open = thinking->close = thinking->answer_open = (struct marker_match){0};

    if (place < closing_count(markers)) {
        thinking->phase = THINKING_CLOSING;
    } else {
        thinking->phase =
            markers->answer_open.symbols.count > 0 ? THINKING_OPENING : THINKING_ANSWER;
    }
}

/* If the model has begun the closing sequence itself, only the rest is forced. */
static void close_if_spent(struct thinking *thinking, const struct thinking_step *step)
{
    if (thinking->spent < thinking_most_tokens(step->request->settings)) {
        return;
    }

    const struct thinking_markers *markers = step->request->thinking;
    const struct token_list output = {.ids = (token_id *)step->ids, .count = step->count};
    const struct token_list *close = &markers->close.tokens;
    for (size_t begun = close->count - 1; begun > 0; begun--) {
        if (token_list_ends_with(&output, close->ids, begun)) {
            drop_matched(thinking, step);
            close_from(thinking, step, markers->before_close.count + begun);
            return;
        }
    }
    close_from(thinking, step, 0);
}

/* A constraint would not allow the white space after the marker, so there it is forced. */
static void close_by_itself(struct thinking *thinking, const struct thinking_step *step)
{
    const struct thinking_markers *markers = step->request->thinking;
    bool is_constrained = step->request->has_constraint;
    size_t excess = thinking->close.excess;
    size_t forced = is_constrained && excess == 0 ? markers->after_close.count : 0;

    drop_matched(thinking, step);
    append_end(step, is_constrained ? 0 : excess, step->text);
    close_from(thinking, step, closing_count(markers) - forced);
}

static void read_inside(struct thinking *thinking, const struct thinking_step *step)
{
    const struct thinking_markers *markers = step->request->thinking;
    const struct vocabulary *vocabulary = step->request->vocabulary;
    token_id id = step->ids[step->count - 1];
    thinking->spent++;

    size_t size = 0;
    vocabulary->token_bytes(vocabulary, id, &size);
    if (!marker_has_token(&markers->close, id) && !marker_has_token(&markers->open, id)) {
        append_end(step, size, step->reasoning);
    }

    marker_seek(&markers->close, vocabulary, id, &thinking->close);
    if (marker_is_whole(&markers->close, &thinking->close)) {
        close_by_itself(thinking, step);
    } else if (!step->is_last) {
        close_if_spent(thinking, step);
    }
}

/* Whether an added token has begun the marker, so that what follows cannot be meant as text. */
static bool is_begun(const struct marker *marker, const struct marker_match *match)
{
    return match->symbols > 0 && marker->symbols.ids[0] >= 0;
}

static bool is_in_marker(const struct thinking *thinking, const struct thinking_markers *markers)
{
    return is_begun(&markers->open, &thinking->open) ||
           is_begun(&markers->answer_open, &thinking->answer_open);
}

static void read_opening(struct thinking *thinking, const struct thinking_step *step)
{
    const struct thinking_markers *markers = step->request->thinking;
    const struct vocabulary *vocabulary = step->request->vocabulary;
    token_id id = step->ids[step->count - 1];
    marker_expect(&markers->open, vocabulary, id, &thinking->open);
    marker_expect(&markers->answer_open, vocabulary, id, &thinking->answer_open);

    if (marker_is_whole(&markers->open, &thinking->open)) {
        thinking->phase = THINKING_INSIDE;
        thinking->has_thought = true;
        thinking->answer_start = step->count;
        buffer_append_string(step->reasoning, step->reasoning->size > 0 ? "\n" : "");
        append_end(step, thinking->open.excess, step->reasoning);
        close_if_spent(thinking, step);
    } else if (marker_is_whole(&markers->answer_open, &thinking->answer_open) ||
               (step->is_last && is_in_marker(thinking, markers))) {
        thinking->phase = THINKING_ANSWER;
        thinking->answer_start = step->count;
    } else if (step->is_last || (thinking->open.has_failed && thinking->answer_open.has_failed)) {
        thinking->phase = THINKING_ANSWER;
    }
}

void thinking_read(struct thinking *thinking, const struct thinking_step *step)
{
    if (thinking->phase == THINKING_OPENING) {
        read_opening(thinking, step);
        return;
    }

    thinking->answer_start = step->count;
    if (thinking->phase == THINKING_INSIDE) {
        read_inside(thinking, step);
    } else {
        close_from(thinking, step, thinking->closing_place + 1);
    }
}

bool thinking_next_token(const struct thinking *thinking, const struct marker *marker,
                         const token_id *ids, size_t count, token_id *out)
{
    size_t begun = count - thinking->answer_start;
    if (begun >= marker->tokens.count ||
        memcmp(ids + thinking->answer_start, marker->tokens.ids, begun * sizeof *ids) != 0) {
        return false;
    }
    *out = marker->tokens.ids[begun];
    return true;
}

bool thinking_needs_marker(const struct thinking *thinking, const struct decoder_request *request)
{
    const struct thinking_markers *markers = request->thinking;
    if (markers->answer_open.symbols.count > 0) {
        return !request->holds_calls;
    }
    return is_in_marker(thinking, markers);
}
