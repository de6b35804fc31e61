/* A plug-in: a penalty on repeated tokens that fades with the distance to each earlier use.
 *
 *     cc -shared -fPIC -O2 -ffp-contract=off recency.c -o recency.so
 *     sheaf run --model openai-community/gpt2 --prompt 'Once' --plugin recency.so --recency 4 */
#include <sheaf_plugin.h>

static void apply(const struct sheaf_step *step, float *scores)
{
    const int32_t *output = step->tokens + step->prompt_count;
    double penalty = step->values[0];
    double decay = step->values[1];

    for (size_t i = step->output_count; i > 0; i--) {
        scores[output[i - 1]] -= (float)penalty;
        penalty *= decay;
    }
}

const struct sheaf_rule sheaf_rule = {
    .version = SHEAF_PLUGIN_VERSION,
    .kind = SHEAF_PENALTY,
    .settings = {{.name = "recency",
                  .help = "subtract this from the score of the last token generated",
                  .highest = 100},
                 {.name = "recency_decay",
                  .help = "what is left of the penalty after each further token",
                  .baseline = 0.9,
                  .highest = 1}},
    .apply = apply,
};
