/* The pending direct requests to all models. Each model that has been asked is an endless job of
 * the dispatcher's. Only the dispatcher's thread may use it. */
#pragma once

#include "daemon/direct/request.h"
#include "daemon/dispatch/dispatcher.h"

struct direct_requests;

struct direct_requests *direct_requests_create(struct dispatcher *dispatcher);

/* The request is borrowed until its `on_end` is called, which may be at once. `header` stands for
 * its model, and must outlive this. */
void direct_requests_add(struct direct_requests *requests, const Sheaf__JobHeader *header,
                         struct direct_request *request, const char *owner);

/* Call it after each poll of the dispatcher. It ends the requests that nobody awaits, and those
 * that no worker can answer. */
void direct_requests_poll(struct direct_requests *requests);

/* Close it, which ends every request; destroy the dispatcher; and then destroy it. Both accept
 * NULL. */
void direct_requests_close(struct direct_requests *requests);
void direct_requests_destroy(struct direct_requests *requests);
