/* The text of the metrics. */
#include "bus/engine.h"
#include "fixture.h"

#include <idem/testing.h>

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

BUS_SUITE(metrics);

static char text[1 << 22];

static const char *scrape(void)
{
    REQUIRE(idem_bus_metrics(bus, text, sizeof text) < sizeof text);
    return text;
}

static void charge_as(const char *name, behaviour *then)
{
    idem_command renamed = *idem_map_find(&commands_map, "charge");
    renamed.name = name;
    idem_dispatch(bus, &renamed, &(charge){ "k", .then = then }, &result, &reply);
}

Test(metrics, counters_carry_names_and_fit_any_buffer)
{
    EXPECT_STATUS(IDEM_OK, idem_records_count(bus, &error));
    CHARGE("k"), CHARGE("k"), CHARGE("k"), REFUND("k"), REFUND("k");
    CONTAINS(scrape(), "\nidem_notices_total{name=\"charge\",kind=\"replayed\"} 2\n");
    CONTAINS(text, "\nidem_notices_total{name=\"refund\",kind=\"replayed\"} 1\n");
    CHECK(NOTICES(REPLAYED) == 3);
    char cut[100];
    CHECK(idem_bus_metrics(bus, NULL, 0) >= strlen(text));
    CHECK(idem_bus_metrics(bus, cut, sizeof cut) >= strlen(text));
    CHECK(strlen(cut) == 99 && !strncmp(cut, text, 99));
}

static idem_status dawdle(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    test_sleep_ms(3);
    return IDEM_OK;
}

Test(metrics, timing_starts_when_they_are_first_read)
{
    CHARGE("before");
    LACKS(scrape(), "_bucket");
    CHARGE("slow", .then = dawdle), CHARGE("slow"), CHARGE("lost", .then = abandon);
    EXPECT_STATUS(IDEM_OK, idem_record_reject(bus, &reply.id, 1, "no handler runs", &error));
    REFUND("slow", .then = dawdle);
    CONTAINS(scrape(), "idem_handler_duration_seconds_count{name=\"charge\"} 2\n");
    CONTAINS(text, "idem_handler_duration_seconds_bucket{name=\"refund\",le=\"0.0025\"} 0\n");
    CONTAINS(text, "idem_handler_duration_seconds_bucket{name=\"refund\",le=\"+Inf\"} 1\n");
    CONTAINS(text, "idem_store_duration_seconds_count{operation=\"claim\"} 5\n");
    CONTAINS(text, "idem_store_duration_seconds_count{operation=\"abandon\"} 1\n");
}

Test(metrics, name_is_known_by_its_text_and_those_past_the_limit_share_a_count)
{
    char name[16];
    for (int i = 0; i < IDEM_TALLIES_MAX + 5; i++) {
        snprintf(name, sizeof name, "n%d", i);
        charge_as(name, NULL);
    }
    CONTAINS(scrape(), "{name=\"n1023\",kind=\"started\"} 1\n");
    CONTAINS(text, "{name=\"\",kind=\"started\"} 5\n");
    CHECK(NOTICES(STARTED) == IDEM_TALLIES_MAX + 5);
}

Test(metrics, age_is_the_stores_and_a_failed_census_hides_nothing)
{
    CHARGE("old", .then = abandon);
    idem_testing_advance_clock(bus, 7200 * 1000);
    CHARGE("new", .then = abandon);
    EXPECT_STATUS(IDEM_OK, idem_records_count(bus, &error));
    CONTAINS(scrape(), "idem_unsettled_oldest_age_seconds{name=\"charge\",state=\"abandoned\"} 72");
    idem_testing_fail_store(bus, true);
    EXPECT_STATUS(IDEM_ERR_STORE, idem_records_count(bus, &error));
    CONTAINS(scrape(), "idem_unsettled_records{name=\"charge\",state=\"abandoned\"} 2\n");
}

static atomic_int listings;
static atomic_bool may_list;

static idem_status hang(idem_connection *connection, idem_record_visitor *visit, void *context,
                        idem_error *cause)
{
    (void)connection, (void)visit, (void)context, (void)cause;
    listings++;
    AWAIT(may_list);
    return IDEM_OK;
}

Test(metrics, slow_census_holds_up_no_scrape_and_no_child_and_is_not_repeated)
{
    bus->engine->methods.list = hang;
    LACKS(scrape(), "idem_unsettled_records");
    AWAIT(listings == 1);
    CONTAINS(scrape(), "\nidem_census_age_seconds ");
    const pid_t child = test_fork();
    if (child == 0) {
        idem_bus_close(bus);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    may_list = true;
    AWAIT(strstr(scrape(), "idem_unsettled_records"));
    scrape();
    CHECK(listings == 1);
}

Test(metrics, promtool_accepts_them_whatever_the_names)
{
    scrape();
    charge_as("say \"hi\"\\\n} 1 café %s", abandon);
    charge_as("\xff", NULL), charge_as("\xfe", NULL);
    idem_notices_report(&bus->engine->notices, &(idem_report){ .handler = "mail" });
    EXPECT_STATUS(IDEM_OK, idem_records_count(bus, &error));
    CONTAINS(scrape(), "{name=\"say \\\"hi\\\"\\\\\\n} 1 café %s\",state=\"abandoned\"} 1\n");
    CONTAINS(text, "{name=\"\\\\xfe\",kind=\"started\"} 1\n");

    FILE *const promtool = popen("promtool check metrics", "w"); /* NOLINT(cert-env33-c) */
    REQUIRE(promtool);
    fputs(text, promtool);
    CHECK(pclose(promtool) == 0);
}
