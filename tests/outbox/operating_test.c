/* What an operator sees of the outbox, through idemctl and the metrics. */
#include "fixture.h"

#include <idem/records.h>

#include <stdlib.h>

#define SEAL_KEY "1111111111111111111111111111111111111111111111111111111111111111"

TestSuite(operating, .init = set_up, .fini = tear_down, .timeout = 120);

static const char *idemctl(int wanted, const char *arguments)
{
    int exit_code;
    const char *const output = test_run(
        (const char *[]){ "sh", "-c", text_of("\"$0\" \"$1\" %s", arguments), IDEMCTL, url, NULL },
        &exit_code);
    cr_assert_eq(exit_code, wanted, "%s", output);
    return output;
}

static void hold_two_of_three(void)
{
    spy->refused = 1;
    EXPECT_STATUS(IDEM_OK, run("alice1 alice2"));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).held == 2);
    idem_relay_close(relay);
    relay = NULL;
    EXPECT_STATUS(IDEM_OK, run("bob2"));
    database_run(strcmp(database_kind, "sqlite") == 0
                     ? "UPDATE idem_records_outbox SET emitted_at_ms = emitted_at_ms - 7200000"
                     : "UPDATE idem_records_outbox SET emitted_at = emitted_at - interval '2 h'");
}

Test(operating, idemctl_shows_the_backlog_and_discards_what_holds_a_key)
{
    EQUALS(idemctl(0, "outbox --json"), "{\"events\":0,\"held\":0,\"oldest_age_ms\":0,"
                                        "\"other_namespaces\":0,\"held_keys\":[]}\n");
    replace_bus((idem_bus_options){ .name_space = "shop", .seal_keys = SEAL_KEY });
    hold_two_of_three();
    CONTAINS(idemctl(0, "outbox"), "other namespaces have 3 more");
    const char *const sealed = idemctl(0, "outbox --namespace shop");
    CONTAINS(sealed, "events       3\nheld         2\noldest age   2h");
    CONTAINS(sealed, "cause        the spy refuses it\nunreadable");

    const test_folder folder = test_folder_make();
    test_write_file(text_of("%s/keys", folder.path), SEAL_KEY);
    REQUIRE(setenv("IDEM_SEAL_KEYS_FILE", text_of("%s/keys", folder.path), 1) == 0);
    LACKS(idemctl(0, "outbox --namespace shop"), "alice");
    const char *const whole = idemctl(0, "outbox --namespace shop --payload --json");
    CONTAINS(whole, "\"topic\":\"notes\",\"event_type\":\"note\",\"event_id\":\"");
    CONTAINS(whole, "\"key\":\"alice\",\"payload\":{\"key\":\"alice\",\"number\":1}}]}");

    const char *const id = text_of("%.32s", strstr(whole, "\"id\":\"") + 6);
    CONTAINS(idemctl(2, "discard"), "needs --id");
    CONTAINS(idemctl(1, text_of("discard --id %s", id)), "another --namespace");
    CONTAINS(idemctl(0, text_of("discard --namespace shop --id %s", id)), "discarded");
    test_folder_remove(&folder);
    drain();
    EQUALS(spy_text(spy, "alice", true), "alice2");
}

static const char *metrics(void)
{
    static char text[1 << 16];
    CHECK(idem_bus_metrics(bus, text, sizeof text) < sizeof text);
    return text;
}

Test(operating, the_metrics_follow_the_backlog_and_its_age)
{
    hold_two_of_three();
    EXPECT_STATUS(IDEM_OK, idem_records_count(bus, &error));
    CONTAINS(metrics(), "\nidem_outbox_events 3\n");
    CONTAINS(metrics(), "\nidem_outbox_held_events 2\n");
    CONTAINS(metrics(), "\nidem_outbox_oldest_age_seconds 72");
    LACKS(metrics(), "name=\"\",kind=\"unpublished\"} 0\n");
    spy->refused = 0;
    drain();
    AWAIT_FOR(60000, strstr(metrics(), "\nidem_outbox_events 0\n"), test_sleep_ms(50));
    CONTAINS(metrics(), "\nidem_outbox_oldest_age_seconds 0\n");
}

Test(operating, a_database_of_an_earlier_release_has_no_outbox_to_show)
{
    database_run("DROP TABLE idem_records_outbox");
    CONTAINS(idemctl(2, "outbox"), "idem_records_outbox");
    idemctl(0, "list");
}
