/* Each step is rounded to a float as transformers rounds it: at a position in the thousands, the
 * last bit of a frequency shows in the logits. */
#include "model/architecture/rope.h"

#include <math.h>
#include <string.h>

#include "base/exact.h"
#include "base/memory.h"

static double positive_number(struct loader *loader, const char *key, double fallback)
{
    double number = loader_number(loader, key, fallback);
    if (!(number > 0)) {
        loader_fail(loader, "config.json: RoPE needs a \"%s\" above 0", key);
        return 1;
    }
    return number;
}

static void scale_linearly(struct loader *loader, float *frequencies, size_t count)
{
    float factor = (float)positive_number(loader, "factor", 0);
    for (size_t i = 0; i < count; i++) {
        frequencies[i] /= factor;
    }
}

/* The context that the model was first trained on. As in transformers, a value at the top level of
 * config.json wins, unless the family's RoPE goes by layer type. */
static double read_original_context(const struct family *family, struct loader *loader)
{
    static const char key[] = "original_max_position_embeddings";
    const json_t *parameters = loader->section;

    loader->section = loader->checkpoint->config;
    double longest =
        loader_number(loader, "max_position_embeddings", (double)family->context_length);
    loader->section = parameters;
    double inner = positive_number(loader, key, longest);
    if (family->local_rope_base > 0) {
        return inner;
    }

    loader->section = loader->checkpoint->config;
    double outer = positive_number(loader, key, inner);
    loader->section = parameters;
    if (outer != inner) {
        loader->corrected_key = key;
    }
    return outer;
}

/* Long waves are stretched, short ones kept, and those between blended (Llama 3.1). */
static void scale_like_llama3(const struct family *family, struct loader *loader,
                              float *frequencies, size_t count)
{
    float factor = (float)positive_number(loader, "factor", 0);
    float low = (float)positive_number(loader, "low_freq_factor", 0);
    float high = (float)positive_number(loader, "high_freq_factor", 0);
    float context = (float)read_original_context(family, loader);

    for (size_t i = 0; i < count; i++) {
        float frequency = frequencies[i];
        float wavelength = (float)(2 * M_PI) / frequency;
        if (wavelength > context / low) {
            frequencies[i] = frequency / factor;
        } else if (wavelength >= context / high && high > low) {
            float blend = (context / wavelength - low) / (high - low);
            frequencies[i] = (1 - blend) * frequency / factor + blend * frequency;
        }
    }
}

static void scale(const struct family *family, struct loader *loader, float *frequencies,
                  size_t count)
{
    const char *type = loader_text(loader, "rope_type", loader_text(loader, "type", "default"));
    if (strcmp(type, "linear") == 0) {
        scale_linearly(loader, frequencies, count);
    } else if (strcmp(type, "llama3") == 0) {
        scale_like_llama3(family, loader, frequencies, count);
    } else if (strcmp(type, "default") != 0) {
        loader_fail(loader,
                    "config.json: the RoPE type \"%s\" is not supported; Sheaf has default, "
                    "linear and llama3",
                    type);
    } else if (json_object_get(loader->section, "rope_type") == NULL &&
               json_object_get(loader->section, "type") == NULL) {
        loader_refuse_unused(loader, "factor", "give a \"rope_type\" beside it");
    }
}

static void refuse_partial_rotation(struct loader *loader)
{
    if (loader_number(loader, "partial_rotary_factor", 1) != 1) {
        loader_fail(loader, "config.json: \"partial_rotary_factor\" is not supported");
    }
}

/* The part of "rope_parameters" that describes these layers' frequencies, or NULL. */
static const json_t *find_parameters(const struct family *family, struct loader *loader,
                                     bool is_local)
{
    const json_t *parameters = json_object_get(loader->section, "rope_parameters");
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

float *rope_frequencies(const struct family *family, struct loader *loader, size_t head_size,
                        bool is_local)
{
    refuse_partial_rotation(loader);
    double base = is_local
                      ? positive_number(loader, "rope_local_base_freq", family->local_rope_base)
                      : positive_number(loader, "rope_theta", family->rope_base);

    const json_t *whole = loader->section;
    loader->section = find_parameters(family, loader, is_local);

    /* The older key replaces the newer, but adds to one that goes by layer type. */
    const json_t *scaling = json_object_get(whole, "rope_scaling");
    if (json_object_size(scaling) > 0 && !is_local) {
        base = family->local_rope_base > 0 ? positive_number(loader, "rope_theta", base) : base;
        loader->section = scaling;
    }
    refuse_partial_rotation(loader);
    base = positive_number(loader, "rope_theta", base);

    size_t count = head_size / 2;
    float *frequencies = memory_allocate(count, sizeof *frequencies);
    for (size_t i = 0; i < count; i++) {
        frequencies[i] = 1.0F / (float)exact_pow(base, (float)(2 * i) / (float)head_size);
    }
    scale(family, loader, frequencies, count);
    loader->section = whole;
    return frequencies;
}
