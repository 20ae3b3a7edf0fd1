#include "bus/frame.h"

#include <pthread.h>
#include <stdlib.h>

/* glibc runs these handlers at a longjmp() too, unlike those of pthread_cleanup_push(). */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*run)(void *), void *arg);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

typedef struct guard {
    struct _pthread_cleanup_buffer buffer;
    idem_frame *frame;
    idem_frame before;
    void (*unwound)(void *); /* NULL once there is nothing to undo */
    void *argument;
} guard;

idem_frame *idem_thread_frame(void)
{
    static _Thread_local idem_frame frame;
    return &frame;
}

static void leave(void *argument)
{
    guard *const left = argument;
    void (*const unwound)(void *) = left->unwound;
    _pthread_cleanup_pop(&left->buffer, 0);
    *left->frame = left->before;
    left->unwound = NULL;
    if (unwound)
        unwound(left->argument);
}

/* glibc tells by its address whether a jump passes the buffer, so ASan must not move that. */
__attribute__((no_sanitize_address)) void idem_guard(void (*work)(void *), void (*unwound)(void *),
                                                     void *argument)
{
    guard guarded __attribute__((cleanup(leave)));
    guarded.frame = idem_thread_frame();
    guarded.before = *guarded.frame;
    guarded.unwound = unwound;
    guarded.argument = argument;
    _pthread_cleanup_push(&guarded.buffer, leave, &guarded);
    work(argument);
    guarded.unwound = NULL;
}

void idem_own_thread_unwound(void *argument)
{
    (void)argument;
    abort();
}
