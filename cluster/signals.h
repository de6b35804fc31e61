/* Signals as bytes on a pipe, for a loop that polls. Blocking them for a signalfd would not do:
 * libraries start threads before main, and any of those may be handed a signal. */
#pragma once

#include "base/error.h"

/* Catches SIGCHLD and the signals that ask the process to stop: SIGINT, SIGTERM, SIGUSR1, SIGPIPE
 * and, except under nohup, SIGHUP. Call it once. Returns the pipe's read end, or -1. */
int signals_catch(struct error *error);

/* Empties the pipe. Returns the first signal in it that asks to stop, or else 0. */
int signals_take(int descriptor);

/* Lets those signals end the process again. */
void signals_release(void);
