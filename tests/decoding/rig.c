#include "tests/decoding/rig.h"

#include <math.h>

#include "tests/support/test.h"

static const token_id usual_prompt[] = {0};

void rig_open(struct rig *rig, const char *settings_json)
{
    fake_settings(&rig->settings, settings_json);
    fake_host_start(&rig->fake);
    rig->request = (struct decoder_request){
        .settings = &rig->settings,
        .vocabulary = &rig->fake.vocabulary,
        .prompt = rig->prompt == NULL ? usual_prompt : rig->prompt,
        .prompt_count = rig->prompt == NULL ? 1 : rig->prompt_count,
    };

    struct error error;
    struct rule_list rules = rule_list_active(&rig->settings, true);
    test_require(chain_open(&rig->chain, &rules, &rig->request, &error), &error);

    rig->plan = (struct sequence_plan){
        .request = &rig->request,
        .token_limit = (size_t)rig->settings.max_tokens,
        .rule_state_bytes = rig->chain.state_bytes,
    };
    sequence_init(&rig->sequence, &rig->plan);
    rig->workspace = workspace_create(rig->vocabulary_size, rig->isa);
}

void rig_close(struct rig *rig)
{
    workspace_destroy(rig->workspace);
    sequence_free(&rig->sequence);
    chain_close(&rig->chain);
    settings_free(&rig->settings);
}

void rig_apply(struct rig *rig, const float *scores)
{
    struct error error;
    candidates_load(&rig->set, rig->workspace, scores, rig->vocabulary_size, 0);
    candidates_refresh(&rig->set);
    test_require(chain_apply(&rig->chain, &rig->sequence, &rig->set, &error), &error);

    float best = rig->set.best;
    candidates_refresh(&rig->set);
    assert_true(best == rig->set.best);
}

void rig_take(struct rig *rig, token_id id)
{
    chain_accept(&rig->chain, &rig->sequence, &rig->set, id);
    sequence_append(&rig->sequence, id, NULL);
}

size_t rig_survivor_count(const struct rig *rig)
{
    size_t count = 0;
    for (size_t i = 0; i < rig->vocabulary_size; i++) {
        count += rig->set.scores[i] > -INFINITY;
    }
    return count;
}
