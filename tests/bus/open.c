/* Opening a bus: URLs, options and stores. */
#include "fixture.h"

#include <idem/store.h>

TestSuite(open, .fini = tear_down);

static idem_status try_open(const char *url, const void *options)
{
    tear_down();
    idem_status status = idem_bus_open(&bus, url, options, &reply.error);
    CHECK((bus != NULL) == (status == IDEM_OK));
    return status;
}

Test(open, url_may_be_written_as_people_write_it)
{
    EXPECT_STATUS(IDEM_OK, try_open("\xef\xbb\xbf  Memory:\r\n", NULL));
    EXPECT_STATUS(IDEM_OK, try_open("memory://?Capacity_MiB=%31&", NULL));
}

Test(open, bad_url_names_its_cause_and_is_not_quoted)
{
    const char *cases[][2] = {
        { NULL, "NULL" },
        { "", "scheme" },
        { "mongodb://user:hunter2@localhost", "scheme" },
        { "memory:hunter2", "no name" },
        { "memory:?hunter2=1", "capacity_mib" },
        { "memory:?capacity_mib", "no value" },
        { "memory:?capacity_mib=0", "whole number" },
        { "memory:?capacity_mib=-1", "whole number" },
        { "memory:?capacity_mib=1%", "percent" },
        { "memory:?capacity_mib=1%00", "percent" },
        { "memory:?capacity_mib=1&capacity_mib=2", "twice" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        EXPECT_STATUS(IDEM_ERR_ARGUMENT, try_open(cases[i][0], NULL));
        SAYS(cases[i][1]);
        CHECK(!strstr(reply.error.message, "hunter2"));
    }
}

Test(open, options_out_of_range_are_refused)
{
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  try_open("memory:", &(idem_bus_options){ .ttl_s = (uint64_t)-1 }));
    SAYS("ttl_s is -1");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  try_open("memory:", &(idem_bus_options){ .middleware_count = 1 }));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, try_open("memory:", &(idem_bus_options){ .size = 3 }));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_bus_open(NULL, "memory:", NULL, NULL));
}

Test(open, options_of_another_version_are_read_by_their_size)
{
    uint64_t older[] = { 3 * sizeof(uint64_t), 0, 60 };
    EXPECT_STATUS(IDEM_OK, try_open("memory:", older));
    struct {
        idem_bus_options known;
        uint64_t unknown;
    } newer = { { .size = sizeof newer } };
    EXPECT_STATUS(IDEM_OK, try_open("memory:", &newer));
    newer.unknown = 1;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, try_open("memory:", &newer));
}

static int closes;

static void count_close(idem_store *store)
{
    (void)store;
    closes++;
}

static void answer_nothing(idem_connection *connection, idem_op *const *ops, size_t count,
                           uint64_t ms)
{
    (void)connection, (void)ops, (void)count, (void)ms;
}

static void drop_nothing(idem_connection *connection, bool inherited)
{
    (void)connection, (void)inherited;
}

static void begin_nothing(idem_connection *connection, idem_op *claim, uint64_t ms)
{
    (void)connection, (void)claim, (void)ms;
}

Test(open, incomplete_store_is_refused_and_closed)
{
    idem_store_methods methods[] = {
        { sizeof *methods, NULL, count_close },
        { sizeof *methods, answer_nothing, count_close, .submit = answer_nothing },
        { sizeof *methods, answer_nothing, count_close, .disconnect = drop_nothing },
        { sizeof *methods, answer_nothing, count_close, .begin = begin_nothing },
    };
    for (int i = 0; i < 4; i++)
        EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                      idem_bus_open_store(&bus, &(idem_store){ &methods[i] }, NULL, NULL));
    CHECK(closes == 4);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_bus_open_store(&bus, NULL, NULL, NULL));
}

Test(open, store_that_gives_no_answer_grants_nothing)
{
    static const idem_store_methods methods = { sizeof methods, answer_nothing, count_close };
    static idem_store store = { &methods };
    EXPECT_STATUS(IDEM_OK,
                  idem_bus_open_store(&bus, &store, &(idem_bus_options){ .timeout_ms = 10 }, NULL));
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
    CHECK(shared->runs == 0);
}

Test(open, long_message_is_cut_between_characters)
{
    char text[400] = "";
    for (size_t i = 0; i < 100; i++)
        memcpy(text + 3 * i, "\xe2\x82\xac", 4);
    for (int shift = 0; shift < 3; shift++) {
        idem_error_set(&reply.error, IDEM_ERR_STORE, "%.*s%s", shift, "ab", text);
        CHECK(strlen(reply.error.message) == shift + (255U - shift) / 3 * 3);
    }
    CHECK(!strcmp(idem_status_name(IDEM_ERR_STORE), "IDEM_ERR_STORE"));
}
