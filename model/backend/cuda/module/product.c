/* Left to itself, cuBLASLt picks an algorithm by the number of rows, and splits the sum over the
 * inputs when rows are few, so a row's bits would move with the batch. Here each shape of weights
 * gets one algorithm that does not split, chosen for a typical batch and used for every batch.
 *
 * Its matrices are column-major: out[outputs, rows] = transpose(weights[inputs, outputs]) ·
 * in[inputs, rows]. */
#include "model/backend/cuda/module/product.h"

#include <cublasLt.h>
#include <stdlib.h>

#include "base/memory.h"
#include "model/backend/cuda/module/queue.h"

enum {
    TYPICAL_ROWS = 256,
    MANY_ROWS = 4096, /* enough to fill a GPU, so that splitting gains nothing */
    CANDIDATES = 16,
    WORKSPACE_BYTES = 32 << 20, /* what NVIDIA advises for Hopper */
};

struct cuda_plan {
    uint32_t inputs;
    uint32_t outputs;
    cublasLtMatmulAlgo_t algorithm;
    struct cuda_plan *next;
};

struct cuda_planner {
    cublasLtHandle_t library;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    void *workspace;
    struct cuda_plan *plans;
};

struct layouts {
    cublasLtMatrixLayoutOpaque_t weights;
    cublasLtMatrixLayoutOpaque_t in;
    cublasLtMatrixLayoutOpaque_t out;
};

static bool succeeds(struct cuda_queue *queue, cublasStatus_t status, const char *action)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           error_set(&queue->failure, ERROR_BACKEND, "%s: cuBLASLt: %s", action,
                     cublasLtGetStatusString(status));
}

static cublasStatus_t describe_operation(struct cuda_planner *planner, bool is_bf16)
{
    /* Pedantic arithmetic rules out TF32 and emulation, whatever the environment asks for. */
    cublasComputeType_t sums = is_bf16 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_PEDANTIC;
    cublasStatus_t status = cublasLtMatmulDescCreate(&planner->operation, sums, CUDA_R_32F);
    if (status != CUBLAS_STATUS_SUCCESS) {
        return status;
    }

    int32_t transposed = CUBLAS_OP_T;
    return cublasLtMatmulDescSetAttribute(planner->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                          &transposed, sizeof transposed);
}

static cublasStatus_t describe_preference(struct cuda_planner *planner)
{
    uint64_t workspace_bytes = WORKSPACE_BYTES;
    uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_NONE;

    cublasStatus_t status = cublasLtMatmulPreferenceCreate(&planner->preference);
    if (status == CUBLAS_STATUS_SUCCESS) {
        status = cublasLtMatmulPreferenceSetAttribute(planner->preference,
                                                      CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                      &workspace_bytes, sizeof workspace_bytes);
    }
    if (status == CUBLAS_STATUS_SUCCESS) {
        status = cublasLtMatmulPreferenceSetAttribute(planner->preference,
                                                      CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                      &reductions, sizeof reductions);
    }
    return status;
}

void planner_open(struct cuda_queue *queue)
{
    struct cuda_planner *planner = memory_allocate(1, sizeof *planner);
    queue->planner = planner;

    if (succeeds(queue, cublasLtCreate(&planner->library), "starting") &&
        succeeds(queue, describe_operation(planner, queue->is_bf16), "describing products") &&
        succeeds(queue, describe_preference(planner), "describing algorithms")) {
        planner->workspace = queue_allocate(queue, WORKSPACE_BYTES);
    }
}

void planner_close(struct cuda_queue *queue)
{
    struct cuda_planner *planner = queue->planner;
    if (planner == NULL) {
        return;
    }

    while (planner->plans != NULL) {
        struct cuda_plan *plan = planner->plans;
        planner->plans = plan->next;
        free(plan);
    }
    queue_release(queue, planner->workspace);
    if (planner->preference != NULL) {
        cublasLtMatmulPreferenceDestroy(planner->preference);
    }
    if (planner->operation != NULL) {
        cublasLtMatmulDescDestroy(planner->operation);
    }
    if (planner->library != NULL) {
        cublasLtDestroy(planner->library);
    }
    free(planner);
}

static bool describe_matrix(struct cuda_queue *queue, cublasLtMatrixLayout_t layout,
                            cudaDataType type, uint32_t height, uint32_t width)
{
    return succeeds(queue, cublasLtMatrixLayoutInit(layout, type, height, width, height),
                    "describing a matrix");
}

static bool describe(struct cuda_queue *queue, const struct cuda_weights *weights, uint32_t rows,
                     struct layouts *out)
{
    cudaDataType type = queue->is_bf16 ? CUDA_R_16BF : CUDA_R_32F;
    return describe_matrix(queue, &out->weights, type, weights->inputs, weights->outputs) &&
           describe_matrix(queue, &out->in, type, weights->inputs, rows) &&
           describe_matrix(queue, &out->out, CUDA_R_32F, weights->outputs, rows);
}

static bool sums_in_one_piece(const cublasLtMatmulAlgo_t *algorithm)
{
    int32_t pieces = 0;
    size_t written = 0;
    cublasStatus_t status = cublasLtMatmulAlgoConfigGetAttribute(
        algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &pieces, sizeof pieces, &written);
    return status == CUBLAS_STATUS_SUCCESS && (pieces == 0 || pieces == 1);
}

/* The list is fixed, so that the choice does not depend on --max-batch. */
static bool takes_any_batch(struct cuda_queue *queue, const struct cuda_weights *weights,
                            const cublasLtMatmulAlgo_t *algorithm)
{
    static const uint32_t batches[] = {16, 32, 48, 144, 768, 4112};
    const struct cuda_planner *planner = queue->planner;

    for (size_t i = 0; i < ARRAY_LENGTH(batches); i++) {
        struct layouts layouts;
        cublasLtMatmulHeuristicResult_t result;
        if (!describe(queue, weights, batches[i], &layouts) ||
            cublasLtMatmulAlgoCheck(planner->library, planner->operation, &layouts.weights,
                                    &layouts.in, &layouts.out, &layouts.out, algorithm,
                                    &result) != CUBLAS_STATUS_SUCCESS ||
            result.workspaceSize > WORKSPACE_BYTES) {
            return false;
        }
    }
    return true;
}

/* The first that serves among those that cuBLASLt recommends for that many rows. */
static bool find_algorithm(struct cuda_queue *queue, const struct cuda_weights *weights,
                           uint32_t rows, cublasLtMatmulAlgo_t *out)
{
    const struct cuda_planner *planner = queue->planner;
    struct layouts layouts;
    if (!describe(queue, weights, rows, &layouts)) {
        return false;
    }

    cublasLtMatmulHeuristicResult_t best_first[CANDIDATES];
    int count = 0;
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        planner->library, planner->operation, &layouts.weights, &layouts.in, &layouts.out,
        &layouts.out, planner->preference, CANDIDATES, best_first, &count);
    bool has_none = status == CUBLAS_STATUS_NOT_SUPPORTED;
    if (has_none || !succeeds(queue, status, "choosing an algorithm")) {
        return false;
    }

    for (int i = 0; i < count; i++) {
        *out = best_first[i].algo;
        if (best_first[i].state == CUBLAS_STATUS_SUCCESS && sums_in_one_piece(out) &&
            takes_any_batch(queue, weights, out)) {
            return true;
        }
    }
    return false;
}

static bool choose_algorithm(struct cuda_queue *queue, const struct cuda_weights *weights,
                             cublasLtMatmulAlgo_t *out)
{
    static const uint32_t batches[] = {TYPICAL_ROWS, MANY_ROWS};

    for (size_t i = 0; i < ARRAY_LENGTH(batches); i++) {
        if (find_algorithm(queue, weights, batches[i], out)) {
            return true;
        }
        if (queue->failure.code != ERROR_NONE) {
            return false;
        }
    }
    return error_set(&queue->failure, ERROR_SYSTEM,
                     "cuBLASLt has no one algorithm for weights of %u by %u at every batch size",
                     weights->outputs, weights->inputs);
}

const struct cuda_plan *product_plan(struct cuda_queue *queue, const struct cuda_weights *weights)
{
    if (!queue_enter(queue)) {
        return NULL;
    }

    struct cuda_planner *planner = queue->planner;
    for (const struct cuda_plan *plan = planner->plans; plan != NULL; plan = plan->next) {
        if (plan->inputs == weights->inputs && plan->outputs == weights->outputs) {
            return plan;
        }
    }

    struct cuda_plan plan = {weights->inputs, weights->outputs, .next = planner->plans};
    if (!choose_algorithm(queue, weights, &plan.algorithm)) {
        return NULL;
    }
    planner->plans = memory_copy(&plan, sizeof plan);
    return planner->plans;
}

void product_multiply(struct cuda_queue *queue, const struct cuda_product *work)
{
    struct layouts layouts;
    if (work->rows == 0 || !queue_enter(queue) ||
        !describe(queue, &work->weights, work->rows, &layouts)) {
        return;
    }

    const struct cuda_planner *planner = queue->planner;
    float alpha = 1.0F;
    float beta = work->adds ? 1.0F : 0.0F;
    cublasStatus_t status = cublasLtMatmul(
        planner->library, planner->operation, &alpha, work->weights.data, &layouts.weights,
        work->in, &layouts.in, &beta, work->out, &layouts.out, work->out, &layouts.out,
        &work->plan->algorithm, planner->workspace, WORKSPACE_BYTES, queue->stream);
    succeeds(queue, status, "multiplying");
}
