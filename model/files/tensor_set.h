/* The tensors of a model's files, by name. It borrows them. Zero-initialised is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "model/files/tensor.h"

struct tensor_set {
    const struct tensor **items;
    size_t count;
    size_t capacity;
};

void tensor_set_add(struct tensor_set *set, const struct tensor *tensors, size_t count);

/* Call it after the last addition. Two tensors of one name are an error. */
bool tensor_set_sort(struct tensor_set *set, struct error *error);

/* NULL when there is no tensor of that name. */
const struct tensor *tensor_set_find(const struct tensor_set *set, const char *name);

void tensor_set_free(struct tensor_set *set);
