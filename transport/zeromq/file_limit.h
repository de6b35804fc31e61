/* The limit on open files, of which each connection takes one.
 *
 * ZeroMQ aborts the process when accept4 fails with EMFILE on a Unix socket, and has neither a
 * bound on connections nor a hook before it accepts one. So this module defines accept4, which
 * takes the place of the C library's. On a Unix socket near the limit, it closes the new connection
 * and fails with ENFILE, which ZeroMQ survives and reports as ZMQ_EVENT_ACCEPT_FAILED. */
#pragma once

/* The usual soft limit is 1024. */
void file_limit_raise(void);
