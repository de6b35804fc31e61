/* --model for a command that needs only a tokenizer. */
#pragma once

#include "text/tokenizer/tokenizer.h"

/* Downloads no weights. An adapter without a tokenizer of its own gives that of its base. */
struct tokenizer *tokenizer_flag_open(const char *model, struct error *error);
