#include "daemon/dispatch/flow_control.h"

#include "base/bounds.h"

enum {
    /* While there is plenty, a worker gets this much more than it asks for, so that small batches
     * do not each cost a round trip. */
    SPARE_BYTES = 64 << 10
};

void flow_control_init(struct flow_control *flow, uint64_t limit_bytes)
{
    *flow = (struct flow_control){.limit_bytes = limit_bytes};
    TAILQ_INIT(&flow->queue);
}

/* Both totals only rise, so a late or repeated report changes nothing. */
static void advance(struct flow_control *flow, struct flow_account *account, uint64_t sent_bytes,
                    uint64_t allowed_bytes)
{
    flow->promised_bytes -= account->allowed_bytes - account->sent_bytes;
    account->sent_bytes = size_max(account->sent_bytes, sent_bytes);
    account->allowed_bytes = size_max(account->allowed_bytes, allowed_bytes);
    flow->promised_bytes += account->allowed_bytes - account->sent_bytes;
}

bool flow_control_report(struct flow_control *flow, struct flow_account *account,
                         uint64_t sent_bytes, uint64_t wanted_bytes)
{
    advance(flow, account, sent_bytes, sent_bytes);

    if (wanted_bytes <= account->sent_bytes ||
        wanted_bytes - account->sent_bytes > TRANSPORT_MESSAGE_BYTES) {
        return false;
    }
    if (wanted_bytes <= account->allowed_bytes) {
        return true;
    }

    if (account->wanted_bytes == 0) {
        TAILQ_INSERT_TAIL(&flow->queue, account, in_queue);
    }
    account->wanted_bytes = size_max(account->wanted_bytes, wanted_bytes);
    return false;
}

void flow_control_close(struct flow_control *flow, struct flow_account *account)
{
    flow->promised_bytes -= account->allowed_bytes - account->sent_bytes;
    if (account->wanted_bytes > 0) {
        TAILQ_REMOVE(&flow->queue, account, in_queue);
    }
}

const struct flow_account *flow_control_next_credit(struct flow_control *flow, uint64_t held_bytes)
{
    struct flow_account *account = TAILQ_FIRST(&flow->queue);
    if (!account || held_bytes + flow->promised_bytes >= flow->limit_bytes) {
        return NULL;
    }

    advance(flow, account, account->sent_bytes, account->wanted_bytes);
    if (held_bytes + flow->promised_bytes + SPARE_BYTES <= flow->limit_bytes / 2) {
        advance(flow, account, account->sent_bytes, account->allowed_bytes + SPARE_BYTES);
    }

    TAILQ_REMOVE(&flow->queue, account, in_queue);
    account->wanted_bytes = 0;
    return account;
}

bool flow_control_is_short(const struct flow_control *flow, uint64_t held_bytes)
{
    return held_bytes >= flow->limit_bytes / 2;
}
