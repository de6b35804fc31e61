/* The tools that a model is offered, and which calls it may make. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum tool_choice_kind {
    TOOL_CHOICE_AUTO,
    TOOL_CHOICE_NONE,
    TOOL_CHOICE_REQUIRED,
    TOOL_CHOICE_NAMED,
};

struct tool_choice {
    enum tool_choice_kind kind;
    char *name; /* NULL unless the kind is TOOL_CHOICE_NAMED */
};

static inline bool tool_choice_forces(const struct tool_choice *choice)
{
    return choice->kind == TOOL_CHOICE_REQUIRED || choice->kind == TOOL_CHOICE_NAMED;
}

/* How many bytes at the start of a C string may belong to a tool's name. */
size_t tool_name_size(const char *text);

/* ERROR_BAD_SETTING unless this is a list of functions with proper names that differ. Each is as
 * OpenAI's API has it, or is the bare function, which transformers also takes. */
bool tool_list_check(const json_t *tools, struct error *error);

/* For a checked list and its members. The results are borrowed, and NULL if there is none. */
const json_t *tool_list_find(const json_t *tools, const char *name);
const char *tool_name(const json_t *tool);

/* A new copy of the schema of its arguments. A tool without one takes no arguments. */
json_t *tool_parameters(const json_t *tool);
