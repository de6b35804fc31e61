/* A chain of rules and one sequence, for a test to step by hand. It must not move. */
#pragma once

#include "decoding/rules/chain.h"
#include "tests/decoding/fake_host.h"

struct rig {
    /* Fill these in first. The prompt is token 0 unless given; the host's pieces are optional. */
    size_t vocabulary_size;
    enum isa isa;
    const token_id *prompt;
    size_t prompt_count;
    struct fake_host fake;

    struct settings settings;
    struct decoder_request request;
    struct chain chain;
    struct sequence_plan plan;
    struct sequence sequence;
    struct workspace *workspace;
    struct candidates set;
};

/* Settings are as for fake_settings. */
void rig_open(struct rig *rig, const char *settings_json);
void rig_close(struct rig *rig);

/* Leaves the rules' survivors in `set`, and fails the test if its `best` is wrong. */
void rig_apply(struct rig *rig, const float *scores);

/* Adds a token to the sequence, as if drawn from `set`. */
void rig_take(struct rig *rig, token_id id);

size_t rig_survivor_count(const struct rig *rig);
