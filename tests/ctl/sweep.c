/* Prints COUNT random msgpack values as JSON, one on each line. The seed is fixed. */
#include "ctl/json.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    static const unsigned char likely[] = { 0x81, 0x82, 0x92, 0xa2, 0xa3, 0xa4, 0xca, 0xc2,
                                            0xe2, 0xed, 0xf0, 0xff, 0x7f, 0x80, '"',  '\\' };
    unsigned short state[3] = { 1, 2, 3 };
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0;) {
        unsigned char data[24];
        for (size_t i = 0; i < sizeof data; i++) {
            const long choice = nrand48(state) >> 8;
            data[i] = choice & 256 ? likely[choice % sizeof likely] : (unsigned char)choice;
        }
        for (idem_bytes bytes = { data, 2 }; bytes.size <= sizeof data; bytes.size++) {
            if (idem_json_is_msgpack(bytes)) {
                idem_json_msgpack(bytes);
                putchar('\n');
                left--;
            }
        }
    }
}
