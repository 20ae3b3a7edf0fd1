/* Types from system headers. Their tables differ by platform, so there is no expected output. */
#pragma once
#include <idem/idem.h>

#include <netinet/in.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

typedef struct IDEM_COMMAND inspect {
    IDEM_KEY struct in6_addr host;
    struct stat file;
    struct tm date;
    struct timespec moment;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_storage peer;
    IDEM_IGNORE pthread_mutex_t lock;
    IDEM_IGNORE va_list arguments;
} inspect;

IDEM_HANDLER idem_status on_inspect(idem_call *call, const inspect *cmd);
