/* D = alpha · transpose(A) · B + beta · C, column-major. Like cuBLASLt, the heuristic may put first
 * algorithms that split the sum, or that cannot take another batch. For a long sum with few results
 * it offers no others. */
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "base/memory.h"
#include "cublasLt.h"
#include "tests/cuda_shim/shim.h"

enum {
    ALIGNMENT_BYTES = 256, /* what the heuristic assumes unless it is told otherwise */
    LEADING_BYTES = 16,    /* what the tensor cores need */
    LONG_SUM = 1024,
    FEW_RESULTS = 1 << 15,
};

struct shim_library {
    int unused;
};

struct shim_operation {
    cublasComputeType_t sums;
    int32_t transposes_a;
};

struct shim_preference {
    uint64_t workspace_bytes;
    uint32_t reductions;
};

struct operand {
    const void *data;
    cublasLtMatrixLayoutOpaque_t layout;
};

struct multiplication {
    float alpha;
    float beta;
    struct operand a;
    struct operand b;
    struct operand c;
    float *d;
};

static cublasStatus_t leave(cublasStatus_t status)
{
    return shim_leave(cudaSuccess) == cudaSuccess ? status : CUBLAS_STATUS_EXECUTION_FAILED;
}

static cublasStatus_t destroy(void *object)
{
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? "the requested functionality is not supported"
                                                 : "the function failed to launch on the GPU";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *library)
{
    if (shim_enter() == cudaSuccess) {
        *library = memory_allocate(1, sizeof **library);
    }
    return leave(CUBLAS_STATUS_SUCCESS);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t library)
{
    return destroy(library);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t sums,
                                        cudaDataType scale)
{
    shim_require(scale == CUDA_R_32F, "float32 sums need float32 scales");
    *operation = memory_allocate(1, sizeof **operation);
    (*operation)->sums = sums;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, int attribute,
                                              const void *value, size_t size)
{
    shim_require(attribute == CUBLASLT_MATMUL_DESC_TRANSA && size == sizeof(int32_t),
                 "an operation's attribute is unknown, or has another size");
    memcpy(&operation->transposes_a, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
    return destroy(operation);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
    *preference = memory_allocate(1, sizeof **preference);
    (*preference)->reductions = UINT32_MAX;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    int attribute, const void *value, size_t size)
{
    bool is_mask = attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK;
    shim_require(size == (is_mask ? sizeof(uint32_t) : sizeof(uint64_t)),
                 "a preference has another size");
    memcpy(is_mask ? (void *)&preference->reductions : &preference->workspace_bytes, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
    return destroy(preference);
}

static size_t bytes_of(cudaDataType type)
{
    return type == CUDA_R_32F ? sizeof(float) : sizeof(uint16_t);
}

cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayout_t layout, cudaDataType type,
                                        uint64_t rows, uint64_t columns, int64_t leading)
{
    *layout = (cublasLtMatrixLayoutOpaque_t){type, rows, columns, (uint64_t)leading};
    shim_require(rows > 0 && columns > 0 && layout->leading >= rows &&
                     layout->leading * bytes_of(type) % LEADING_BYTES == 0,
                 "a matrix is empty, or its columns overlap or are not aligned");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t *algorithm,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    shim_require(library != NULL && operation->transposes_a == CUBLAS_OP_T && a->rows == b->rows &&
                     a->columns == d->rows && b->columns == d->columns && c == d,
                 "the sizes of a product do not agree");
    shim_require(a->type == b->type && d->type == CUDA_R_32F, "a product's types do not agree");
    shim_require((a->type == CUDA_R_32F) == (operation->sums == CUBLAS_COMPUTE_32F_PEDANTIC),
                 "float32 might be emulated, or bf16 kept off the tensor cores");

    *result = (cublasLtMatmulHeuristicResult_t){.algo = *algorithm};
    return d->columns >= algorithm->least_columns ? CUBLAS_STATUS_SUCCESS
                                                  : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t library,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *count)
{
    static const cublasLtMatmulAlgo_t best_first[] = {
        {.pieces = 4},
        {.pieces = 1, .least_columns = 64},
        {.pieces = 1},
    };

    shim_enter();
    shim_require(preference->reductions == CUBLASLT_REDUCTION_SCHEME_NONE, "sums may be split");
    bool prefers_splitting = a->rows >= LONG_SUM && d->rows * d->columns < FEW_RESULTS;
    size_t offered = ARRAY_LENGTH(best_first) - (prefers_splitting ? 1 : 0);

    *count = 0;
    for (size_t i = 0; i < offered && *count < wanted; i++) {
        *count += cublasLtMatmulAlgoCheck(library, operation, a, b, c, d, &best_first[i],
                                          &results[*count]) == CUBLAS_STATUS_SUCCESS;
    }
    return leave(CUBLAS_STATUS_SUCCESS);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algorithm,
                                                    int attribute, void *value, size_t size,
                                                    size_t *written)
{
    shim_require(attribute == CUBLASLT_ALGO_CONFIG_SPLITK_NUM && size == sizeof(int32_t),
                 "an algorithm's attribute is unknown, or has another size");
    memcpy(value, &algorithm->pieces, size);
    *written = size;
    return CUBLAS_STATUS_SUCCESS;
}

/* As floats, column after column. */
static float *widen(const struct operand *operand)
{
    const cublasLtMatrixLayoutOpaque_t *layout = &operand->layout;
    size_t count = layout->columns * layout->leading;
    shim_require_on_device(operand->data, count * bytes_of(layout->type));
    shim_require((uintptr_t)operand->data % ALIGNMENT_BYTES == 0, "a matrix is not aligned");
    if (layout->type == CUDA_R_32F) {
        return memory_copy(operand->data, count * sizeof(float));
    }

    float *wide = memory_allocate(count, sizeof *wide);
    for (size_t i = 0; i < count; i++) {
        wide[i] = half_widen_bf16(((const uint16_t *)operand->data)[i]);
    }
    return wide;
}

static float dot(const float *a, const float *b, size_t size)
{
    float sum = 0.0F;
    for (size_t k = 0; k < size; k++) {
        sum += a[k] * b[k];
    }
    return sum;
}

static void multiply(const void *argument)
{
    const struct multiplication *work = argument;
    float *a = widen(&work->a);
    float *b = widen(&work->b);
    float *c = widen(&work->c);
    float alpha = shim_has_wrong_products() ? 1.1F * work->alpha : work->alpha;

    for (size_t column = 0; column < work->c.layout.columns; column++) {
        for (size_t row = 0; row < work->c.layout.rows; row++) {
            size_t index = column * work->c.layout.leading + row;
            float sum = dot(a + row * work->a.layout.leading, b + column * work->b.layout.leading,
                            work->a.layout.rows);
            work->d[index] = alpha * sum + (work->beta != 0 ? work->beta * c[index] : 0.0F);
        }
    }
    free(c);
    free(b);
    free(a);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream)
{
    bool is_sound = shim_enter() == cudaSuccess;
    shim_require(algorithm != NULL && algorithm->pieces == 1, "a product's sum may be split");
    shim_require(c == d && a != d && b != d, "a product's operands overlap its result");
    shim_require_on_device(workspace, workspace_bytes);

    cublasLtMatmulHeuristicResult_t checked;
    cublasStatus_t status = cublasLtMatmulAlgoCheck(library, operation, a_layout, b_layout,
                                                    c_layout, d_layout, algorithm, &checked);
    if (is_sound && status == CUBLAS_STATUS_SUCCESS) {
        struct multiplication work = {
            .alpha = *(const float *)alpha,
            .beta = *(const float *)beta,
            .a = {a, *a_layout},
            .b = {b, *b_layout},
            .c = {c, *c_layout},
            .d = d,
        };
        shim_enqueue(stream, multiply, &work, sizeof work);
    }
    return leave(status);
}
