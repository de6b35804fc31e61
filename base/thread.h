/* Threads that leave signals to the main one. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked, so that a signal wakes the loop that waits for it and
 * breaks no call of this thread's. Failure sets errno. */
bool thread_start_without_signals(pthread_t *out, void *(*run)(void *context), void *context);
