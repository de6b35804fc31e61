#include "model/backend/features.h"

static const char *const names[FEATURE_COUNT] = {
    [FEATURE_PARTIAL_ROPE] = "RoPE on a part of each head",
    [FEATURE_ROPE_SCALE] = "RoPE's attention factor",
    [FEATURE_LONG_ROPE] = "LongRoPE",
    [FEATURE_QUERY_GROWTH] = "queries scaled by position",
    [FEATURE_WIDE_HEAD_NORMS] = "query and key norms across heads",
    [FEATURE_VALUE_NORM] = "a norm on values",
    [FEATURE_BORROWED_KEYS] = "layers that read another layer's keys",
    [FEATURE_RECURRENT_LAYERS] = "recurrent layers",
    [FEATURE_ATTENTION_GATE] = "a gate on attention's output",
    [FEATURE_EXACT_GELU] = "exact GELU",
    [FEATURE_EXPERTS] = "a mixture of experts",
    [FEATURE_SINKS] = "attention sinks",
    [FEATURE_MULTIPLIERS] = "multipliers of residuals or logits",
    [FEATURE_SOFT_CAP] = "a soft cap on logits",
    [FEATURE_PARALLEL_RESIDUAL] = "a parallel residual",
    [FEATURE_LAYER_EMBEDDINGS] = "per-layer embeddings",
    [FEATURE_ADAPTERS] = "adapters",
};

const char *feature_name(enum backend_feature feature)
{
    return names[feature];
}
