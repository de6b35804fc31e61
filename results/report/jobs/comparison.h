/* What a report of several jobs says of them, as plain data for renderers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

/* Why a row is left out of a comparison, or is remarked on. A row has the first that applies. */
enum row_remark {
    ROW_MISSING,         /* some job has no result with its id */
    ROW_OTHER_REFERENCE, /* the jobs give it different references */
    ROW_MOVED,           /* another job has its prompt or its fields under another id */
    ROW_OTHER_PROMPT,    /* the only one that is compared all the same */
    ROW_REMARK_COUNT,
};

struct remarked_rows {
    const char *name;   /* the key in JSON */
    const char *phrase; /* follows "3 rows" */
    uint64_t count;
    json_t *ids; /* an array of the first few */
};

struct comparison {
    json_t *jobs;        /* an array of objects: name, model, digest, rows, complete */
    json_t *differences; /* for each key in which the jobs differ, an array of their values */
    uint64_t paired_rows;
    struct remarked_rows remarks[ROW_REMARK_COUNT];
};

struct comparison *comparison_create(void);

/* Accepts NULL. */
void comparison_free(struct comparison *comparison);

/* A sentence on such rows that names the first few, to free(). */
char *comparison_describe_rows(const struct remarked_rows *rows);

json_t *comparison_json(const struct comparison *comparison);
