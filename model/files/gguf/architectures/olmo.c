/* OLMo 2, and Olmo 3, which has the same name and a window. */
#include "model/files/gguf/config.h"

static void configure(struct translation *translation)
{
    if (gguf_config_local_layers(translation, 4)) {
        translation_set(translation, "model_type", json_string("olmo3"));
        gguf_config_local_rope(translation,
                               translation_number(translation, "rope.freq_base", 10000));
    }
}

const struct gguf_architecture gguf_olmo2 = {
    .name = "olmo2",
    .model_type = "olmo2",
    .configure = configure,
};
