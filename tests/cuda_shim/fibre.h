/* Coroutines with stacks of their own, which never end. */
#pragma once

struct fibre;

/* `body` starts at the first resumption. */
struct fibre *fibre_create(void (*body)(void));

/* Runs it until it yields. */
void fibre_resume(struct fibre *fibre);
void fibre_yield(struct fibre *fibre);
