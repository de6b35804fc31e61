/* Weight matrices on the CPU: their products and look-ups, spread over threads. The backend's
 * multiplier decides what a panel holds. The functions are operations of backend.h. */
#pragma once

#include "model/backend/cpu/state.h"

/* The outputs are cut into panels, and a product reads each panel from start to end. */
struct matrix {
    size_t inputs;
    size_t outputs;
    enum tensor_type type; /* as it was stored */
    const struct cpu_multiplier *multiplier;

    char *panels;
    size_t panel_columns;
    size_t panel_bytes;

    /* When quantised: see int8/quantised.h. */
    float *centres; /* [inputs], padded with zeros to whole blocks */
    float *spreads;
};

/* How panels hold the weights. */
struct matrix_format {
    size_t (*column_bytes)(const struct matrix_source *source);
    /* Fills the panels, which start as zeros, of matrices that multiply the same rows. */
    bool (*pack)(struct cpu_backend *cpu, const struct matrix_source *sources,
                 struct matrix *matrices, size_t count, struct error *error);
    /* Writes one output's weights. `out` is the thread's cpu_matrix_row. */
    void (*read_column)(const struct cpu_backend *cpu, const struct matrix *matrix, size_t output,
                        float *out);
};

/* At their stored width, as [inputs][panel_columns]. */
extern const struct matrix_format matrix_format_stored;

/* Those panels, multiplied by the kernels in float32. */
struct cpu_multiplier cpu_matrix_float_multiplier(const struct cpu_kernels *kernels);

static inline char *cpu_matrix_panel(const struct matrix *matrix, size_t output)
{
    return matrix->panels + output / matrix->panel_columns * matrix->panel_bytes;
}

/* A thread's scratch: room for the inputs of any matrix loaded so far, and for padding. */
static inline float *cpu_matrix_row(const struct cpu_backend *cpu, size_t thread)
{
    return cpu->rows + thread * cpu->row_floats;
}

/* A product with all that the map decides, for the panel that starts at `column`. */
static inline struct product cpu_matrix_product(const struct linear *linear, size_t column)
{
    const struct matrix *matrix = linear->weights;
    return (struct product){
        .panel = cpu_matrix_panel(matrix, column),
        .type = matrix->type,
        .bias = linear->bias != NULL ? linear->bias + column : NULL,
        .depth = matrix->inputs,
        .columns = size_min(matrix->panel_columns, matrix->outputs - column),
    };
}

/* An array of matrices that multiply the same rows. What is prepared for one serves them all. */
const struct matrix *cpu_matrix_load_all(struct cpu_backend *cpu,
                                         const struct matrix_source *sources, size_t count,
                                         struct error *error);

const struct matrix *cpu_matrix_load(struct backend *backend, const struct matrix_source *source,
                                     struct error *error);

void cpu_matrix_linear(struct backend *backend, const struct linear *linear, enum epilogue epilogue,
                       const struct activations *in, struct activations *out);

void cpu_matrix_gated_linear(struct backend *backend, const struct gated_linear *linear,
                             const struct activations *in, struct activations *out);

void cpu_matrix_embed(struct backend *backend, const struct embedding *embedding,
                      struct activations *out);
