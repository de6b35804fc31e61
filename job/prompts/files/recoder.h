/* Text of another encoding as a stream of UTF-8, through iconv. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* `source` stays the caller's. When a read fails because the text is not in that encoding,
 * `*failure` says where. All three must outlive the stream. */
FILE *recoder_open(FILE *source, const char *encoding, struct error *failure, struct error *error);
