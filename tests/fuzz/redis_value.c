/* A Redis value, after 8 bytes of PTTL, is refused or is a record that is written the same way. */
#include "fuzz.h"
#include "store/redis/layout.h"

#include <endian.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t left_ms;
    if (size < sizeof left_ms)
        return 0;
    memcpy(&left_ms, data, sizeof left_ms);
    const idem_bytes value = { data + sizeof left_ms, size - sizeof left_ms };
    idem_record record;
    if (idem_redis_value_read(&record, value, (int64_t)be64toh(left_ms), INT64_C(1) << 40))
        return 0;

    REQUIRE(record.format == IDEM_RECORD_FORMAT && record.attempt > 0);
    REQUIRE(idem_redis_value_is_done(value) == (record.state == IDEM_RECORD_DONE));
    redis_value again;
    idem_redis_value_write(&again, &record);
    if (idem_redis_value_is_unconfirmed(value))
        idem_redis_value_mark(&again, false);
    REQUIRE(again.head_size + again.tail.size + again.details.size == value.size);
    REQUIRE(memcmp(again.head, value.data, REDIS_OWNER_BYTES + sizeof record.fingerprint) == 0);
    REQUIRE(memcmp(again.tail.data, value.data + again.head_size, again.tail.size) == 0);
    return 0;
}
