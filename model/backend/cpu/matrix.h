/* Weight matrices on the CPU: their products and look-ups, spread over threads. The backend's
 * multiplier decides what a panel holds. The functions are operations of backend.h. */
#pragma once

#include "model/backend/cpu/state.h"

/* Neighbouring outputs whose weights are held in one way. Where two sections meet within a panel,
 * each has that panel, with zeros in the other's columns. */
struct matrix_section {
    size_t first_output;
    size_t end_output;
    enum tensor_type type;     /* as it was stored */
    struct code_layout layout; /* if that is TENSOR_QUANTISED, and it is kept so */

    char *panels;
    size_t panel_bytes;
};

/* The outputs are cut into panels, and a product reads each panel from start to end. */
struct matrix {
    size_t inputs;
    size_t outputs;
    const struct cpu_multiplier *multiplier;

    size_t panel_columns;
    struct matrix_section *sections;
    size_t section_count;

    /* At int8: see int8/quantised.h. */
    float *centres; /* [inputs], padded with zeros to whole blocks */
    float *spreads;
};

/* How panels hold the weights. */
struct matrix_format {
    /* Describes up to MATRIX_MAX_PARTS sections, but for their `panels`. Returns their count. */
    size_t (*divide)(const struct matrix_source *source, size_t panel_columns,
                     struct matrix_section *out);
    /* Fills the panels, which start as zeros, of matrices that multiply the same rows. */
    bool (*pack)(struct cpu_backend *cpu, const struct matrix_source *sources,
                 struct matrix *matrices, size_t count, struct error *error);
    /* Writes one output's weights. `out` is the thread's cpu_matrix_row. */
    void (*read_column)(const struct cpu_backend *cpu, const struct matrix *matrix, size_t output,
                        float *out);
};

static inline const struct matrix_section *cpu_matrix_section(const struct matrix *matrix,
                                                              size_t output)
{
    const struct matrix_section *section = matrix->sections;
    while (output >= section->end_output) {
        section++;
    }
    return section;
}

static inline char *cpu_section_panel(const struct matrix_section *section, size_t panel_columns,
                                      size_t output)
{
    size_t index = output / panel_columns - section->first_output / panel_columns;
    return section->panels + index * section->panel_bytes;
}

static inline char *cpu_matrix_panel(const struct matrix *matrix, size_t output)
{
    return cpu_section_panel(cpu_matrix_section(matrix, output), matrix->panel_columns, output);
}

/* A thread's scratch: room for the inputs of any matrix loaded so far, and for padding. */
static inline float *cpu_matrix_row(const struct cpu_backend *cpu, size_t thread)
{
    return cpu->rows + thread * cpu->row_floats;
}

/* A product with all that the map decides, from `output` to the end of its panel or section. */
static inline struct product cpu_matrix_product(const struct linear *linear, size_t output)
{
    const struct matrix *matrix = linear->weights;
    const struct matrix_section *section = cpu_matrix_section(matrix, output);
    size_t start = output - output % matrix->panel_columns;
    return (struct product){
        .panel = cpu_section_panel(section, matrix->panel_columns, output),
        .type = section->type,
        .layout = &section->layout,
        .bias = linear->bias != NULL ? linear->bias + start : NULL,
        .depth = matrix->inputs,
        .first_column = output - start,
        .columns = size_min(matrix->panel_columns, section->end_output - start),
        .panel_outputs = size_min(matrix->panel_columns, matrix->outputs - start),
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
