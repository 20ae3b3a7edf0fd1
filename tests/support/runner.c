/* Criterion's runner forks for each test, often just as it has started a thread. */
#include "support/process.h"

#include <criterion/hooks.h>
#include <pthread.h>

static void before_fork(void)
{
    test_await_calm(2000);
}

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    pthread_atfork(before_fork, NULL, NULL);
}
