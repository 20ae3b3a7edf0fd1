#include "plan.h"

const char *const strategy_words[] = {
    [IDEM_STRATEGY_NONE] = "none",
    [IDEM_STRATEGY_FIELD] = "field",
    [IDEM_STRATEGY_FUNCTION] = "function",
};

const char *const guarantee_words[] = {
    [IDEM_GUARANTEE_ONCE] = "once",
    [IDEM_GUARANTEE_AT_MOST_ONCE] = "at-most-once",
    [IDEM_GUARANTEE_IDEMPOTENT] = "idempotent",
    [IDEM_GUARANTEE_TRANSACTIONAL] = "transactional",
};

const typed_call typed_calls[] = {
    { .verb = "dispatch", .target = "bus", .result = "" },
    { .verb = "dispatch_many", .target = "bus", .result = "", .is_batch = true },
    { .verb = "submit", .target = "loop", .result = "", .has_callback = true },
    { .verb = "forget",
      .target = "bus",
      .needs_key = true,
      .comment = "Deletes the key's record. It refuses a finished one." },
    { .verb = "resolve", .target = "bus", .result = "const ", .needs_key = true },
    { 0 },
};

bool has_typed_call(const command *of, const typed_call *call)
{
    if (call->is_batch && of->record->is_flexible)
        return false; /* such structs cannot form an array */
    return !call->needs_key || of->strategy != IDEM_STRATEGY_NONE;
}
