/* The lock file: what it holds, when it is written, and how it judges each change. */
#include "workspace.h"

#include <stdlib.h>

TestSuite(lock, WORKSPACE);

#define BUILD "\"$GEN\" -o build/shop shop.h"
#define LOCK "shop.idem.lock"

static const char shop[] =
    "#include <idem/events.h>\n"
    "typedef enum { SENT = 1, RETURNED } state;\n"
    "typedef struct { char sku[8]; int32_t cents; } line;\n"
    "typedef struct IDEM_COMMAND {\n"
    "    IDEM_KEY const char *request_id;\n"
    "    uint32_t account;\n"
    "    char note[16];\n"
    "    float rate;\n"
    "    IDEM_COUNT(line_count) const line *lines;\n"
    "    size_t line_count;\n"
    "    int how;\n"
    "    IDEM_TAG(how) union { IDEM_CASE(1) int card; IDEM_CASE(2, 3) int bank; };\n"
    "} pay;\n"
    "typedef struct { state state; char id[24]; int32_t fee; float share; } receipt;\n"
    "IDEM_HANDLER idem_status on_pay(idem_call *, const pay *, receipt *);\n"
    "typedef struct IDEM_EVENT { int64_t amount; } paid;\n"
    "IDEM_EVENT_HANDLER(\"mail\", \"all\") idem_status mail(idem_call *, const paid *);\n"
    "IDEM_ROUTE(\"POST /shops/{shop}/pay\") void serve(void);\n";

static void lock_shop(void)
{
    test_write_file("shop.h", shop);
    SUCCEEDS(BUILD " && cp shop.h first.h && cp " LOCK " first.lock");
}

/* Start again from the first header and its lock, and edit the header with sed. */
static void change(const char *script)
{
    test_write_file("change.sed", script);
    SUCCEEDS("cp first.lock " LOCK "; sed -f change.sed first.h >shop.h; ! cmp -s first.h shop.h");
}

static void expect_break(const char *script, const char *diagnostic, const char *fix)
{
    change(script);
    cr_assert_eq(run(BUILD), 1, "%s: %s", script, printed());
    PRINTED(diagnostic);
    PRINTED(fix);
    SUCCEEDS("cmp first.lock " LOCK);
}

/* The fix must be the one that the error shows, and must mend the build. */
static void expect_mended(const char *script, const char *diagnostic, const char *after,
                          const char *fix)
{
    expect_break(script, diagnostic, fix);
    test_write_file("fix.sed", text_of("s|%s|& %s |", after, fix));
    SUCCEEDS("sed -i -f fix.sed shop.h && " BUILD);
}

Test(lock, it_is_made_beside_the_first_header_and_is_the_same_for_any_target)
{
    test_write_file("shop.h", shop);
    SUCCEEDS("mkdir api libc && touch libc/string.h && mv shop.h api && cp "
             "\"$SOURCE/tests/codegen/golden/changes.h\" .\n"
             "\"$GEN\" -o build/shop api/shop.h changes.h\n"
             "%s api/" LOCK " \"$SOURCE/tests/codegen/golden/" LOCK ".expected\"\n"
             "for target in armv7-linux-gnueabihf aarch64-linux-gnu; do\n"
             "  \"$GEN\" --locked -o shop api/shop.h changes.h --"
             " --target=$target -ffreestanding -fshort-enums -Ilibc\n"
             "done",
             getenv("IDEM_UPDATE_GOLDEN") ? "cp" : "diff -u");
}

Test(lock, safe_changes_pass_together_and_extend_it)
{
    lock_shop();
    change("s/RETURNED }/RETURNED, HELD }/\n"
           "s/char sku.8.; int32_t cents;/int64_t cents; char sku[12];/\n"
           "s/\\bline\\b/item/; s/receipt/outcome/; s/on_pay/handle/; s/ mail(/ send(/\n"
           "s/uint32_t account;/IDEM_NAME(\"account\") double payer; IDEM_DEFAULT(5) int days;/\n"
           "s/IDEM_KEY const char .request_id;/& const char *coupon;/\n"
           "s/IDEM_CASE(1) int card;/IDEM_CASE(1, 5) int card; IDEM_CASE(4) int cash;/\n"
           "s/char id.24.; int32_t fee; float/char *id; IDEM_OPTIONAL int64_t *fee; double/\n"
           "s/{shop}\\/pay\"/{id}\\/pay\", optional/\n");
    FAILS_WITH("is out of date [stale-lock]", BUILD " --locked");
    SUCCEEDS(BUILD);
    PRINTED("'coupon' is new");
    LACKS(printed(), "'days' is new");
    CONTAINS(test_read_file(LOCK), "struct pay days int32 default=5\n");
    SUCCEEDS(BUILD " --locked");
}

Test(lock, a_rename_is_refused_until_it_keeps_its_stored_name)
{
    lock_shop();
    expect_mended("s/\\bpay\\([ ;]\\)/payout\\1/", "[removed-name]", "IDEM_COMMAND",
                  "IDEM_NAME(\"pay\")");
    expect_mended("s/paid/settled/", "[removed-name]", "struct IDEM_EVENT", "IDEM_NAME(\"paid\")");
    expect_mended("s/fee/cost/", "[removed-name]", "id.24.;", "IDEM_NAME(\"fee\")");
    expect_mended("s|/shops/{shop}/pay|/v2/{store}/payments|", "[removed-name]", "payments\")",
                  "IDEM_NAME(\"POST /shops/{store}/pay\")");
    expect_break("s/\"mail\"/\"letters\"/", "[removed-name]",
                 "write IDEM_EVENT_HANDLER(\"mail\", \"all\")");
}

Test(lock, another_key_or_scope_is_refused_until_the_former_one_is_named)
{
    lock_shop();
    expect_mended("s/uint32_t account/IDEM_SCOPE &/", "[changed-identity]", "IDEM_COMMAND",
                  "IDEM_FORMERLY(key = request_id)");
    expect_mended("s/IDEM_KEY//; s/uint32_t account;/& IDEM_KEY int number;/", "[changed-identity]",
                  "IDEM_COMMAND",
                  "IDEM_NAME(\"pay.2\") "
                  "IDEM_FORMERLY(name = \"pay\", key = request_id, without = number)");
    expect_break("s/IDEM_KEY//", "no longer has a key", "put its IDEM_KEY");
    expect_break("s/uint32_t account;/& IDEM_SCOPE int org;/\n"
                 "s/IDEM_COMMAND/& IDEM_FORMERLY(key = request_id)/",
                 "'without' must name", "IDEM_FORMERLY(key = request_id, without = org) instead");
    expect_break("s/uint32_t account/IDEM_SCOPE &/\n"
                 "s/IDEM_COMMAND/& IDEM_FORMERLY(key = request_id, without = account)/",
                 "'without' must name", "IDEM_FORMERLY(key = request_id) instead");
}

Test(lock, a_former_key_stays_until_its_removal_is_accepted)
{
    test_write_file("shop.h", shop);
    SUCCEEDS("sed -i 's/uint32_t account/IDEM_SCOPE &/; s/IDEM_COMMAND/& IDEM_FORMERLY(key = "
             "request_id)/' shop.h && " BUILD " && sed -i 's/IDEM_FORMERLY([^)]*)//' shop.h");
    FAILS_WITH("a former key of \"pay\" is gone", BUILD);
    SUCCEEDS(BUILD " --accept pay && ! grep formerly " LOCK);
}

Test(lock, the_builds_that_race_in_the_tests_are_a_safe_change)
{
    SUCCEEDS("for build in earlier later; do\n"
             "  \"$GEN\" --lock lock -o out \"$SOURCE/tests/codegen/formerly/$build.h\"\n"
             "done");
}

Test(lock, a_route_on_a_command_may_move_but_keeps_its_command_and_its_fields)
{
    test_write_file("shop.h", INCLUDE_IDEM
                    "typedef struct IDEM_COMMAND { IDEM_KEY const char *id; int from, to; } pay;\n"
                    "typedef struct IDEM_COMMAND { IDEM_KEY const char *id; int from, to; } lend;\n"
                    "IDEM_ROUTE(\"POST /pay/{from}/{to}\") IDEM_HANDLER idem_status on_pay(\n"
                    "    idem_call *, const pay *);\n"
                    "IDEM_HANDLER idem_status on_lend(idem_call *, const lend *);\n"
                    "IDEM_ROUTE(\"POST /own\") void own(void);\n"
                    "IDEM_ROUTE(\"POST /handed\", forwarded) void handed(void);\n");
    SUCCEEDS(BUILD " && cp shop.h first.h && cp " LOCK " first.lock");
    CONTAINS(test_read_file(LOCK), "route \"POST /pay/{}/{}\" command=pay fills=from fills=to\n");
    change("s|/pay/|/v2/payments/|; s|, forwarded.*|) IDEM_HANDLER idem_status on_lend("
           "idem_call *, const lend *);|");
    SUCCEEDS(BUILD);
    expect_break("s|{from}/{to}|{to}/{from}|", "[changed-identity]", "their earlier order");
    expect_break("s/const pay/const LEND/; s/const lend/const pay/; s/LEND/lend/",
                 "[changed-identity]", "dispatched \"pay\"");
    expect_break("s/void own.*/IDEM_HANDLER idem_status on_lend(idem_call *, const lend *);/",
                 "were its own", "a route with a new path");
    expect_break("s/{to}\")/& void by_hand(void);/", "were a command's", "put the route back");
}

Test(lock, a_key_of_fixed_bytes_keeps_its_length)
{
    test_write_file("shop.h", shop);
    SUCCEEDS("sed -i 's/const char .request_id/uint8_t request_id[16]/' shop.h && " BUILD "\n"
             "sed -i 's/request_id.16./request_id[20]/' shop.h");
    FAILS_WITH("keep the field \"request_id[16]\" as it was", BUILD);
}

Test(lock, what_is_said_of_a_foreign_type_is_locked_with_it)
{
    test_write_file("shop.h", INCLUDE_IDEM
                    "struct msgpack_packer; struct msgpack_object;\n"
                    "typedef struct { uint32_t a, b; } guid;\n"
                    "typedef struct { void *state; } money;\n"
                    "int pack(struct msgpack_packer *, const money *);\n"
                    "int unpack(const struct msgpack_object *, money *, idem_arena *);\n"
                    "IDEM_FOREIGN(guid, IDEM_BYTES);\n"
                    "IDEM_FOREIGN(money, IDEM_CODEC(pack, unpack));\n"
                    "typedef struct IDEM_COMMAND { IDEM_KEY guid id; money due; } pay;\n"
                    "IDEM_HANDLER idem_status on_pay(idem_call *, const pay *, money *);\n");
    SUCCEEDS(BUILD " && cp shop.h first.h && cp " LOCK " first.lock");
    change("s/guid/uuid/; s/money/sum/");
    SUCCEEDS(BUILD);
    expect_break("s/a, b/a, b, c/", "was opaque[8] and is now opaque[12]", "[changed-identity]");
    expect_break("s/\\bpack\\b/pack2/", "[changed-type]",
                 "if the codec packs every value as before");
    expect_break("s/money due;/& money fee;/", "[new-field]", "pack its usual value as nil");
}

Test(lock, an_enumerator_keeps_its_number_and_its_name)
{
    lock_shop();
    expect_break("s/RETURNED/HELD, &/", "RETURNED was 2 and is now 3", "write RETURNED = 2");
    expect_break("s/RETURNED/HELD/", "[removed-name]", "keep RETURNED = 2");
    expect_mended("s/float rate;/& state wanted;/", "[new-field]", "float rate;",
                  "IDEM_DEFAULT(SENT)");
}

Test(lock, each_change_of_type_that_could_refuse_or_misread_is_reported_in_one_run)
{
    lock_shop();
    change("s/sku.8./sku[4]/; s/int32_t cents/uint32_t cents/; s/float rate/double rate/\n"
           "s/uint32_t account/IDEM_OPTIONAL uint32_t *account/; s/char note.16./char *note/\n"
           "s/(2, 3)/(2)/; s/int32_t fee/IDEM_DEFAULT(1) &/; s/float share;//\n"
           "s/size_t line_count;/& IDEM_COUNT(line_count) int *extras;/\n"
           "s/int64_t amount/double amount/; s/const paid/const idem_message/\n"
           "s/pay\")/pay\", forwarded)/\n");
    cr_assert_eq(run(BUILD " 2>errors"), 1);
    CONTAINS(test_read_file("errors"), "add IDEM_DEFAULT(\"\")");
    SUCCEEDS("sed -nE 's/.* --accept (.*) -o .*/\\1/p' errors | sort | tr '\\n' ' '");
    cr_assert_str_eq(printed(), "'POST /shops/{}/pay' line.cents line.sku mail paid.amount "
                                "pay.account pay.bank pay.extras pay.note pay.rate receipt.fee "
                                "receipt.share ");
}

Test(lock, the_command_in_an_error_accepts_that_break_and_no_other)
{
    lock_shop();
    change("/IDEM_ROUTE/d; s/float share;//");
    SUCCEEDS("! " BUILD " --locked -- '-DA=b c' 2>errors\n"
             "again() { sed -n 's/.*, run: //p' errors | head -1 >again.sh; (cd /; sh "
             "$OLDPWD/again.sh); }\n"
             "if again 2>second; then exit 1; fi\n"
             "test $(grep -c error: second) = 1 && cmp first.lock " LOCK "\n"
             "mv second errors && again\n"
             "! grep -E 'route|share' " LOCK);
    FAILS_WITH("[nothing-to-accept]", BUILD " --accept receipt.share");
}

Test(lock, its_options_move_it_freeze_it_or_do_without)
{
    test_write_file("shop.h", shop);
    FAILS_WITH("is missing [stale-lock]", BUILD " --locked");
    SUCCEEDS(BUILD " --no-lock && \"$GEN\" --list shop.h && " BUILD
                   " --lock locks/a --depfile deps\n"
                   "test -s locks/a && test ! -e " LOCK " && grep -x locks/a: deps");
    cr_assert_eq(run(BUILD " --no-lock --locked"), 2);
    cr_assert_eq(run(BUILD " --locked --accept pay"), 2);
    cr_assert_eq(run("\"$GEN\" --list --locked shop.h"), 2);
}

Test(lock, line_endings_order_and_comments_are_no_change)
{
    lock_shop();
    SUCCEEDS("{ printf '\\357\\273\\277# ours\\n'; sort -r first.lock | sed 's/$/ \\r/'; } >" LOCK
             "\n"
             "cp " LOCK " edited && " BUILD " --locked && " BUILD " && cmp edited " LOCK);
}

Test(lock, damage_is_an_error_and_is_never_written_over)
{
    lock_shop();
    const char *const scripts[] = { "d", "s/format 1/format 2/", "s/^event/evnet/",
                                    "s/ takes=pay//" };
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) {
        FAILS_WITH("[bad-lock]", "sed '%s' first.lock | tee damaged >" LOCK "; " BUILD, scripts[i]);
        SUCCEEDS("cmp damaged " LOCK);
    }
}

Test(lock, a_merge_conflict_is_settled_and_both_sides_are_judged)
{
    lock_shop();
    change("s/RETURNED/&, HELD/");
    SUCCEEDS(BUILD " && cp " LOCK " ours");
    change("s/RETURNED/&, LOST = 4/");
    SUCCEEDS(BUILD " && cp " LOCK " theirs");
    change("s/RETURNED/&, LOST, HELD/");
    SUCCEEDS("if git merge-file -p --diff3 ours first.lock theirs >" LOCK "; then exit 1; fi");
    FAILS_WITH("[changed-enum]", BUILD);
    SUCCEEDS("sed -i 's/LOST, HELD/HELD, LOST/' shop.h && " BUILD " && ! grep '<<<' " LOCK);
}

Test(lock, runs_at_once_agree_and_a_later_one_leaves_it_alone)
{
    test_write_file("shop.h", shop);
    SUCCEEDS("for i in 1 2 3 4; do \"$GEN\" -o $i/shop shop.h & jobs=\"$jobs $!\"; done\n"
             "for job in $jobs; do wait $job; done\n"
             "test ! " LOCK " -nt shop.h\n"
             "stat -c '%%i %%y' " LOCK " >before && " BUILD "\n"
             "stat -c '%%i %%y' " LOCK " | cmp - before && test $(ls | grep -c lock) = 1");
}
