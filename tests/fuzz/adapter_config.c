/* The input is an adapter_config.json, which is then asked about a few modules. */
#include "model/files/adapter_config.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "tests/fuzz/support/harness.h"

static const char *const modules[] = {
    "lm_head",
    "model.layers.0.self_attn.q_proj",
    "model.layers.1.mlp.experts.down_proj",
};

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    json_t *object = json_parse_object(bytes, size, 0, error);
    struct adapter_config *config = object ? adapter_config_read(object, error) : NULL;
    json_decref(object);
    if (!config) {
        return false;
    }

    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LENGTH(modules); i++) {
        struct adapter_scaling scaling;
        ok = adapter_config_scaling(config, modules[i], &scaling, error);
        assert(!ok || (scaling.rank >= 1 && scaling.rank <= ADAPTER_MAX_RANK));
        assert(!ok || isfinite(scaling.scale));
        adapter_config_unties(config, modules[i]);
        adapter_config_targets(config, modules[i]);
    }

    free(adapter_config_base(config));
    adapter_config_free(config);
    return ok;
}
