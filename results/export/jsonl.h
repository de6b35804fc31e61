/* One JSON object a line, with the fields of docs/results.md. */
#pragma once

#include "base/buffer.h"
#include "sheaf.pb-c.h"

void jsonl_append_result(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out);
