/* Sample values, and the steps that the codec's and the shapes' benchmarks time on them. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "direct.h"

#include <idem/map.h>

#include <openssl/evp.h>

enum { LINES_MAX = 10000, LINKS_MAX = 120 };

extern line_item sample_lines[LINES_MAX];
extern int64_t sample_values[LINES_MAX];
extern chain sample_links[LINKS_MAX]; /* each one leads to the one before */
extern wide sample_wide;
extern narrow sample_narrow;

void make_samples(void);

/* Up to a mebibyte of text. */
const char *sample_text(size_t length);

/* Both sides reuse their buffers, as a busy program would. */
typedef struct work {
    const idem_type *type;
    const void *value;
    const direct_codec *direct;
    const idem_command *command;
    idem_buffer encoded;
    msgpack_sbuffer packed;
    msgpack_zone *zone;
    idem_arena memory;
    void *copy;
    EVP_MD_CTX *sha;
} work;

/* Makes what the steps need, given `type` and `value`. `direct` may be NULL. */
void work_open(work *w);
void work_close(work *w);

typedef void work_step(work *w);
work_step idem_encodes, direct_encodes, idem_decodes, direct_decodes;

void sha256(work *w, const void *data, size_t size);

typedef struct side {
    work_step *step;
    work *work;
} side;

/* For bench_compare(), given a side: nanoseconds a step. */
double time_side(void *context);
