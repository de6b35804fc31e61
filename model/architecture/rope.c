/* Each step is rounded to a float as transformers rounds it: at a position in the thousands, the
 * last bit of a frequency shows in the logits. */
#include "model/architecture/rope.h"

#include <math.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "model/architecture/unread_keys.h"

static const char original_context_key[] = "original_max_position_embeddings";

/* A RoPE while it is read. The loader's section is its parameters. */
struct reading {
    const struct family *family;
    struct loader *loader;
    bool is_local;

    double base;
    double share;  /* of a head's dimensions, that are rotated */
    size_t size;   /* how many that is */
    size_t count;  /* of frequencies */
    float *powers; /* of the base: the inverses of the unscaled frequencies */

    /* A type changes these. */
    float *frequencies;
    float *long_frequencies;
    size_t short_length;
    double scale;
};

/* A number from the text model's settings, outside RoPE's parameters. */
static double read_outer(struct loader *loader, const char *key, double fallback)
{
    const json_t *parameters = loader->section;
    loader->section = loader->settings;
    double number = loader_positive(loader, key, fallback);
    loader->section = parameters;
    return number;
}

static double read_context(const struct reading *rope)
{
    double fallback = (double)rope->family->context_length;
    return read_outer(rope->loader, "max_position_embeddings", fallback);
}

static double read_inner_original_context(const struct reading *rope)
{
    return loader_positive(rope->loader, original_context_key, read_context(rope));
}

/* The context that the model was first trained on. As in transformers, a value outside RoPE's
 * parameters wins, unless the family's RoPE goes by layer type. */
static double read_original_context(const struct reading *rope)
{
    const struct family *family = rope->family;
    double inner = read_inner_original_context(rope);
    if (family->local_rope_base > 0) {
        return inner;
    }

    double fallback = family->original_context > 0 ? (double)family->original_context : inner;
    return read_outer(rope->loader, original_context_key, fallback);
}

static size_t read_original_length(const struct reading *rope)
{
    double context = read_original_context(rope);
    if (context < 2 || context > INT32_MAX || context != floor(context)) {
        loader_fail(rope->loader, "config.json: \"%s\" must be a whole number of 2 or more",
                    original_context_key);
        return 2;
    }
    return (size_t)context;
}

static void scale_nothing(struct reading *rope)
{
    (void)rope;
}

static void scale_linearly(struct reading *rope)
{
    float factor = (float)loader_positive(rope->loader, "factor", 0);
    for (size_t i = 0; i < rope->count; i++) {
        rope->frequencies[i] /= factor;
    }
}

/* Long waves are stretched, short ones kept, and those between blended (Llama 3.1). */
static void scale_like_llama3(struct reading *rope)
{
    float factor = (float)loader_positive(rope->loader, "factor", 0);
    float low = (float)loader_positive(rope->loader, "low_freq_factor", 0);
    float high = (float)loader_positive(rope->loader, "high_freq_factor", 0);
    float context = (float)read_original_context(rope);
    if (read_original_context(rope) != read_inner_original_context(rope)) {
        rope->loader->corrected_key = original_context_key;
    }

    for (size_t i = 0; i < rope->count; i++) {
        float frequency = rope->frequencies[i];
        float wavelength = (float)(2 * M_PI) / frequency;
        if (wavelength > context / low) {
            rope->frequencies[i] = frequency / factor;
        } else if (wavelength >= context / high && high > low) {
            float blend = (context / wavelength - low) / (high - low);
            rope->frequencies[i] = (1 - blend) * frequency / factor + blend * frequency;
        }
    }
}

/* The index, not a whole one, of the pair that turns so often over the context. */
static double find_pair(const struct reading *rope, double context, double turns)
{
    return (double)rope->size * exact_log(context / (turns * 2 * M_PI)) /
           (2 * exact_log(rope->base));
}

static double yarn_magnitude(double factor, double weight)
{
    return factor > 1 ? 0.1 * weight * exact_log(factor) + 1 : 1;
}

static double read_yarn_scale(struct loader *loader, double factor)
{
    double above = loader_number(loader, "mscale", 0);
    double below = loader_number(loader, "mscale_all_dim", 0);
    double usual = above != 0 && below != 0
                       ? yarn_magnitude(factor, above) / yarn_magnitude(factor, below)
                       : yarn_magnitude(factor, 1);
    return loader_positive(loader, "attention_factor", usual);
}

/* YaRN (Peng et al., 2023) blends too, but by the index of a pair, and it scales attention. */
static void scale_like_yarn(struct reading *rope)
{
    struct loader *loader = rope->loader;
    double context = read_original_context(rope);
    double factor = loader_positive(loader, "factor", read_context(rope) / context);
    rope->scale = read_yarn_scale(loader, factor);

    double first = find_pair(rope, context, loader_positive(loader, "beta_fast", 32));
    double last = find_pair(rope, context, loader_positive(loader, "beta_slow", 1));
    if (loader_flag(loader, "truncate", true)) {
        first = floor(first);
        last = ceil(last);
    } else if (rope->family->local_rope_base > 0) {
        loader_fail(loader, "config.json: \"truncate\" must be true in RoPE by layer type");
    }
    first = fmax(first, 0);
    last = fmin(last, (double)rope->size - 1);
    float span = first != last ? (float)(last - first) : 0.001F;

    for (size_t i = 0; i < rope->count; i++) {
        float kept = 1 - fminf(fmaxf(((float)i - (float)first) / span, 0), 1);
        float stretched = 1.0F / ((float)factor * rope->powers[i]);
        rope->frequencies[i] = stretched * (1 - kept) + rope->frequencies[i] * kept;
    }
}

static float read_factor(const struct reading *rope, const char *key, size_t index)
{
    const json_t *factors = loader_value(rope->loader, key);
    float factor = (float)json_number_value(json_array_get(factors, index));
    if (!(factor > 0) || json_array_size(factors) != rope->count) {
        loader_fail(rope->loader, "config.json: \"%s\" must be a list of %zu numbers above 0", key,
                    rope->count);
        return 1;
    }
    return factor;
}

static void apply_factors(const struct reading *rope, const char *key, float *frequencies)
{
    for (size_t i = 0; i < rope->count; i++) {
        frequencies[i] = 1.0F / (read_factor(rope, key, i) * rope->powers[i]);
    }
}

/* LongRoPE (Ding et al., 2024) has a factor for each pair, and others for long sequences. */
static void scale_like_longrope(struct reading *rope)
{
    struct loader *loader = rope->loader;
    loader_require(loader, FEATURE_LONG_ROPE);
    if (rope->is_local) {
        loader_fail(loader, "config.json: \"longrope\" is not supported in sliding layers");
    }

    rope->short_length = read_original_length(rope);
    rope->long_frequencies = loader_keep(loader, rope->count * sizeof(float));
    apply_factors(rope, "short_factor", rope->frequencies);
    apply_factors(rope, "long_factor", rope->long_frequencies);

    double context = (double)rope->short_length;
    double factor = loader_positive(loader, "factor", read_context(rope) / context);
    double usual = factor > 1 ? sqrt(1 + exact_log(factor) / exact_log(context)) : 1;
    rope->scale = loader_positive(loader, "attention_factor", usual);
}

/* The frequencies are those of a whole head, but only a share of them turn (Gemma 4). */
static void scale_proportionally(struct reading *rope)
{
    float factor = (float)loader_positive(rope->loader, "factor", 1);
    size_t turning = (size_t)(rope->share * (double)rope->size) / 2;
    for (size_t i = 0; i < rope->count; i++) {
        rope->frequencies[i] = i < turning ? rope->frequencies[i] / factor : 0.0F;
    }
}

/* GGUF has Llama 3's and Gemma 4's scaling as a factor for each pair. A huge one stops the pair. */
static void divide_by_factors(struct reading *rope)
{
    static const float stopping_factor = 1e30F;
    const json_t *factors = loader_value(rope->loader, "frequency_factors");
    for (size_t i = 0; factors != NULL && i < rope->count; i++) {
        float factor = read_factor(rope, "frequency_factors", i);
        rope->frequencies[i] = factor < stopping_factor ? rope->frequencies[i] / factor : 0.0F;
    }
}

struct rope_type {
    const char *name;
    void (*scale)(struct reading *rope);
    bool spans_head; /* whatever the rotated share */
};

static const struct rope_type types[] = {
    {"default", scale_nothing, false},        {"linear", scale_linearly, false},
    {"llama3", scale_like_llama3, false},     {"yarn", scale_like_yarn, false},
    {"longrope", scale_like_longrope, false}, {"proportional", scale_proportionally, true},
};

static const struct rope_type *read_type(const struct family *family, struct loader *loader)
{
    const char *name = loader_text(loader, "rope_type", loader_text(loader, "type", "default"));
    if (family->has_old_rope_types && (strcmp(name, "su") == 0 || strcmp(name, "yarn") == 0)) {
        name = "longrope";
    }

    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        if (strcmp(name, types[i].name) == 0) {
            return &types[i];
        }
    }
    loader_fail(loader,
                "config.json: the RoPE type \"%s\" is not supported; Sheaf has default, linear, "
                "llama3, yarn, longrope and proportional",
                name);
    return &types[0];
}

/* A new reference to "rope_parameters", or to the family's own. NULL if there are neither. */
static json_t *read_parameters(const struct family *family, struct loader *loader)
{
    json_t *given = json_object_get(loader->settings, "rope_parameters");
    bool has_scaling = json_object_size(json_object_get(loader->settings, "rope_scaling")) > 0;
    if (family->rope_parameters == NULL || has_scaling || (given != NULL && !json_is_null(given))) {
        return json_incref(given);
    }

    /* A base among the family's parameters wins over one outside them. */
    json_t *usual = json_loads(family->rope_parameters, 0, NULL);
    if (family->local_rope_base > 0 || json_object_get(usual, "rope_theta") != NULL) {
        loader_refuse_unused(loader, "rope_theta", "give it in \"rope_parameters\"");
    }
    return usual;
}

/* The part of "rope_parameters" that describes these layers' frequencies, or NULL. */
static const json_t *find_parameters(const struct family *family, struct loader *loader,
                                     const json_t *parameters, bool is_local)
{
    const json_t *local = json_object_get(parameters, "sliding_attention");
    const json_t *global = json_object_get(parameters, "full_attention");

    if (family->local_rope_base > 0) {
        if (json_object_size(parameters) > 0 && local == NULL && global == NULL) {
            loader_fail(loader,
                        "config.json: this architecture needs \"rope_parameters\" by layer type");
        }
        return is_local ? local : global;
    }
    if (global != NULL) {
        loader_fail(loader, "config.json: this architecture has no RoPE by layer type");
    }
    return parameters;
}

/* transformers moves a family's own key into the parameters, so it never saves both. */
static void refuse_overridden(struct loader *loader, const char *own_key, double used)
{
    const json_t *parameters = loader->section;
    loader->section = loader->settings;
    if (own_key != NULL && loader_number(loader, own_key, used) != used) {
        loader_refuse_unused(loader, own_key, "RoPE's parameters give another value");
    }
    loader->section = parameters;
}

/* Makes the parameters the loader's section, and reads the two values that may lie outside them. */
static void enter_parameters(struct reading *rope, const json_t *parameters)
{
    const struct family *family = rope->family;
    struct loader *loader = rope->loader;
    const char *base_key = family->rope_base_key != NULL ? family->rope_base_key : "rope_theta";
    const char *share_key =
        family->rotated_share_key != NULL ? family->rotated_share_key : "partial_rotary_factor";

    double base = rope->is_local
                      ? loader_positive(loader, "rope_local_base_freq", family->local_rope_base)
                      : loader_positive(loader, base_key, family->rope_base);
    double share =
        loader_positive(loader, share_key, family->rotated_share > 0 ? family->rotated_share : 1);
    loader->section = find_parameters(family, loader, parameters, rope->is_local);

    /* The older key replaces the newer, but adds to one that goes by layer type. */
    const json_t *scaling = json_object_get(loader->settings, "rope_scaling");
    if (json_object_size(scaling) > 0 && !rope->is_local) {
        base = family->local_rope_base > 0 ? loader_positive(loader, "rope_theta", base) : base;
        loader->section = scaling;
    }
    rope->base = loader_positive(loader, "rope_theta", base);
    rope->share = loader_positive(loader, "partial_rotary_factor", share);
    refuse_overridden(loader, family->rope_base_key, rope->base);
    refuse_overridden(loader, family->rotated_share_key, rope->share);
}

static size_t count_rotated(const struct reading *rope, const struct rope_type *type,
                            size_t head_size)
{
    size_t size = rope->share <= 1 ? (size_t)((double)head_size * rope->share) : 0;
    bool may_be_partial = type->spans_head || rope->family->rotated_share > 0;
    if (size == 0 || (rope->share != 1 && !may_be_partial)) {
        loader_fail(rope->loader,
                    "config.json: a \"partial_rotary_factor\" of %g is not supported here",
                    rope->share);
    }
    if (rope->loader->failed || type->spans_head) {
        return head_size;
    }

    if (size < head_size) {
        loader_require(rope->loader, FEATURE_PARTIAL_ROPE);
    }
    return size;
}

static struct query_growth read_query_growth(const struct reading *rope)
{
    static const char key[] = "llama_4_scaling_beta";
    struct loader *loader = rope->loader;
    if (!rope->family->grows_queries) {
        return (struct query_growth){0};
    }

    if (json_object_get(loader->section, key) == NULL) {
        loader_fail(loader, "config.json has no \"%s\" in \"rope_parameters\"", key);
    }
    float rate = (float)loader_number(loader, key, 0);
    if (rate != 0) {
        loader_require(loader, FEATURE_QUERY_GROWTH);
    }
    return (struct query_growth){rate, read_original_length(rope)};
}

static void refuse_unread_keys(const struct reading *rope, const json_t *parameters,
                               const struct rope_type *type)
{
    struct loader *loader = rope->loader;
    unread_keys_refuse_in_rope(loader, loader->section, type->name);

    /* Beside the parameters of each layer type, too. */
    if (rope->family->local_rope_base > 0) {
        loader->section = parameters;
        loader_value(loader, "sliding_attention");
        loader_value(loader, "full_attention");
        unread_keys_refuse_in_rope(loader, parameters, type->name);
    }
}

void rope_load(const struct family *family, struct loader *loader, size_t head_size, bool is_local,
               struct rope *out)
{
    struct reading rope = {family, loader, is_local, .scale = 1};
    json_t *parameters = read_parameters(family, loader);

    /* A key that another RoPE has read may still be unread in this one. */
    json_t *earlier_keys = loader->read_keys;
    loader->read_keys = earlier_keys != NULL ? json_object() : NULL;

    enter_parameters(&rope, parameters);
    const struct rope_type *type = read_type(family, loader);

    rope.size = count_rotated(&rope, type, head_size);
    rope.count = size_divide_up(rope.size, 2);
    rope.powers = loader_keep(loader, rope.count * sizeof(float));
    rope.frequencies = loader_keep(loader, rope.count * sizeof(float));
    for (size_t i = 0; i < rope.count; i++) {
        rope.powers[i] = (float)exact_pow(rope.base, (float)(2 * i) / (float)rope.size);
        rope.frequencies[i] = 1.0F / rope.powers[i];
    }

    type->scale(&rope);
    divide_by_factors(&rope);
    if (rope.scale != 1) {
        loader_require(loader, FEATURE_ROPE_SCALE);
    }

    *out = (struct rope){rope.count, rope.frequencies, .short_length = rope.short_length};
    out->query_growth = read_query_growth(&rope);
    out->table = loader_rows(loader, 2 * rope.count);
    out->rotary.scale = (float)rope.scale;
    out->rotary.frequencies = loader_constants(loader, rope.frequencies, rope.count);
    if (rope.long_frequencies != NULL) {
        out->rotary.long_frequencies = loader_constants(loader, rope.long_frequencies, rope.count);
    }

    refuse_unread_keys(&rope, parameters, type);
    json_object_update_new(earlier_keys, loader->read_keys);
    loader->read_keys = earlier_keys;
    loader->section = loader->settings;
    json_decref(parameters);
}
