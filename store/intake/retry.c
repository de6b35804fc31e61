#include "store/intake/retry.h"

#include "store/intake/intake.h"

bool retry_failed_items(struct store *store, struct error *error)
{
    const Sheaf__JobHeader *header = store_header(store);
    uint64_t row_count = header->seal->row_count;
    struct intake_options options = {.rows_are_stored = true, .retry_failed = true};

    struct intake *intake = intake_begin(store, header, &options, error);
    bool ok = intake != NULL;
    for (uint64_t index = 0; ok && index < row_count; index++) {
        Sheaf__Row *row = store_read_row(store, index, error);
        ok = row && intake_add(intake, row, error);
        sheaf__row__free_unpacked(row, NULL);
    }
    ok = ok && intake_seal(intake, error);

    intake_free(intake);
    return ok;
}
