#include "daemon/http/limiter.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/size_text.h"
#include "daemon/http/limits.h"

enum {
    MINUTE_MS = 60 * 1000
};

struct account {
    char *owner;
    struct http_load held;
    size_t parsing_bytes;

    /* A request adds MINUTE_MS to this, and each millisecond takes off the rate. */
    uint64_t debt;
    uint64_t updated_ms;
};

struct limiter {
    size_t requests_per_minute;

    pthread_mutex_t lock;
    pthread_cond_t has_parsed;
    struct account *accounts; /* one for each owner whose token has been shown */
    size_t count;
    size_t capacity;
};

struct limiter *limiter_create(size_t requests_per_minute)
{
    struct limiter *limiter = memory_allocate(1, sizeof *limiter);
    limiter->requests_per_minute = requests_per_minute;
    pthread_mutex_init(&limiter->lock, NULL);
    pthread_cond_init(&limiter->has_parsed, NULL);
    return limiter;
}

void limiter_destroy(struct limiter *limiter)
{
    if (!limiter) {
        return;
    }

    for (size_t i = 0; i < limiter->count; i++) {
        free(limiter->accounts[i].owner);
    }
    free(limiter->accounts);
    pthread_cond_destroy(&limiter->has_parsed);
    pthread_mutex_destroy(&limiter->lock);
    free(limiter);
}

static struct account *account_of(struct limiter *limiter, const char *owner)
{
    for (size_t i = 0; i < limiter->count; i++) {
        if (strcmp(limiter->accounts[i].owner, owner) == 0) {
            return &limiter->accounts[i];
        }
    }

    limiter->accounts = memory_grow(limiter->accounts, &limiter->capacity, limiter->count + 1,
                                    sizeof *limiter->accounts);
    limiter->accounts[limiter->count] = (struct account){.owner = memory_copy_string(owner)};
    return &limiter->accounts[limiter->count++];
}

static bool check_load(struct http_load total, struct error *why)
{
    if (total.requests > HTTP_REQUESTS_AT_ONCE) {
        return error_set(why, ERROR_BAD_INPUT, "an owner may have %d requests under way at once",
                         HTTP_REQUESTS_AT_ONCE);
    }
    if (total.uploads > HTTP_UPLOADS_AT_ONCE) {
        return error_set(why, ERROR_BAD_INPUT, "an owner may upload %d files at once",
                         HTTP_UPLOADS_AT_ONCE);
    }
    return total.body_bytes <= HTTP_HELD_BODY_BYTES ||
           error_set(why, ERROR_BAD_INPUT, "an owner's requests under way may hold %s together",
                     size_text_format(HTTP_HELD_BODY_BYTES).text);
}

static unsigned charge(struct account *account, struct http_load load, size_t rate, uint64_t now_ms,
                       struct error *why)
{
    if (now_ms > account->updated_ms) {
        uint64_t repaid = size_min(now_ms - account->updated_ms, MINUTE_MS) * rate;
        account->debt -= size_min(account->debt, repaid);
        account->updated_ms = now_ms;
    }

    uint64_t debt = account->debt + MINUTE_MS;
    uint64_t most = (uint64_t)rate * MINUTE_MS;
    if (debt > most) {
        error_set(why, ERROR_BAD_INPUT, "an owner may make %zu requests a minute", rate);
        return (unsigned)size_divide_up(debt - most, rate * 1000);
    }

    struct http_load total = {
        .requests = account->held.requests + load.requests,
        .uploads = account->held.uploads + load.uploads,
        .body_bytes = account->held.body_bytes + load.body_bytes,
    };
    if (!check_load(total, why)) {
        return 1;
    }

    account->debt = debt;
    account->held = total;
    return 0;
}

unsigned limiter_enter(struct limiter *limiter, const char *owner, struct http_load load,
                       uint64_t now_ms, struct error *why)
{
    pthread_mutex_lock(&limiter->lock);
    unsigned wait_seconds =
        charge(account_of(limiter, owner), load, limiter->requests_per_minute, now_ms, why);
    pthread_mutex_unlock(&limiter->lock);
    return wait_seconds;
}

void limiter_leave(struct limiter *limiter, const char *owner, struct http_load load)
{
    pthread_mutex_lock(&limiter->lock);
    struct http_load *held = &account_of(limiter, owner)->held;
    held->requests -= load.requests;
    held->uploads -= load.uploads;
    held->body_bytes -= load.body_bytes;
    pthread_mutex_unlock(&limiter->lock);
}

static bool has_room_to_parse(const struct account *account, size_t body_bytes)
{
    return account->parsing_bytes == 0 ||
           account->parsing_bytes + body_bytes <= HTTP_PARSED_BODY_BYTES;
}

void limiter_begin_parsing(struct limiter *limiter, const char *owner, size_t body_bytes)
{
    pthread_mutex_lock(&limiter->lock);
    while (!has_room_to_parse(account_of(limiter, owner), body_bytes)) {
        pthread_cond_wait(&limiter->has_parsed, &limiter->lock);
    }
    account_of(limiter, owner)->parsing_bytes += body_bytes;
    pthread_mutex_unlock(&limiter->lock);
}

void limiter_end_parsing(struct limiter *limiter, const char *owner, size_t body_bytes)
{
    pthread_mutex_lock(&limiter->lock);
    account_of(limiter, owner)->parsing_bytes -= body_bytes;
    pthread_cond_broadcast(&limiter->has_parsed);
    pthread_mutex_unlock(&limiter->lock);
}
