/* A file's bytes as a stream, decompressed if they begin as gzip or zstd does. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* The descriptor stays the caller's. A file that begins as a workbook or Parquet does is refused.
 * When a read fails because the file is damaged, `*failure` says how. It must outlive the stream.
 */
FILE *decompressor_open(int descriptor, struct error *failure, struct error *error);
