/* The functions that launch kernels. See module.h for the contracts.
 *
 * In every kernel the arithmetic for a row, and its order, depend on that row alone. */
#pragma once

#include "model/backend/cuda/module/module.h"

void launch_pack(struct cuda_queue *queue, const struct cuda_packing *work);
void launch_embed(struct cuda_queue *queue, const struct cuda_embedding *work);
void launch_rope_table(struct cuda_queue *queue, const struct cuda_rotation *work);
void launch_normalise(struct cuda_queue *queue, const struct cuda_normalisation *work);
void launch_select(struct cuda_queue *queue, const struct cuda_selection *work);
void launch_end(struct cuda_queue *queue, const struct cuda_epilogue *work);
void launch_store(struct cuda_queue *queue, const struct cuda_attention *work);
void launch_attend_f32(struct cuda_queue *queue, const struct cuda_attention *work);
void launch_attend_bf16(struct cuda_queue *queue, const struct cuda_attention *work);
void launch_copy_blocks(struct cuda_queue *queue, const struct cuda_copies *work);
void launch_summarise(struct cuda_queue *queue, const struct cuda_summarising *work);
