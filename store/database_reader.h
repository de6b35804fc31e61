/* What store/reader.h does for a job.db. The calls are as there. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

struct database_reader;

struct database_reader *database_reader_open(const char *folder, struct error *error);
void database_reader_close(struct database_reader *reader);

const Sheaf__JobHeader *database_reader_header(const struct database_reader *reader);
bool database_reader_next(struct database_reader *reader, const Sheaf__Result **result,
                          struct error *error);
const Sheaf__Row *database_reader_row(const struct database_reader *reader);
void database_reader_rewind(struct database_reader *reader);
