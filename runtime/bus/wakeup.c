#include "bus/wakeup.h"

#include "base/thread.h"

void idem_wakeup_init(idem_wakeup *wakeup)
{
    pthread_mutex_init(&wakeup->lock, NULL);
    idem_cond_init(&wakeup->changed);
}

void idem_wakeup_destroy(idem_wakeup *wakeup)
{
    pthread_cond_destroy(&wakeup->changed);
    pthread_mutex_destroy(&wakeup->lock);
}

void idem_wakeup_send(idem_wakeup *wakeup)
{
    if (wakeup->commits++ > 0)
        return;
    pthread_mutex_lock(&wakeup->lock);
    pthread_cond_broadcast(&wakeup->changed);
    pthread_mutex_unlock(&wakeup->lock);
}
