/* Threads and timed waits, on the clock of base/clock.h. */
#pragma once

#include <idem/idem.h>

#include <pthread.h>

/* Start a thread that no signal is delivered to. */
bool idem_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

void idem_cond_init(pthread_cond_t *cond);

/* False once `deadline_ms` has come. */
bool idem_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, int64_t deadline_ms);
