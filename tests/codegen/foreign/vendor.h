/* Types in the manner of other people's headers, with no annotation. */
#pragma once
#include <stdint.h>

typedef struct {
    uint16_t size;
    uint8_t bytes[1];
} open_bytes;

typedef struct {
    int count;
    struct open_entry {
        const char *name;
        open_bytes *value;
    } entries[];
} open_list;

typedef struct {
    uint8_t bytes[12];
} object_id;

typedef struct {
    uint32_t low;
    uint16_t middle, high;
} short_guid;

typedef unsigned char xml_char;
typedef xml_char *xml_text;
typedef char raw_id[8];
typedef struct lock lock;
