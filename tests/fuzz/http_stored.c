/* Any stored bytes are unreplayable, or a response that is safe to send and can be stored again. */
#include "base/arena.h"
#include "fuzz.h"
#include "http/stored.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const idem_http_options options = { .replayed_header = "Replayed",
                                        .max_response_bytes = IDEM_RESULT_MAX };
    idem_arena memory = { 0 };
    idem_http_response first, second;
    idem_bytes stored = { data, size };
    const idem_status status = idem_http_response_replay(&options, stored, &memory, &first, NULL);
    REQUIRE(status == IDEM_OK || status == IDEM_ERR_UNREPLAYABLE);
    if (status == IDEM_OK) {
        for (size_t i = 0; i < first.header_count; i++)
            REQUIRE(!strpbrk(first.headers[i].name, "\r\n: ") &&
                    !strpbrk(first.headers[i].value, "\r\n"));
        REQUIRE(idem_http_response_store(&options, &first, &memory, &stored, NULL) == IDEM_OK);
        REQUIRE(idem_http_response_replay(&options, stored, &memory, &second, NULL) == IDEM_OK);
        REQUIRE(second.status == first.status && second.header_count == first.header_count &&
                second.body_size == first.body_size &&
                memcmp(second.body, first.body, first.body_size) == 0);
    }
    idem_arena_free(&memory);
    return 0;
}
