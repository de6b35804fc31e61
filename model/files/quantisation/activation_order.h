/* Groups in activation order (Frantar et al., 2022). A row's weights stay in their columns, but
 * share scales with those whose inputs are of a like size. A tensor gives each column's group. */
#pragma once

#include "model/files/tensor.h"

/* Sets the `column_order` of a quantised tensor, to free(), unless the groups are of neighbours
 * after all. */
bool activation_order_apply(const struct tensor *groups, struct tensor *weights,
                            struct error *error);
