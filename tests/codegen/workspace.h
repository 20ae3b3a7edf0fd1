/*
 * A scratch folder for each test, and a shell in it. There, $GEN is idem-gen, $SOURCE is the
 * top of the source tree, and $FLAGS suit generated code.
 */
#pragma once

#include "support/check.h"

void enter_workspace(void);
void leave_workspace(void);
#define WORKSPACE .init = enter_workspace, .fini = leave_workspace

/* Run a shell command. Returns its exit status. */
int run(const char *pattern, ...) IDEM_PRINTF(1, 2);

/* What the last command printed, on both streams. */
const char *printed(void);

/*
 * NAME.idem.c and NAME.idem.h must equal their files in golden/. To accept a change in the
 * output, run the tests once with IDEM_UPDATE_GOLDEN=1, and read the diff.
 */
void expect_golden(const char *name);

#define SUCCEEDS(...) cr_assert(run(__VA_ARGS__) == 0, "%s", printed())
#define PRINTED(text) CONTAINS(printed(), text)
#define FAILS_WITH(text, ...) \
    do { \
        cr_assert(run(__VA_ARGS__) != 0, "it succeeded: %s", printed()); \
        PRINTED(text); \
    } while (0)

#define INCLUDE_IDEM "#pragma once\n#include <idem/idem.h>\n"
