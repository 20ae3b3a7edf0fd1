/* The program that build-meson, build-cmake and build-make each build. */
#include "booking.idem.h"

#include <stdio.h>

idem_status assign_seat(idem_call *call, const book_seat *cmd, seat *result)
{
    (void)call, (void)cmd;
    static int taken;
    result->number = ++taken;
    return IDEM_OK;
}

int main(int argc, char **argv)
{
    idem_bus *bus;
    idem_reply reply = IDEM_REPLY_INIT;
    idem_status status = idem_bus_open(&bus, argc > 1 ? argv[1] : "memory:", NULL, &reply.error);
    for (int i = 0; i < 2 && status == IDEM_OK; i++) {
        seat booked;
        status = book_seat_dispatch(bus, &(book_seat){ "request-1" }, &booked, &reply);
        if (status == IDEM_OK)
            printf("seat %d%s\n", booked.number, reply.replayed ? ", replayed" : "");
    }
    if (status != IDEM_OK)
        fprintf(stderr, "%s\n", reply.error.message);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return status == IDEM_OK ? 0 : 1;
}
