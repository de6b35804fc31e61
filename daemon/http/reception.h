/* Takes a request from libmicrohttpd to its route: checks the token and the limits before any of
 * the body is read, and then gathers the body or streams it. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "daemon/http/newcomers.h"
#include "daemon/http/site.h"

/* The context of the callbacks below. */
struct reception {
    const struct http_site *site;
    struct newcomers newcomers;
    _Atomic uint64_t record_stranger_ms; /* from when a bad token goes into the audit log again */
};

enum MHD_Result reception_handle(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *bytes,
                                 size_t *size, void **state);

void reception_end_request(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode cause);

void reception_note_connection(void *context, struct MHD_Connection *connection, void **state,
                               enum MHD_ConnectionNotificationCode change);
