#include "tests/decoding/fake_host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/support/test.h"

struct fake_lane {
    struct lane lane;
    float *logits;
    float *hidden;
    bool is_released;
    struct fake_lane *next;
};

void fake_model_bigram(const struct fake_model *model, const token_id *tokens, size_t count,
                       float *out)
{
    size_t size = model->shape.vocabulary_size;
    const double *row = (const double *)model->context + (size_t)tokens[count - 1] * size;
    for (size_t i = 0; i < size; i++) {
        out[i] = (float)log(row[i]);
    }
}

static void fixed_logits(const struct fake_model *model, const token_id *tokens, size_t count,
                         float *out)
{
    (void)tokens;
    (void)count;
    memcpy(out, model->context, model->shape.vocabulary_size * sizeof *out);
}

static struct lane *open_lane(struct lane_host *host, enum lane_model model)
{
    struct fake_host *fake = (struct fake_host *)host;
    struct fake_lane *lane = memory_allocate(1, sizeof *lane);
    lane->lane.model = model;
    lane->next = fake->lanes;
    fake->lanes = lane;
    fake->open_lane_count++;
    return &lane->lane;
}

static struct lane *fork_lane(struct lane_host *host, const struct lane *lane)
{
    struct lane *copy = open_lane(host, lane->model);
    token_list_append(&copy->tokens, lane->tokens.ids, lane->tokens.count);
    return copy;
}

static void truncate_lane(struct lane_host *host, struct lane *lane, size_t count)
{
    (void)host;
    assert_true(count <= lane->tokens.count);
    lane->tokens.count = count;
}

static void release_lane(struct lane_host *host, struct lane *lane)
{
    struct fake_lane *own = (struct fake_lane *)lane;
    assert_false(own->is_released);
    own->is_released = true;
    token_list_free(&lane->tokens);
    ((struct fake_host *)host)->open_lane_count--;
}

static const struct fake_host *owner_of(const struct vocabulary *vocabulary)
{
    return (const void *)((const char *)vocabulary - offsetof(struct fake_host, vocabulary));
}

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct fake_host *fake = owner_of(vocabulary);
    const char *piece = (size_t)id < fake->piece_count ? fake->pieces[id] : "";
    *size = strlen(piece);
    return piece;
}

static const char *special_text(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const struct fake_host *fake = owner_of(vocabulary);
    bool is_listed = fake->special_texts != NULL && (size_t)id < fake->piece_count;
    const char *text = is_listed && fake->special_texts[id] != NULL ? fake->special_texts[id] : "";
    *size = strlen(text);
    return text;
}

static bool encode(const struct vocabulary *vocabulary, const char *text, size_t size,
                   struct token_list *out, struct error *error)
{
    const struct fake_host *fake = owner_of(vocabulary);
    for (size_t done = 0; done < size;) {
        size_t longest = 0;
        token_id chosen = 0;
        for (size_t i = 0; i < fake->piece_count; i++) {
            size_t length = strlen(fake->pieces[i]);
            if (length > longest && length <= size - done &&
                memcmp(text + done, fake->pieces[i], length) == 0) {
                longest = length;
                chosen = (token_id)i;
            }
        }
        if (longest == 0) {
            return error_set(error, ERROR_BAD_INPUT, "no piece matches at byte %zu", done);
        }

        token_list_push(out, chosen);
        done += longest;
    }
    return true;
}

void fake_host_start(struct fake_host *fake)
{
    fake->host = (struct lane_host){
        .open = open_lane,
        .fork = fork_lane,
        .truncate = truncate_lane,
        .release = release_lane,
    };
    fake->vocabulary.token_bytes = token_bytes;
    fake->vocabulary.special_text = special_text;
    fake->vocabulary.encode = encode;
    fake->vocabulary.encode_output = encode;

    for (size_t i = 0; i < LANE_MODEL_COUNT; i++) {
        fake->host.shapes[i] = fake->models[i].shape;
        if (fake->models[i].logits == NULL) {
            fake->models[i].logits = fixed_logits;
        }
    }
}

static void deliver(const struct fake_model *model, struct fake_lane *own)
{
    struct lane *lane = &own->lane;
    size_t count = lane->tokens.count;
    assert_true(count <= model->shape.context_length);
    assert_true(lane->wanted_logits <= count && lane->wanted_logits <= LANE_MAX_WANTED);
    assert_true(lane->wanted_hidden <= count && lane->wanted_hidden <= LANE_MAX_WANTED);

    lane->logits_stride = model->shape.vocabulary_size;
    lane->logits = own->logits =
        memory_allocate(lane->wanted_logits * lane->logits_stride, sizeof(float));
    for (size_t i = 0; i < lane->wanted_logits; i++) {
        size_t seen = count - lane->wanted_logits + i + 1;
        model->logits(model, lane->tokens.ids, seen, own->logits + i * lane->logits_stride);
    }

    lane->hidden_stride = model->shape.hidden_size;
    lane->hidden = own->hidden =
        memory_allocate(lane->wanted_hidden * lane->hidden_stride, sizeof(float));
    for (size_t i = 0; i < lane->wanted_hidden; i++) {
        size_t seen = count - lane->wanted_hidden + i + 1;
        model->hidden(model, lane->tokens.ids, seen, own->hidden + i * lane->hidden_stride);
    }

    lane->wanted_logits = 0;
    lane->wanted_hidden = 0;
}

/* Frees all outputs, and the lanes that were released. */
static void sweep(struct fake_host *fake)
{
    struct fake_lane **link = &fake->lanes;
    while (*link != NULL) {
        struct fake_lane *lane = *link;
        free(lane->logits);
        free(lane->hidden);

        if (lane->is_released) {
            *link = lane->next;
            free(lane);
        } else {
            link = &lane->next;
        }
    }
}

void fake_host_step(struct fake_host *fake)
{
    sweep(fake);

    struct decoder_demand held = {0};
    size_t wanted = 0;
    for (struct fake_lane *own = fake->lanes; own != NULL; own = own->next) {
        held.lanes[own->lane.model]++;
        held.positions[own->lane.model] += own->lane.tokens.count;
        wanted += own->lane.wanted_logits + own->lane.wanted_hidden;
        deliver(&fake->models[own->lane.model], own);
    }
    assert_true(wanted > 0);

    for (size_t i = 0; i < LANE_MODEL_COUNT; i++) {
        fake->peak.lanes[i] = size_max(fake->peak.lanes[i], held.lanes[i]);
        fake->peak.positions[i] = size_max(fake->peak.positions[i], held.positions[i]);
    }
    fake->step_count++;
}

void fake_host_finish(struct fake_host *fake)
{
    assert_int_equal(fake->open_lane_count, 0);
    sweep(fake);
}

struct fake_host *fake_host_create(const struct fake_host *description, token_id eos)
{
    struct fake_host *fake = memory_copy(description, sizeof *description);
    token_list_push(&fake->vocabulary.eos_ids, eos);
    fake_host_start(fake);
    return fake;
}

int fake_host_teardown(void **state)
{
    struct fake_host *fake = *state;
    fake_host_finish(fake);
    token_list_free(&fake->vocabulary.eos_ids);
    free(fake);
    return 0;
}

void fake_settings(struct settings *settings, const char *json)
{
    char *text = memory_copy_string(json);
    for (char *quote = strchr(text, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    json_t *object = json_loads(text, JSON_ALLOW_NUL, NULL);

    struct error error;
    settings_init(settings);
    test_require(settings_apply(settings, object, &error) && settings_check(settings, &error),
                 &error);

    json_decref(object);
    free(text);
}

void fake_run(struct fake_run *run, struct fake_host *fake, const char *settings_json,
              const token_id *prompt, size_t prompt_count, uint32_t sample)
{
    *run = (struct fake_run){0};
    fake_settings(&run->settings, settings_json);
    struct decoder_request request = {
        .settings = &run->settings,
        .vocabulary = &fake->vocabulary,
        .prompt = prompt,
        .prompt_count = prompt_count,
        .stream = decoder_stream(run->settings.seed, "row", 3, sample),
    };

    size_t vocabulary_size = 0;
    for (size_t i = 0; i < LANE_MODEL_COUNT; i++) {
        vocabulary_size = size_max(vocabulary_size, fake->models[i].shape.vocabulary_size);
    }
    struct workspace *workspace = workspace_create(vocabulary_size, isa_best());

    fake->peak = (struct decoder_demand){0};
    run->decoder = decoder_create(&request, &fake->host, &run->error);
    run->state = run->decoder == NULL ? DECODER_FAILED : DECODER_RUNNING;
    while (run->state == DECODER_RUNNING) {
        fake_host_step(fake);
        run->state = decoder_advance(run->decoder, workspace, &run->error);
    }
    workspace_destroy(workspace);

    struct decoder_demand demand = decoder_demand_of(&request, fake->host.shapes);
    for (size_t i = 0; i < LANE_MODEL_COUNT; i++) {
        assert_true(fake->peak.lanes[i] <= demand.lanes[i]);
        assert_true(fake->peak.positions[i] <= demand.positions[i]);
    }
    if (run->state == DECODER_FINISHED) {
        run->output = decoder_output_at(run->decoder, 0);
    }
}

void fake_run_free(struct fake_run *run)
{
    decoder_destroy(run->decoder);
    settings_free(&run->settings);
}
