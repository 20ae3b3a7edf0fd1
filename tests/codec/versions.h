/* One struct as successive builds might have it. */
#pragma once

#include "describe.h"

#define VERSION(name, ...) \
    typedef struct { \
        __VA_ARGS__ \
    } name; \
    DESCRIBE(name)

/* clang-format off */
VERSION(first, int16_t amount; char note[8]; float rate; int codes[2]; unsigned char mac[2];)
VERSION(reordered, unsigned char mac[2]; int codes[2]; float rate; char note[8]; int16_t amount;)
VERSION(widened, uint64_t amount; const char *note; double rate; int64_t codes[5];
        unsigned char mac[6];)
VERSION(relaxed, IDEM_OPTIONAL const double *amount; char note[8]; float rate; int codes[2];
        unsigned char mac[2];)
VERSION(shortened, int16_t amount;)
VERSION(renamed, int16_t total; char note[8]; float rate; int codes[2]; unsigned char mac[2];)
VERSION(name_kept, IDEM_NAME("amount") int16_t total; char note[8]; float rate; int codes[2];
        unsigned char mac[2];)
VERSION(extended, int16_t amount; char note[8]; float rate; int codes[2]; unsigned char mac[2];
        bool a_flag; const char *b_string; char c_text[8]; first d_struct; double e_reals[3];
        IDEM_COUNT(g_count) const int *f_list; size_t g_count; IDEM_OPTIONAL const int *h_optional;
        int i_tag; IDEM_TAG(i_tag) union { IDEM_CASE(0) int zero; IDEM_CASE(1) int one; } j_union;
        unsigned k_bits : 3; unsigned char z_bytes[16];)

VERSION(holds_first, first inner; IDEM_COUNT(n) const first *list; int n;)
VERSION(holds_extended, extended inner; IDEM_COUNT(n) const extended *list; long n;)

VERSION(two_cases, int tag; IDEM_TAG(tag) union {
    IDEM_CASE(1) int one; IDEM_CASE(2) const char *two; } u;)
VERSION(three_cases, int tag; IDEM_TAG(tag) union {
    IDEM_CASE(1) int one; IDEM_CASE(2) const char *two; IDEM_CASE(3) first three; } u;)
/* clang-format on */
