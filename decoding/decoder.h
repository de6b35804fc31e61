/* One item's decoding method, over the lanes of a host.
 *
 *     struct decoder *decoder = decoder_create(&request, host, error);
 *     do {
 *         // compute what the host's lanes want
 *     } while (decoder_advance(decoder, workspace, error) == DECODER_RUNNING);
 *
 * A method is a source (lanes into scores), a chain of rules (scores into surviving candidates) and
 * a search (candidates into tokens); the settings choose each. One thread at a time uses a decoder,
 * and it may be another thread at each call. */
#pragma once

#include "decoding/output.h"
#include "decoding/request.h"
#include "decoding/settings/settings.h"
#include "decoding/workspace.h"

/* Whether an output that ends with FINISH_LENGTH is a failure, ERROR_INCOMPLETE. */
bool decoder_must_finish(const struct decoder_request *request);

/* The noise stream of a sample. `id` is the row's id, or NULL when the row carries its own seed. */
struct hash decoder_stream(int64_t seed, const char *id, size_t id_size, uint32_t sample);

struct decoder_demand decoder_demand_of(const struct decoder_request *request,
                                        const struct lane_model_shape shapes[LANE_MODEL_COUNT]);

struct decoder;

/* Opens the lanes and says what they want first: at least one of them wants something. Prompt and
 * output together stay within the context, so a prompt that fills it is ERROR_PROMPT_TOO_LONG
 * unless max_tokens is 0. */
struct decoder *decoder_create(const struct decoder_request *request, struct lane_host *host,
                               struct error *error);

/* Releases the lanes that remain, so the host must still exist. Accepts NULL. */
void decoder_destroy(struct decoder *decoder);

/* Call each time that the host has delivered what the lanes wanted, until it stops running. */
enum decoder_state decoder_advance(struct decoder *decoder, struct workspace *workspace,
                                   struct error *error);

/* Once finished: the results, best first. They point into the decoder. There is at least one, but
 * a search that ranks its results may find fewer than `n`. */
size_t decoder_output_count(const struct decoder *decoder);
struct decoder_output decoder_output_at(const struct decoder *decoder, size_t index);

/* Once it has finished. */
const struct prompt_scores *decoder_prompt_scores(const struct decoder *decoder);
