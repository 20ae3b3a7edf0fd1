/* Stands in for libFuzzer: runs each seed in a folder, its prefixes, and fixed mutations of it. */
#include "fuzz.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED_MAX = 4096, MUTATIONS = 1000 };

/* An exact copy on the heap lets a sanitizer see any read past the end. */
static void run(const uint8_t *data, size_t size)
{
    uint8_t *block = malloc(size + 1);
    REQUIRE(block);
    LLVMFuzzerTestOneInput(memcpy(block + 1, data, size), size);
    free(block);
}

static void replay(const char *path)
{
    uint8_t seed[SEED_MAX];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t size = fread(seed, 1, sizeof seed, file);
    REQUIRE(size > 0 && feof(file) && fclose(file) == 0);

    for (size_t prefix = 0; prefix <= size; prefix++)
        run(seed, prefix);
    for (unsigned round = 0, state = 1; round < MUTATIONS; round++) {
        uint8_t mutant[SEED_MAX];
        memcpy(mutant, seed, size);
        for (unsigned change = 0; change <= round % 3; change++) {
            size_t at = (size_t)rand_r(&state) % size;
            mutant[at] = (uint8_t)rand_r(&state);
        }
        run(mutant, size);
    }
}

int main(int argc, char **argv)
{
    char *pattern;
    glob_t seeds;
    REQUIRE(argc == 2 && asprintf(&pattern, "%s/*", argv[1]) > 0);
    REQUIRE(glob(pattern, 0, NULL, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        replay(seeds.gl_pathv[i]);
    globfree(&seeds);
    free(pattern);
    return 0;
}
