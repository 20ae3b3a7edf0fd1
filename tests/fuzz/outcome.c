/* Any bytes are a result, a rejection that can be recorded again, or unreplayable. */
#include "codec/outcome.h"
#include "base/arena.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    idem_arena memory = { 0 };
    idem_bytes outcome = { data, size };
    REQUIRE(idem_outcome_take_headers(&outcome, &(idem_buffer){ .arena = &memory }));
    REQUIRE(outcome.size <= size);
    idem_error error;
    idem_status status = idem_outcome_status(outcome, &error);
    idem_arena_free(&memory);
    if (status == IDEM_OK) {
        REQUIRE(data[0] >> 4 == 8 || data[0] == 0xde || data[0] == 0xdf);
    } else if (status == IDEM_ERR_REJECTED) {
        idem_outcome_space space;
        idem_error again;
        REQUIRE(idem_outcome_status(idem_outcome_rejected(&space, &error), &again) == status);
        REQUIRE(again.code == error.code && strcmp(again.message, error.message) == 0);
    } else {
        REQUIRE(status == IDEM_ERR_UNREPLAYABLE && error.code == (int)status);
    }
    return 0;
}
