/* The ways in which a "quantization_config" says that weights are stored. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "model/files/block_format.h"

enum {
    SCHEME_LIMIT = 16
};

struct weight_scheme {
    const struct block_format *format;

    /* What shares a scale. 0 stands for all of a matrix's rows, or columns. */
    size_t block_rows;
    size_t block_columns;

    bool is_asymmetric;
    bool scatters_groups;      /* see activation_order.h */
    bool rounds_to_scale_type; /* see quantised_tensor.h */
};

/* No two are alike. Zero-initialised is empty. */
struct weight_schemes {
    struct weight_scheme items[SCHEME_LIMIT];
    size_t count;
};

bool scheme_add(struct weight_schemes *schemes, struct weight_scheme scheme, struct error *error);

/* Reads the sides of a block from `key`, which must hold them as [rows, columns]. */
bool scheme_read_block(const json_t *object, const char *key, struct weight_scheme *scheme,
                       struct error *error);

/* The string under `key`, or the fallback if there is none or it is null. A value of another type
 * gives "", which is no setting's value. */
const char *scheme_text(const json_t *object, const char *key, const char *fallback);

/* Always false: names the key and its value as not supported. */
bool scheme_refuse(const json_t *object, const char *key, struct error *error);

/* Refuses a key that is not listed, unless its value is null, false or empty. The list ends in
 * NULL. */
bool scheme_check_keys(const json_t *object, const char *const *known, struct error *error);
