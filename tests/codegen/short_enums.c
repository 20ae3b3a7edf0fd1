/*
 * Built with -fshort-enums and -funsigned-char, which neither idem-gen nor the library was given.
 * Criterion's own structs do not survive those flags.
 */
#include "short_enums.idem.h"

#include "support/process.h"

idem_status on_measure(idem_call *call, const measure *cmd, reading *result)
{
    if (idem_attempt(call) == 1)
        return idem_abandon(call, 1, "only a bus that reads `rerun` correctly tries again");
    *result = (reading){ { cmd->level, HIGH, LOW }, LARGE, '\xe9', { 7 } };
    return IDEM_OK;
}

int main(void)
{
    REQUIRE(sizeof(level) == 1);
    idem_bus *bus;
    REQUIRE(idem_bus_open(&bus, "memory:", NULL, NULL) == IDEM_OK);
    idem_reply reply = IDEM_REPLY_INIT;
    const measure cmd = { LOW };
    reading got;
    REQUIRE(measure_dispatch(bus, &cmd, &got, &reply) == IDEM_ERR_ABANDONED);
    REQUIRE(measure_dispatch(bus, &cmd, &got, &reply) == IDEM_OK && !reply.replayed);
    REQUIRE(measure_dispatch(bus, &cmd, &got, &reply) == IDEM_OK && reply.replayed);
    REQUIRE(got.levels[0] == LOW && got.levels[1] == HIGH && got.levels[2] == LOW);
    REQUIRE(got.size == LARGE && got.accented == 7);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return 0;
}
