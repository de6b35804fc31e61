/* A command is one file with one descriptor, and one row in cli/commands/registry.c;
 * cli/commands/fetch.c is a short one. Data goes to standard output, and all else to standard
 * error. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/flag.h"

/* Exit statuses. They are public. */
enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_BAD_USAGE = 2,   /* a bad command line, job or model */
    STATUS_ROWS_FAILED = 3, /* finished, but some results hold an error */
    STATUS_UNFINISHED = 3,  /* an export lacks results that the job has yet to compute */
    STATUS_DRAINED = 75,    /* stopped on request; the same command goes on */
    STATUS_TIMED_OUT = 75,  /* a wait ended before the job; the same command goes on */
    STATUS_SIGNALLED = 128, /* plus the signal's number */
};

struct command {
    const char *name;
    /* A phrase in lower case with no full stop. NULL keeps the command out of help. */
    const char *summary;
    /* Optional sentences for its own help, which wraps them. */
    const char *description;
    /* One command line, or several separated by newlines. */
    const char *example;

    /* As usage shows it, such as "DIR", and in brackets if it is optional, and with "..." if there
     * may be several. NULL for none. */
    const char *operand;

    /* Unused places are NULL. */
    const struct flag_group *groups[FLAG_GROUP_LIMIT];

    /* Returns the exit status. */
    int (*run)(const struct arguments *arguments);
};

/* arguments_parse with the command's flags, and a check of its operand. */
bool command_parse(const struct command *command, size_t count, char *const *words,
                   struct arguments *out, struct error *error);

/* The exit status for an error: STATUS_BAD_USAGE if the input is at fault, else STATUS_FAILED. */
int command_status_for(const struct error *error);

/* Prints the error and returns its exit status: `return command_fail(&error);`. */
int command_fail(const struct error *error);
