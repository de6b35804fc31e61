#include "store/intake/intake_rules.h"

#include <inttypes.h>

#include "job/render/conversation.h"
#include "store/intake/row_ids.h"

bool intake_rules_find_fault(const struct intake_rules *rules, struct database *ids,
                             struct row_models *models, const Sheaf__Row *row, Sheaf__Error *fault,
                             struct error *error)
{
    fault->code = (char *)error_code_name(ERROR_BAD_ROW);
    if (!row_ids_claim(ids, row, &fault->message, error)) {
        return false;
    }
    if (fault->message != NULL || row->error != NULL) {
        return true;
    }

    if (!conversation_check_decided(rules->seal, row, error)) {
        return false;
    }

    fault->code = (char *)error_code_name(ERROR_BAD_SETTING);
    return row_models_add(models, row, &fault->message, error) ||
           error_prefix(error, "%s", rules->source);
}

bool intake_rules_allow_change(const struct intake_rules *rules, const Sheaf__Row *row,
                               bool has_failure, struct error *error)
{
    if (has_failure && rules->retry_failed) {
        return true;
    }

    const char *advice =
        has_failure ? "pass --retry-failed to accept a repaired row"
                    : "a job can only gain rows at its end, and must read its rows as it did";
    return error_set(error, ERROR_BAD_INPUT,
                     "%s: line %" PRIu64 " differs from the row that the job in %s began with; %s",
                     rules->source, row->line, rules->folder, advice);
}

bool intake_rules_allow_count(const struct intake_rules *rules, uint64_t row_count,
                              uint64_t stored_row_count, struct error *error)
{
    return row_count >= stored_row_count ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s: %" PRIu64 " rows were read, but the job in %s has %" PRIu64
                     "; a job cannot lose rows",
                     rules->source, row_count, rules->folder, stored_row_count);
}

bool intake_rules_allow_results(const struct intake_rules *rules, const Sheaf__Row *row,
                                uint64_t count, uint64_t total, struct error *error)
{
    if (row->error != NULL && count > INTAKE_MAX_ROW_FAILURES) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s: a bad row would have %" PRIu64
                         " failed results, and the limit is %d; mend it: %s",
                         rules->source, count, INTAKE_MAX_ROW_FAILURES, row->error->message);
    }
    return total <= INTAKE_MAX_RESULTS ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s: line %" PRIu64 " takes the job past the limit of %" PRIu64
                     " results; lower n, or split the job",
                     rules->source, row->line, INTAKE_MAX_RESULTS);
}
