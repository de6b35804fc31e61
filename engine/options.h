/* How an engine may use its host. */
#pragma once

#include "base/device_choice.h"
#include "base/isa.h"

/* The ways in which sequences share work. */
enum sharing {
    SHARING_PREFIXES = 1 << 0,        /* whole blocks are found again by their tokens */
    SHARING_DUPLICATE_LANES = 1 << 1, /* equal lanes of a pass get one row */
    SHARING_FORKS = 1 << 2,           /* a fork holds its parent's blocks */
    SHARING_READS = 1 << 3,           /* rows with common blocks attend together */
};

/* None of these changes a result, though they decide which items fit in memory. */
struct engine_options {
    size_t threads;
    size_t max_batch;    /* sequences running at once; 0 for the default */
    size_t memory_bytes; /* for weights, activations and the KV cache together */
    enum isa isa;
    struct device_choice device; /* for a backend that runs on a device */
    unsigned disabled_sharing;   /* the kinds of sharing that are turned off */
    const char *plugin_place;    /* borrowed; as in job/plugin/sealed_plugin.h, so NULL for none */
    bool is_memory_default; /* `memory_bytes` is a share of the host, and does not cap a device */
    bool logs_profile;      /* the caller logs `engine_profile` at the end */
};
