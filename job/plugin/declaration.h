/* Reads what a plug-in declares from the bytes of its ELF file, without running any of them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "decoding/plugin/sheaf_plugin.h"

/* Takes any bytes, and checks the rule. Its functions are left NULL. */
bool declaration_read(const struct buffer *file, struct sheaf_rule *out, struct error *error);
