#include "support/fixture.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char name_space[48];

__attribute__((constructor)) static void choose_name_space(void)
{
    snprintf(name_space, sizeof name_space, "test-%d-%lld", (int)getpid(),
             (long long)test_now_ms());
}

const char *test_store_url(void)
{
    const char *url = getenv("IDEM_TEST_URL");
    return url ? url : "memory:";
}

idem_bus_options test_bus_options(idem_bus_options options)
{
    options.size = sizeof options;
    if (!options.name_space)
        options.name_space = name_space;
    return options;
}

idem_bus *test_bus_open(const char *url, idem_bus_options options)
{
    options = test_bus_options(options);
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, url ? url : test_store_url(), &options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return bus;
}

idem_status test_store_open(idem_connection **connection, const char *url,
                            idem_store_settings settings, idem_error *error)
{
    idem_store *store;
    const idem_status status = idem_store_open(&store, url, &settings, error);
    *connection = status == IDEM_OK ? store->methods->connect(store) : NULL;
    REQUIRE(*connection || status != IDEM_OK);
    return status;
}

void test_store_close(idem_connection *connection)
{
    if (!connection)
        return;
    idem_store *const store = connection->store;
    store->methods->disconnect(connection, false);
    store->methods->close(store);
}

idem_verdict test_execute(idem_connection *connection, idem_op *op, uint64_t timeout_ms)
{
    connection->store->methods->execute(connection, &op, 1, timeout_ms);
    return op->verdict;
}

/* Listed, so that LeakSanitizer can reach it. */
static char *keep(char *text)
{
    typedef struct kept {
        struct kept *older;
        char *text;
    } kept;
    static kept *_Atomic newest;
    kept *const entry = malloc(sizeof *entry);
    REQUIRE(entry);
    entry->text = text;
    entry->older = atomic_exchange(&newest, entry);
    return text;
}

char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return keep(text);
}

char *test_read_file(const char *path)
{
    char *text;
    size_t size;
    FILE *const file = fopen(path, "re");
    FILE *const copy = open_memstream(&text, &size);
    REQUIRE(file && copy);
    for (int byte; (byte = getc(file)) != EOF;)
        putc(byte, copy);
    REQUIRE(!ferror(file) && fclose(file) == 0 && fclose(copy) == 0);
    return keep(text);
}

char *test_run(const char *const argv[], int *exit_code)
{
    const test_folder folder = test_folder_make();
    const char *const log = text_of("%s/printed", folder.path);
    *exit_code = test_wait(test_spawn(argv, log));
    char *const printed = test_read_file(log);
    test_folder_remove(&folder);
    return printed;
}

void test_write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
