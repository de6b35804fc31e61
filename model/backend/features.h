/* What only some models need, and only some backends can do. An architecture asks for each with
 * `loader_require`, so that a model is refused by name before its weights are downloaded. */
#pragma once

#include <stdint.h>

enum backend_feature {
    FEATURE_PARTIAL_ROPE,
    FEATURE_ROPE_SCALE,
    FEATURE_LONG_ROPE,
    FEATURE_QUERY_GROWTH,
    FEATURE_WIDE_HEAD_NORMS,
    FEATURE_VALUE_NORM,
    FEATURE_BORROWED_KEYS,
    FEATURE_EXACT_GELU,
    FEATURE_EXPERTS,
    FEATURE_SINKS,
    FEATURE_RECURRENT_LAYERS,
    FEATURE_ATTENTION_GATE,
    FEATURE_MULTIPLIERS, /* this and the next three are uses of `rescale` */
    FEATURE_SOFT_CAP,
    FEATURE_PARALLEL_RESIDUAL,
    FEATURE_LAYER_EMBEDDINGS,
    FEATURE_ADAPTERS,
    FEATURE_COUNT,
};

/* Bit f is for feature f. */
typedef uint32_t feature_set;

#define ALL_FEATURES UINT32_MAX

/* As it is named in an error. */
const char *feature_name(enum backend_feature feature);
