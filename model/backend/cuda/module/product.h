/* Matrix products, by cuBLASLt. See module.h for the contracts. */
#pragma once

#include "model/backend/cuda/module/module.h"

/* They set and release the queue's `planner`. */
void planner_open(struct cuda_queue *queue);
void planner_close(struct cuda_queue *queue);

const struct cuda_plan *product_plan(struct cuda_queue *queue, const struct cuda_weights *weights);
void product_multiply(struct cuda_queue *queue, const struct cuda_product *work);
