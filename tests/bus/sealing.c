/* A store that sees no outcome, payload or label. */
#include "bank.h"

#include "bus/engine.h"
#include "bus/round_trip.h"

#define OLD_KEY "0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a69788796a5b4c3d2e1f0"
#define NEW_KEY "00112233445566778899AABBCCDDEEFF00112233445566778899aabbccddeeff"

BUS_SUITE(sealing);

static idem_arena memory;

/* Not by reopening, which would empty a memory store. */
static void use_keys(const char *keys)
{
    EXPECT_STATUS(IDEM_OK, idem_keyring_read(&bus->engine->keyring, keys, &error));
}

static idem_record stored(void)
{
    idem_op op = {
        .kind = IDEM_OP_PEEK, .id = reply.id, .name = "", .memory = &memory, .error = &error
    };
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &op }, 1);
    CHECK(op.record.outcome.size > 0);
    return op.record;
}

static bool store_sees(const char *text)
{
    idem_bytes bytes = stored().outcome;
    return memmem(bytes.data, bytes.size, text, strlen(text)) != NULL;
}

Test(sealing, results_rejections_payloads_and_labels_are_hidden_and_still_work)
{
    for (int sealed = 0; sealed < 2; sealed++) {
        reopen_bus(NULL, (idem_bus_options){ .seal_keys = sealed ? OLD_KEY : NULL });
        const char *key = sealed ? "sealed" : "plain";
        for (int i = 0; i < 2; i++)
            CHECK(CHARGE(key, 1, "SECRET") == IDEM_OK && !strcmp(result.note, "SECRET"));
        CHECK(reply.replayed && store_sees("SECRET") == !sealed);

        bank.on_pay = time_out;
        PAYOUT(key);
        CHECK(store_sees("SECRET") == !sealed && store_sees("account") == !sealed);
        bank.on_ask = say_no;
        CHECK(recover_now() == 1 && PAYOUT(key) == IDEM_ERR_REJECTED);
        SAYS("SECRET");
        CHECK(store_sees("SECRET") == !sealed);
    }
}

Test(sealing, keys_rotate_and_earlier_records_still_replay)
{
    const char *const rings[] = { NULL, OLD_KEY, OLD_KEY "," NEW_KEY, NEW_KEY " " OLD_KEY };
    for (int i = 0; i < 4; i++) {
        use_keys(rings[i]);
        for (int j = 0; j <= i; j++)
            CHECK(CHARGE(text_of("%d", j)) == IDEM_OK && reply.replayed == (j < i));
    }
    use_keys(NEW_KEY);
    EXPECT_STATUS(IDEM_OK, CHARGE("3"));
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("2"));
}

Test(sealing, missing_or_wrong_key_fails_closed)
{
    use_keys(OLD_KEY);
    CHARGE("k");
    bank.on_pay = time_out;
    PAYOUT("k");
    for (int i = 0; i < 2; i++) {
        use_keys(i ? NEW_KEY : NULL);
        EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
        SAYS("not among the seal keys");
        CHECK(recover_now() == 0);
    }
    use_keys(OLD_KEY);
    CHECK(CHARGE("k") == IDEM_OK && shared->runs == 1 && recover_now() == 1 && bank.payments == 1);
}

Test(sealing, sealed_bytes_open_nowhere_else_and_never_once_changed)
{
    use_keys(OLD_KEY);
    const idem_keyring *ring = &bus->engine->keyring;
    const idem_seal_place place = { &(idem_digest){ { 1 } }, IDEM_SEALED_OUTCOME };
    const idem_seal_place elsewhere[] = { { &(idem_digest){ { 2 } }, IDEM_SEALED_OUTCOME },
                                          { place.id, IDEM_SEALED_DETAILS } };
    idem_bytes sealed = BYTES("secret"), again = sealed, opened;
    idem_seal(ring, place, &sealed, &memory, NULL), idem_seal(ring, place, &again, &memory, NULL);
    CHECK(memcmp(sealed.data, again.data, sealed.size) != 0);
    for (int i = 0; i < 2; i++)
        CHECK(idem_unseal(ring, elsewhere[i], (opened = sealed, &opened), &memory, NULL) !=
              IDEM_OK);
    for (size_t i = 7; i < sealed.size; i++) {
        unsigned char *changed =
            (unsigned char *)idem_arena_copy(&memory, sealed.data, sealed.size);
        changed[i] ^= 1;
        CHECK(idem_unseal(ring, place, &(idem_bytes){ changed, sealed.size }, &memory, NULL) !=
              IDEM_OK);
        CHECK(idem_unseal(ring, place, &(idem_bytes){ sealed.data, i }, &memory, NULL) != IDEM_OK);
    }
}

/* Made with another implementation, from the description in docs/internals/records.md. */
Test(sealing, sealed_form_is_pinned)
{
    use_keys(OLD_KEY);
    idem_bytes bytes = BYTES("\x92\x03\xc6\x00\x00\x00\x2a\x34\xf9\x1d\x48\x55\x55\x55\x55\x55"
                             "\x55\x55\x55\x55\x55\x55\x55\x55\x55\x55\x55\xc5\x9a\xb8\x81\x86"
                             "\xdd\xda\xdc\x4e\x36\x54\xc9\x4b\xae\x33\xda\xbb\x44\x69\x7a\xfe"
                             "\xf6");
    EXPECT_STATUS(IDEM_OK,
                  idem_unseal(&bus->engine->keyring,
                              (idem_seal_place){ &(idem_digest){ { 1 } }, IDEM_SEALED_OUTCOME },
                              &bytes, &memory, &error));
    CHECK(bytes.size == 6 && !memcmp(bytes.data, "secret", 6));
}

Test(sealing, keys_are_read_as_people_write_them_or_refused_without_being_quoted)
{
    use_keys("\xef\xbb\xbf# the new one first\r\n " NEW_KEY "\r\n\r\n" OLD_KEY " # until May\n");
    CHECK(bus->engine->keyring.count == 2);
    const char *const unfit[] = {
        "",
        " \n",
        "SECRET",
        OLD_KEY "0",
        OLD_KEY " SECRET",
        "0000000000000000000000000000000000000000000000000000000000000000"
    };
    for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++) {
        idem_bus *refused;
        EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                      idem_bus_open(&refused, "memory:",
                                    &(idem_bus_options){ .seal_keys = unfit[i] }, &error));
        CONTAINS(error.message, "seal key");
        LACKS(error.message, "SECRET"), LACKS(error.message, "0f1e");
    }
}
