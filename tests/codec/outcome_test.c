#include "base/arena.h"
#include "codec/outcome.h"
#include "helpers.h"

#include <limits.h>

static idem_outcome_space space;

static void expect_hex(idem_bytes outcome, const char *wanted)
{
    cr_expect_str_eq(hex(outcome.data, outcome.size), wanted);
}

Test(golden, outcomes)
{
    expect_hex(idem_outcome_empty(), "80");
    expect_hex(idem_outcome_rejected(&space, &(idem_error){ 402, "no" }), "9301cd0192a26e6f");
    expect_hex(idem_outcome_unreplayable(&space, "big"), "9202a3626967");
}

Test(golden, outcomes_with_headers)
{
    idem_arena arena = { 0 };
    idem_outcome_header given[] = { { "Set-Cookie", "s", true }, { "A", "b", false } };
    const idem_buffer headers = { (unsigned char *)given, sizeof given, .arena = &arena };
    const idem_bytes bare[] = { idem_outcome_empty(), packed("<81a17801>"),
                                idem_outcome_rejected(&space, &(idem_error){ 402, "no" }) };
    const char *const whole[] = { "81a09192a141a162", "82a09192a141a162a17801",
                                  "9401cd0192a26e6f9192a141a162" };
    for (size_t i = 0; i < 3; i++) {
        idem_bytes outcome = bare[i];
        cr_assert(idem_outcome_add_headers(&outcome, &headers));
        expect_hex(outcome, whole[i]);
        idem_buffer taken = { .arena = &arena };
        cr_assert(idem_outcome_take_headers(&outcome, &taken));
        cr_expect(outcome.size == bare[i].size &&
                  !memcmp(outcome.data, bare[i].data, outcome.size));
        cr_assert_eq(taken.size, sizeof *given);
        cr_expect_str_eq(((idem_outcome_header *)taken.data)->value, "b");
    }
    idem_arena_free(&arena);
}

Test(outcome, a_map_is_a_result)
{
    cr_expect_eq(idem_outcome_status(idem_outcome_empty(), &error), IDEM_OK);
    cr_expect_eq(idem_outcome_status(packed("<df00000001a17801>"), NULL), IDEM_OK);
}

Test(outcome, a_rejection_keeps_its_code_and_whole_message)
{
    const int codes[] = { INT_MIN, -1, 0, INT_MAX };
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        idem_error rejection = { codes[i], "%s%n" };
        memset(rejection.message + 4, 0xe9, sizeof rejection.message - 5);
        idem_bytes outcome = idem_outcome_rejected(&space, &rejection);
        cr_expect_eq(idem_outcome_status(outcome, &error), IDEM_ERR_REJECTED);
        cr_expect_arr_eq(&error, &rejection, sizeof error);
        cr_expect_eq(idem_outcome_status(outcome, NULL), IDEM_ERR_REJECTED);
    }
}

Test(outcome, an_unreplayable_one_keeps_as_much_of_its_cause_as_fits)
{
    char cause[1000] = "";
    memset(cause, 'x', sizeof cause - 1);
    cr_expect_eq(idem_outcome_status(idem_outcome_unreplayable(&space, cause), &error),
                 IDEM_ERR_UNREPLAYABLE);
    cr_expect_eq(error.code, IDEM_ERR_UNREPLAYABLE);
    cr_expect_eq(strspn(error.message, "x"), sizeof error.message - 1);
}

static void expect_corrupt(idem_bytes outcome)
{
    cr_expect_eq(idem_outcome_status(outcome, &error), IDEM_ERR_UNREPLAYABLE);
    cr_expect(strstr(error.message, "corrupt"), "%s", hex(outcome.data, outcome.size));
}

Test(outcome, anything_else_is_corrupt)
{
    const char *const cases[] = {
        "nil",
        "'x'",
        "[]",
        "[3 'x']",
        "[1 'x']",
        "[2 1 'x']",
        "[1 2 3]",
        "[1 2147483648 'x']",
        "[1 -2147483649 'x']",
        "[1 2 'x' 4]",
        "<9202a17800>",
        "<dfffffffff>",
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_corrupt(packed(cases[i]));
    idem_bytes whole = packed("[1 402 'no funds']");
    for (size_t size = 0; size < whole.size; size++)
        expect_corrupt((idem_bytes){ whole.data, size });
}
