/* Cases for a store with an outbox. Each has a namespace of its own, and a row's message is a
 * letter. */
#include "store/conformance/harness.h"

#include <idem/events.h>

enum { ROWS_MAX = 16, LONG_TURN_MS = 60000 };

typedef struct outbox {
    idem_test *test;
    uint32_t name_space;
    idem_outbox_page page; /* that was read last */
} outbox;

static outbox new_outbox(idem_test *test)
{
    return (outbox){ .test = test, .name_space = (uint32_t)idem_test_random(test) };
}

static void require(idem_test *test, bool holds, const char *otherwise)
{
    if (!holds)
        idem_test_fail(test, "%s", otherwise);
}

/*
 * Play `steps` on one connection: ( opens a level, ) commits it, / commits it without its writes,
 * ! undoes it, and a letter is a row. Small letters have one key, and capitals another.
 */
static void play(const outbox *self, const char *steps)
{
    idem_test *const test = self->test;
    idem_test_key *levels[4] = { 0 };
    for (size_t depth = 0; *steps && !test->failed; steps++) {
        idem_test_step step;
        if (*steps == '(') {
            levels[depth] = idem_test_key_in(test, IDEM_TEST_NONE);
            idem_op *const claim = idem_test_prepare(test, &step, levels[depth++], IDEM_OP_CLAIM);
            test->methods->begin(test->holder, claim, IDEM_TEST_TIMEOUT_MS);
            require(test, claim->verdict == IDEM_VERDICT_GRANTED, "a level was not opened");
        } else if (strchr(")/!", *steps) && depth > 0) {
            idem_op *const op = idem_test_prepare(
                test, &step, levels[--depth], *steps == '!' ? IDEM_OP_RELEASE : IDEM_OP_COMPLETE);
            test->methods->end(test->holder, op, *steps == ')', IDEM_TEST_TIMEOUT_MS);
            require(test, op->verdict == IDEM_VERDICT_GRANTED, "a level was not ended");
        } else {
            const idem_outbox_row row = { .name_space = self->name_space,
                                          .key = *steps < 'a' ? 2 : 1,
                                          .token = (int64_t)idem_test_random(test),
                                          .message = { (const unsigned char *)steps, 1 } };
            if (test->methods->emit(test->holder, &row, &step.error) != IDEM_OK)
                idem_test_fail(test, "`emit` failed: %s", step.error.message);
        }
    }
}

static void read_page(outbox *self, idem_connection *connection, idem_outbox_page page)
{
    idem_test *const test = self->test;
    idem_error error;
    page.name_space = self->name_space;
    page.memory = &test->memory;
    page.limit = page.limit ? page.limit : ROWS_MAX;
    page.from_key = page.from_key ? page.from_key : 1;
    if (!test->failed && test->methods->read_outbox(connection, &page, &error) != IDEM_OK)
        idem_test_fail(test, "`read_outbox` failed: %s", error.message);
    page.count = test->failed ? 0 : page.count;
    self->page = page;
}

/* A blocked row has + after its letter. */
static void expect_rows(outbox *self, idem_outbox_page page, const char *wanted)
{
    read_page(self, self->test->connection, page);
    char got[2 * ROWS_MAX + 1] = "", *end = got;
    for (size_t i = 0; i < self->page.count && i < ROWS_MAX; i++) {
        const idem_outbox_row *const row = &self->page.rows[i];
        *end++ = (char)(row->message.size == 1 ? *row->message.data : '?');
        if (row->blocked)
            *end++ = '+';
    }
    if (strcmp(got, wanted) != 0)
        idem_test_fail(self->test, "the %s rows are \"%s\", not \"%s\"",
                       page.held ? "held" : "ready", got, wanted);
}

/* `changes` has - to delete a row of the page, h to hold it, and . to keep it. */
static void write_page(outbox *self, idem_connection *connection, const char *changes)
{
    idem_test *const test = self->test;
    for (size_t i = 0; i < self->page.count && changes[i]; i++) {
        self->page.rows[i].cause = "it's refused";
        self->page.rows[i].change = changes[i] == '-'   ? IDEM_ROW_DELETE
                                    : changes[i] == 'h' ? IDEM_ROW_HOLD
                                                        : IDEM_ROW_KEEP;
    }
    idem_error error;
    if (!test->failed && test->methods->write_outbox(connection, &self->page, &error) != IDEM_OK)
        idem_test_fail(test, "`write_outbox` failed: %s", error.message);
}

static void rows_follow_levels(idem_test *test)
{
    outbox self = new_outbox(test), other = new_outbox(test);
    play(&self, "(a(b)(c!(d/e)(f(g)!(h/(i)");
    expect_rows(&other, (idem_outbox_page){ 0 }, "");
    expect_rows(&self, (idem_outbox_page){ .limit = 2 }, "ab");
    require(test, self.page.more, "a full page does not say that there may be more");
    expect_rows(&self, (idem_outbox_page){ 0 }, "abei");
    write_page(&self, test->connection, "----");

    /* A late copy of that write must spare rows that have come since. */
    const idem_outbox_page stale = self.page;
    play(&self, "(j)");
    self.page = stale;
    write_page(&self, test->connection, "----");
    expect_rows(&self, (idem_outbox_page){ 0 }, "j");
    write_page(&self, test->connection, "-");
}

static void held_rows_block_their_key(idem_test *test)
{
    outbox self = new_outbox(test);
    play(&self, "(AaBb)");
    expect_rows(&self, (idem_outbox_page){ 0 }, "AaBb");
    write_page(&self, test->connection, "h...");
    expect_rows(&self, (idem_outbox_page){ 0 }, "aB+b");
    write_page(&self, test->connection, "hh.");

    idem_outbox_backlog backlog = { 0 };
    idem_error error;
    if (test->methods->count_outbox(test->connection, self.name_space, &backlog, &error) != IDEM_OK)
        idem_test_fail(test, "`count_outbox` failed: %s", error.message);
    require(test, backlog.events == 4 && backlog.held == 3, "the counts are not 4, with 3 held");

    expect_rows(&self, (idem_outbox_page){ .held = true, .from_key = 2 }, "AB");
    expect_rows(&self, (idem_outbox_page){ .held = true }, "aAB");
    require(test, test->failed || strcmp(self.page.rows->cause, "it's refused") == 0,
            "a held row has lost its cause");
    write_page(&self, test->connection, "---");
    expect_rows(&self, (idem_outbox_page){ 0 }, "b");
    write_page(&self, test->connection, "-");
}

static void one_has_the_turn(idem_test *test)
{
    const idem_outbox_page in_turn = { .turn_ms = LONG_TURN_MS };
    outbox first = new_outbox(test), second = first;
    play(&first, "(ab)");
    read_page(&first, test->holder, in_turn);
    expect_rows(&second, in_turn, "");
    require(test, second.page.busy, "a page that another has the turn for is not busy");
    expect_rows(&second, (idem_outbox_page){ .held = true, .turn_ms = LONG_TURN_MS }, "");
    require(test, !second.page.busy, "the turn for ready rows keeps a reader of held ones out");
    write_page(&first, test->holder, "-.");
    expect_rows(&second, in_turn, "b");
    write_page(&second, test->connection, "-");
}

const idem_case idem_outbox_cases[] = {
    { "outbox/rows_follow_their_levels", .run = rows_follow_levels },
    { "outbox/held_rows_block_their_key", .run = held_rows_block_their_key },
    { "outbox/one_has_the_turn", .run = one_has_the_turn },
    { 0 },
};
