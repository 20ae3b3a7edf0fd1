#include "fixture.h"

#include <pthread.h>

const char *url;
spy_transport *spy;
idem_relay *relay;
const char *many_key;
int many_count;

static pthread_mutex_t notices_lock = PTHREAD_MUTEX_INITIALIZER;
static idem_error notices[IDEM_NOTICE_KINDS];

static void observe(void *context, const idem_notice *notice)
{
    (void)context;
    pthread_mutex_lock(&notices_lock);
    idem_error_set(&notices[notice->kind], IDEM_ERR_FAILED, "%s", notice->message);
    pthread_mutex_unlock(&notices_lock);
}

const char *heard(idem_notice_kind kind)
{
    pthread_mutex_lock(&notices_lock);
    const char *const message = text_of("%s", notices[kind].message);
    pthread_mutex_unlock(&notices_lock);
    return message;
}

idem_bus *open_bus(idem_bus_options options)
{
    options.size = sizeof options;
    options.timeout_ms = options.timeout_ms ? options.timeout_ms : LONG_MS;
    options.observer = observe;
    return open_way(&options);
}

void replace_bus(idem_bus_options options)
{
    idem_relay_close(relay);
    relay = NULL;
    idem_bus_close(bus);
    bus = open_bus(options);
}

void set_up(void)
{
    url = database_create();
    database_run("CREATE TABLE effects (n integer NOT NULL)");
    spy = spy_open();
    bus = open_bus((idem_bus_options){ 0 });
}

void tear_down(void)
{
    idem_relay_close(relay);
    spy_close();
    idem_reply_free(&reply);
    idem_bus_close(bus);
    close_way();
    database_remove();
}

idem_relay *open_relay(idem_bus *owner, idem_relay_options options)
{
    options.size = sizeof options;
    options.poll_ms = options.poll_ms ? options.poll_ms : 10;
    options.retry_ms = options.retry_ms ? options.retry_ms : 20;
    options.turn_ms = options.turn_ms ? options.turn_ms : LONG_MS;
    idem_relay *opened;
    if (idem_relay_open(&opened, owner, &spy->base, &options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return opened;
}

idem_status run(const char *steps)
{
    return run_on(bus, NULL, steps, NULL, &reply);
}

const char *drain(void)
{
    relay = relay ? relay : open_relay(bus, (idem_relay_options){ 0 });
    AWAIT_FOR(30000, backlog_of(bus).events == 0 || *heard(IDEM_NOTICE_STORE_ERROR),
              test_sleep_ms(5));
    return text_of("%s%s", heard(IDEM_NOTICE_STORE_ERROR), spy_text(spy, NULL, true));
}

void expect_text(const char *file, int line, const char *text, const char *wanted)
{
    test_check(file, line, strcmp(text, wanted) == 0, text_of("'%s' is '%s'", text, wanted));
}

idem_status emit_many(idem_call *call)
{
    idem_status status = IDEM_OK;
    for (int number = 1; number <= many_count && status == IDEM_OK; number++)
        status = emit_note(call, many_key, number);
    return status;
}
