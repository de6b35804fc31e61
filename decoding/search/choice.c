/* Choice: score every option whole, and then pick one. Masking token by token would judge the
 * options by their first tokens.
 *
 * The first round computes the prompt, and the later ones fork it, an option to a lane. A short
 * list is scored in full, and a long one only as far as ranking.h asks. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "decoding/search/options.h"
#include "decoding/search/ranking.h"
#include "decoding/search/search.h"

enum {
    MOST_RUNS = RANKING_MOST_ROWS,
    MOST_RUNS_OF_SHORT_LIST = 8,
    MOST_TOKENS_OF_SHORT_LIST = 32768,

    /* Over all the runs of a round, so that a source's three lanes fit in one pass. */
    MOST_ROWS = LANE_MAX_WANTED,
};

/* Consecutive rows of one option, as many as its source wants. */
struct run {
    struct source source;
    size_t place;
    size_t depth;
};

struct chooser {
    const struct method *method;
    struct options options;

    struct run runs[MOST_RUNS]; /* the first keeps its source from round to round */
    size_t run_count;

    size_t next_place; /* with `next_depth`, a short list's first row not yet asked for */
    size_t next_depth;

    struct ranking ranking; /* of a long list */
    double *noise;          /* for that ranking; NULL until the first round is over */

    struct choice_probability *probabilities;
    size_t probability_count;
    size_t chosen; /* a place among the sorted options */
    struct alternative *alternatives;
    struct buffer text;
};

static bool is_chosen(const struct settings *settings)
{
    return settings->choice.count > 0;
}

static bool reads(const struct settings *settings, const struct setting *setting)
{
    const char *name = setting->name;
    switch (setting->group) {
    case SETTING_GROUP_CONSTRAINTS:
    case SETTING_GROUP_TOOLS:
    case SETTING_GROUP_GUIDANCE:
    case SETTING_GROUP_RECORDS:
        return true;
    case SETTING_GROUP_CONTRASTIVE_DECODING:
        return strcmp(name, "contrastive_alpha") != 0;
    case SETTING_GROUP_FILTERS:
        return strcmp(name, "temperature") == 0 || settings->temperature == 0;
    default:
        return strcmp(name, "max_tokens") == 0 || strcmp(name, "truncate_prompt") == 0 ||
               strcmp(name, "n") == 0;
    }
}

static bool check(const struct settings *settings, struct error *error)
{
    const struct text_list *list = &settings->choice;
    json_t *seen = json_object();
    size_t count = 0;
    while (count < list->count && json_object_size(seen) == count) {
        const struct buffer *text = &list->texts[count++];
        json_object_setn_new_nocheck(seen, text->data, text->size, json_true());
    }

    bool are_distinct = json_object_size(seen) == count;
    json_decref(seen);
    return are_distinct || error_set(error, ERROR_BAD_SETTING, "choice has \"%s\" twice",
                                     list->texts[count - 1].data);
}

static size_t most_runs(const struct settings *settings)
{
    size_t count = settings->choice.count;
    return count > SETTINGS_SHORT_CHOICE ? MOST_RUNS : size_min(count, MOST_RUNS_OF_SHORT_LIST);
}

static bool is_long(const struct options *options)
{
    return options->count > SETTINGS_SHORT_CHOICE ||
           options->tokens.count > MOST_TOKENS_OF_SHORT_LIST;
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    /* An option has about as many tokens as bytes, at the most. */
    const struct text_list *list = &request->settings->choice;
    size_t longest = 0;
    for (size_t i = 0; i < list->count; i++) {
        longest = size_max(longest, list->texts[i].size);
    }

    source_add_demand(request, shapes, LANE_TARGET, most_runs(request->settings), longest, demand);
    demand->marks_lanes = true;
}

/* Moves on to the next row that is needed; false when there is none. */
static bool find_row(struct chooser *chooser)
{
    for (; chooser->next_place < chooser->options.count; chooser->next_place++) {
        const struct choice_option *option = &chooser->options.sorted[chooser->next_place];
        chooser->next_depth = size_max(chooser->next_depth, option->first_row);
        if (chooser->next_depth < option->tokens.count) {
            return true;
        }
        chooser->next_depth = 0;
    }
    return false;
}

/* Adds a run of at most `room` rows, and returns how many it has. */
static size_t add_run(struct chooser *chooser, size_t place, size_t depth, size_t room)
{
    struct run *run = &chooser->runs[chooser->run_count++];
    run->place = place;
    run->depth = depth;
    if (run != chooser->runs) {
        source_fork(&run->source, &chooser->runs[0].source);
    }
    source_truncate(&run->source, 0);

    const struct token_list *tokens = &chooser->options.sorted[run->place].tokens;
    size_t most = size_min(room, source_most_wanted(&run->source, run->depth));
    size_t rows = size_min(tokens->count - run->depth, most);
    for (size_t i = 0; i + 1 < depth + rows; i++) {
        source_append(&run->source, tokens->ids[i]);
    }
    source_want(&run->source, rows);
    return rows;
}

static void add_runs_in_order(struct chooser *chooser, size_t run_limit)
{
    size_t room = MOST_ROWS;
    while (room > 0 && chooser->run_count < run_limit && find_row(chooser)) {
        size_t rows = add_run(chooser, chooser->next_place, chooser->next_depth, room);
        chooser->next_depth += rows;
        room -= rows;
    }
}

/* Gumbel noise, as for a first token, with an option's index in the place of a token's id. */
static double *make_noise(const struct chooser *chooser, const struct workspace *workspace,
                          double scale)
{
    struct noise source = {.stream = chooser->method->request.stream};
    uint32_t bits[NOISE_BLOCK];
    double *noise = memory_allocate(chooser->options.count, sizeof *noise);
    for (size_t i = 0; scale > 0 && i < chooser->options.count; i++) {
        if (i % NOISE_BLOCK == 0) {
            workspace->kernels->random_bits(&source, (uint32_t)(i / NOISE_BLOCK), bits);
        }
        noise[i] = scale * noise_gumbel(bits[i % NOISE_BLOCK]);
    }
    return noise;
}

static void add_ranked_runs(struct chooser *chooser, const struct workspace *workspace)
{
    const struct settings *settings = chooser->method->request.settings;
    if (chooser->noise == NULL) {
        chooser->noise = make_noise(chooser, workspace, settings->temperature);
    }
    ranking_update(&chooser->ranking, &chooser->options, chooser->noise);

    size_t room = MOST_ROWS;
    size_t count = size_min(chooser->ranking.wanted_count, most_runs(settings));
    for (size_t i = 0; i < count && room > 0; i++) {
        size_t place = chooser->ranking.wanted[i].place;
        size_t depth = chooser->options.sorted[place].scored;

        /* A run computes the tokens before it again, so one that starts deep goes further. */
        room -= add_run(chooser, place, depth, size_min(size_max(depth / 2, 1), room));
    }
}

/* False when no row is left to ask for. */
static bool plan_round(struct chooser *chooser, const struct workspace *workspace)
{
    for (size_t i = 1; i < chooser->run_count; i++) {
        source_close(&chooser->runs[i].source);
    }
    chooser->run_count = 0;

    if (is_long(&chooser->options)) {
        add_ranked_runs(chooser, workspace);
    } else {
        add_runs_in_order(chooser, MOST_RUNS_OF_SHORT_LIST);
    }
    return chooser->run_count > 0;
}

static void destroy(void *state)
{
    struct chooser *chooser = state;
    for (size_t i = 0; i < MOST_RUNS; i++) {
        source_close(&chooser->runs[i].source);
    }
    options_free(&chooser->options);
    buffer_free(&chooser->text);
    free(chooser->noise);
    free(chooser->probabilities);
    free(chooser->alternatives);
    free(chooser);
}

static bool check_room(const struct chooser *chooser, struct error *error)
{
    size_t room = source_output_limit(&chooser->method->source);
    return chooser->options.longest <= room ||
           error_set(error, ERROR_PROMPT_TOO_LONG,
                     "an option has %zu tokens, and the prompt leaves room for %zu",
                     chooser->options.longest, room);
}

static void *create(struct method *method, struct error *error)
{
    struct chooser *chooser = memory_allocate(1, sizeof *chooser);
    chooser->method = method;
    if (!options_init(&chooser->options, &method->request, method->plan.alternative_count, error) ||
        !check_room(chooser, error)) {
        error_prefix(error, "choice");
        destroy(chooser);
        return NULL;
    }

    chooser->runs[0].source = method->source;
    method->source = (struct source){0};
    source_mark(&chooser->runs[0].source);
    add_runs_in_order(chooser, 1);
    return chooser;
}

static bool record_run(struct chooser *chooser, const struct run *run, struct workspace *workspace,
                       struct error *error)
{
    for (size_t row = 0; row < run->source.wanted; row++) {
        struct candidates set;
        struct prediction prediction;
        if (!source_score(&run->source, row, workspace, &set, &prediction, error)) {
            return false;
        }
        options_record(&chooser->options, run->place, run->depth + row, &set, &prediction);
    }
    return true;
}

/* Turns the logarithms of weights into shares of their sum. */
static void normalise(struct choice_probability *entries, size_t count, double best)
{
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i].probability = exact_exp(entries[i].probability - best);
        total += entries[i].probability;
    }
    for (size_t i = 0; i < count; i++) {
        entries[i].probability /= total;
    }
}

/* Gumbel-max over the logarithms of all the weights. Returns an index in the setting. */
static size_t pick(const struct chooser *chooser, const struct workspace *workspace, double best)
{
    double temperature = chooser->method->request.settings->temperature;
    double *noise = make_noise(chooser, workspace, temperature > 0 ? 1 : 0);

    size_t picked = 0;
    double best_key = -INFINITY;
    for (size_t i = 0; i < chooser->options.count; i++) {
        double gap = chooser->probabilities[i].probability - best;
        double key = temperature > 0 ? gap / temperature + noise[i] : gap;
        if (key > best_key) {
            picked = i;
            best_key = key;
        }
    }
    free(noise);
    return picked;
}

/* Both of these are false if no option has any weight. */
static bool choose_from_short_list(struct chooser *chooser, const struct workspace *workspace)
{
    const struct options *options = &chooser->options;
    chooser->probability_count = options->count;
    chooser->probabilities = memory_allocate(options->count, sizeof *chooser->probabilities);

    double best = -INFINITY;
    for (size_t place = 0; place < options->count; place++) {
        size_t index = options->sorted[place].index;
        double weight = options_weight(options, place);
        chooser->probabilities[index] = (struct choice_probability){index, weight};
        best = fmax(best, weight);
    }
    if (isinf(best)) {
        return false;
    }

    size_t index = pick(chooser, workspace, best);
    while (options->sorted[chooser->chosen].index != index) {
        chooser->chosen++;
    }
    normalise(chooser->probabilities, options->count, best);
    return true;
}

static bool choose_from_ranking(struct chooser *chooser)
{
    const struct ranking *ranking = &chooser->ranking;
    chooser->probability_count = ranking->listed_count;
    chooser->probabilities = memory_allocate(RANKING_LISTED, sizeof *chooser->probabilities);
    for (size_t i = 0; i < ranking->listed_count; i++) {
        size_t index = chooser->options.sorted[ranking->listed[i].place].index;
        chooser->probabilities[i] = (struct choice_probability){index, ranking->listed[i].key};
    }

    chooser->chosen = ranking->drawn.place;
    normalise(chooser->probabilities, ranking->listed_count, ranking->listed[0].key);
    return ranking->listed_count > 0;
}

/* The option as it was given, unless max_tokens cuts it. */
static void write_text(struct chooser *chooser)
{
    const struct decoder_request *request = &chooser->method->request;
    const struct choice_option *option = &chooser->options.sorted[chooser->chosen];
    const struct token_list *tokens = &option->tokens;
    size_t limit = chooser->method->plan.token_limit;
    if (tokens->count <= limit) {
        const struct buffer *text = &request->settings->choice.texts[option->index];
        buffer_append(&chooser->text, text->data, text->size);
        return;
    }

    for (size_t i = 0; i < limit; i++) {
        size_t size = 0;
        const char *bytes =
            request->vocabulary->token_bytes(request->vocabulary, tokens->ids[i], &size);
        buffer_append(&chooser->text, bytes, size);
    }
}

static bool choose(struct chooser *chooser, const struct workspace *workspace, struct error *error)
{
    bool found = is_long(&chooser->options) ? choose_from_ranking(chooser)
                                            : choose_from_short_list(chooser, workspace);
    if (!found) {
        return error_set(error, ERROR_NO_CANDIDATES, "the model gives no option any chance");
    }

    chooser->alternatives = options_alternatives(&chooser->options, chooser->chosen);
    write_text(chooser);
    return true;
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct chooser *chooser = state;
    bool ok = true;
    for (size_t i = 0; ok && i < chooser->run_count; i++) {
        ok = record_run(chooser, &chooser->runs[i], workspace, error);
    }

    if (ok && plan_round(chooser, workspace)) {
        return DECODER_RUNNING;
    }
    if (ok && choose(chooser, workspace, error)) {
        return DECODER_FINISHED;
    }
    error_prefix(error, "choice");
    return DECODER_FAILED;
}

static struct decoder_output output(const void *state, size_t index)
{
    const struct chooser *chooser = state;
    const struct choice_option *option = &chooser->options.sorted[chooser->chosen];
    const float *token_logprobs = options_token_logprobs(&chooser->options, chooser->chosen);
    const struct method *method = chooser->method;
    assert(index == 0);

    size_t count = size_min(option->tokens.count, method->plan.token_limit);
    bool wants_logprobs = method->request.settings->logprobs != SETTINGS_NO_LOGPROBS;
    struct decoder_output out = {
        .finish_reason = count == option->tokens.count ? FINISH_STOP : FINISH_LENGTH,
        .ids = option->tokens.ids,
        .count = count,
        .text = buffer_string(&chooser->text),
        .text_size = chooser->text.size,
        .token_logprobs = wants_logprobs ? token_logprobs : NULL,
        .alternatives = chooser->alternatives,
        .alternative_count = chooser->options.alternative_count,
        .choice_probs = chooser->probabilities,
        .choice_prob_count = chooser->probability_count,
    };
    for (size_t i = 0; i < count; i++) {
        out.logprob += token_logprobs[i];
    }
    return out;
}

const struct search search_choice = {
    .name = "choice",
    .is_chosen = is_chosen,
    .reads = reads,
    .check = check,
    .is_deterministic = rule_list_is_deterministic,
    .skips_filters = true,
    .scores_answers = true,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output = output,
};
