/* The limits of a row, its hash and its own settings. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/hash.h"
#include "row.pb-c.h"

/* A row that exceeds one of these limits is a bad row. */
enum {
    PROMPT_ROW_LIMIT_BYTES = 4 << 20,
    ROW_ID_LIMIT_BYTES = 1024,
};

enum {
    ROW_NO_LINE = 0 /* the `line` of a request that came by itself, and not in a file */
};

/* A hash of what the row says: its id, input, settings, meta and error code. Its index, its line
 * and how its file was saved do not count. Stored jobs hold these, so they must never change. */
struct hash row_hash(const Sheaf__Row *row);

/* Whether its id is its number, as for a row that gives none. */
bool row_has_default_id(const Sheaf__Row *row);

/* The rows of a request with several prompts have its id, and then this: "", "[1]", "[2]". */
struct row_id_suffix {
    char text[sizeof "[4294967295]"];
};

struct row_id_suffix row_id_suffix_of(uint32_t prompt_number);

/* How many bytes of the row's id come before that. */
size_t row_request_id_size(const Sheaf__Row *row);

/* Where the row is, for messages: "line 7" or, in a job of several files, "b.jsonl: line 7".
 * One of a request's several prompts is "line 7, prompt 2". Without a line it is "request". */
struct row_place {
    char text[512];
};

struct row_place row_place_of(const Sheaf__Row *row);

/* A new object of the row's overrides; NULL if it has none that can be read. */
json_t *row_settings(const Sheaf__Row *row);

/* Whether the row has its own value for a setting, such as "seed". */
bool row_overrides(const Sheaf__Row *row, const char *setting);
