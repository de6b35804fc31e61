#include "model/architecture/update_source.h"

#include "base/bounds.h"

enum {
    /* Estimates allow for a backend that pads ranks and outputs to a multiple of this, */
    PADDING = 16,
    /* and keeps the coordinates of two updates, for a gated map. */
    COORDINATE_BYTES = 2 * sizeof(float),
};

void update_source_add(struct loader *loader, struct low_rank_source *source,
                       const struct found_module *found, struct row_selector rows,
                       size_t first_output)
{
    const struct tensor *up = found->tensors.up;
    if (up != NULL && rows.period > 0) {
        struct tensor *selection = loader_keep(loader, sizeof *selection);
        *selection = tensor_select(up, rows);
        up = selection;
    }
    if (up != NULL) {
        source->parts[source->part_count++] =
            (struct low_rank_part){found->tensors.down, up, found->scale, first_output};
    }
}

static enum tensor_type choose_type(const struct loader *loader,
                                    const struct low_rank_source *source)
{
    for (size_t i = 0; !loader->kind->rounds_updates && i < source->part_count; i++) {
        const struct low_rank_part *part = &source->parts[i];
        if (part->down->type != TENSOR_BF16 || part->up->type != TENSOR_BF16) {
            return TENSOR_F32;
        }
    }
    return TENSOR_BF16;
}

static void count_bytes(struct loader *loader, const struct low_rank_source *source,
                        size_t uses_per_row)
{
    size_t coordinates = 0;
    size_t weights = 0;
    for (size_t i = 0; i < source->part_count; i++) {
        const struct low_rank_part *part = &source->parts[i];
        size_t rank = part->down->shape[0] / source->count;
        bool shares_down = i > 0 && source->parts[i - 1].down == part->down;
        coordinates += shares_down ? 0 : rank;
        weights += rank * size_round_up(part->up->shape[0], PADDING);
    }

    coordinates = size_round_up(coordinates, PADDING);
    weights += coordinates * source->inputs;
    loader->weight_bytes += source->count * weights * tensor_type_bytes(source->type);

    size_t row_coordinates = uses_per_row * (coordinates + PADDING);
    if (row_coordinates > loader->most_coordinates) {
        loader->most_coordinates = row_coordinates;
        loader->bytes_per_row += row_coordinates * COORDINATE_BYTES;
    }
}

void update_source_load(struct loader *loader, struct low_rank_source *source, size_t uses_per_row,
                        const struct low_rank **out)
{
    if (source->part_count == 0) {
        return;
    }

    source->type = choose_type(loader, source);
    source->max_rows = uses_per_row * loader->max_rows;
    count_bytes(loader, source, uses_per_row);
    if (loader_is_loading(loader)) {
        struct backend *backend = loader->backend;
        loader->failed = !backend->operations->load_low_rank(backend, source, out, loader->error);
    }
}
