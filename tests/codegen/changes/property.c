/*
 * The lock passes a change only if earlier retries match and earlier results replay equal. Both
 * builds of every trial are compiled, and the runtime's own codec is the judge. IDEM_TEST_SEED
 * gives other trials.
 */
#include "draft.h"

#include "../workspace.h"
#include "base/arena.h"
#include "codec/codec.h"
#include "codec/identity.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { TRIALS = 150 };

TestSuite(property, WORKSPACE);

static trial trials[TRIALS];

static void write_build(build in)
{
    SUCCEEDS("mkdir %d", in);
    FILE *const header = fopen(text_of("%d/types.h", in), "w");
    FILE *const source = fopen(text_of("%d/samples.c", in), "w");
    REQUIRE(header && source);
    fputs(INCLUDE_IDEM, header);
    fputs("#include \"types.idem.c\"\n#include <string.h>\n"
          "static _Alignas(16) char heap[1 << 24]; static size_t used;\n"
          "static void *take(size_t size) { size = (size | 15) + 1; return heap + (used += size) - "
          "size; }\n",
          source);
    for (unsigned i = 0; i < TRIALS; i++) {
        write_declarations(header, &trials[i], in);
        write_samples(source, &trials[i], in);
    }
    REQUIRE(fclose(header) == 0 && fclose(source) == 0);
}

typedef struct version {
    const idem_command *command;
    int (*sample)(void *command, void *result, int number);
    void *payload, *result;
    idem_identity identity;
} version;

static version find_version(void *library, unsigned number, idem_arena *memory)
{
    version found = { .command =
                          idem_map_find(dlsym(library, "types_map"), text_of("t%u_0", number)) };
    *(void **)&found.sample = dlsym(library, text_of("t%u_sample", number));
    REQUIRE(found.command && found.sample);
    found.payload = idem_arena_alloc(memory, found.command->size);
    found.result = idem_arena_alloc(memory, found.command->result_size);
    return found;
}

static bool identify(version *of, idem_arena *memory)
{
    return idem_identify(of->command, of->payload, "", NULL, NULL, memory, &of->identity, &error) ==
           IDEM_OK;
}

/* What goes wrong across the deploy, or NULL. */
static const char *harm_in(void *const libraries[2], unsigned number, int sample,
                           idem_arena *memory)
{
    version before = find_version(libraries[BEFORE], number, memory);
    version after = find_version(libraries[AFTER], number, memory);
    idem_buffer stored = { .arena = memory };
    before.sample(before.payload, before.result, sample);
    cr_assert(identify(&before, memory), "trial %u: %s", number, error.message);
    EXPECT_STATUS(IDEM_OK,
                  idem_encode(before.command->result_type, before.result, &stored, &error));

    if (idem_decode(after.command->result_type, idem_buffer_bytes(&stored), IDEM_UNKNOWN_SKIPPED,
                    after.result, memory, &error) != IDEM_OK)
        return error.message;
    if (!after.sample(after.payload, after.result, sample))
        return "the result replays as another";
    if (!identify(&after, memory))
        return error.message;
    if (memcmp(&before.identity.id, &after.identity.id, sizeof(idem_digest)) != 0)
        return "the key has a new record";
    if (memcmp(&before.identity.fingerprint, &after.identity.fingerprint, sizeof(idem_digest)) != 0)
        return "the retry does not match";
    return NULL;
}

Test(property, a_change_that_passes_matches_every_retry_and_replays_every_result)
{
    const char *const seed = getenv("IDEM_TEST_SEED") ? getenv("IDEM_TEST_SEED") : "1";
    uint64_t random = strtoull(seed, NULL, 10);
    for (unsigned i = 0; i < TRIALS; i++)
        trial_draw(&trials[i], i, &random);
    write_build(BEFORE);
    write_build(AFTER);
    SUCCEEDS("\"$GEN\" --lock lock -o 0/types 0/types.h\n"
             "\"$GEN\" --no-lock -o 1/types 1/types.h\n"
             "for in in 0 1; do gcc -w -shared -fPIC -Iidem-headers -o $in/types.so $in/samples.c; "
             "done\n"
             "\"$GEN\" --lock lock -o judged 1/types.h 2>&1 | grep -o ' --accept t[0-9]*_'");
    const char *const refusals = printed();
    void *const libraries[] = { dlopen("0/types.so", RTLD_NOW), dlopen("1/types.so", RTLD_NOW) };
    cr_assert(libraries[BEFORE] && libraries[AFTER], "%s", dlerror());

    unsigned refused = 0;
    unsigned harmful = 0;
    for (unsigned i = 0; i < TRIALS; i++) {
        idem_arena memory = { 0 };
        const char *harm = NULL;
        for (int sample = 0; sample < SAMPLES && !harm; sample++)
            harm = harm_in(libraries, i, sample, &memory);
        idem_arena_free(&memory);

        const bool passes = !strstr(refusals, text_of(" t%u_", i));
        if (passes && harm)
            run("grep -h ' t%u_[0-9]*[;[]' 0/types.h 1/types.h", i);
        cr_assert(!(passes && harm), "seed %s: this passes, but %s\n%s", seed, harm, printed());
        refused += !passes;
        harmful += harm != NULL;
    }
    cr_log_info("%u of %d were refused; %u did harm", refused, TRIALS, harmful);
    cr_assert_lt(refused, TRIALS * 3 / 4, "too few changes pass for this to show anything");
    cr_assert_gt(harmful, refused / 2, "the samples miss most harm, or the lock refuses too much");
}
