#include "workspace.h"

#include <stdio.h>

TestSuite(diagnostics, WORKSPACE);

/* The errors must be just those that the header's comments name, each with its line and a fix. */
static void expect_errors_as_marked(const char *name)
{
    SUCCEEDS("cp \"$SOURCE/tests/codegen/bad/%s.h\" bad.h", name);
    cr_assert_eq(run("\"$GEN\" -o out --depfile out.d bad.h 2>errors"), 1, "%s",
                 test_read_file("errors"));
    SUCCEEDS("grep -n '/\\* [a-z-]* \\*/$' bad.h | sed -E 's|:.*/\\* (.*) \\*/| \\1|' >expected\n"
             "grep ': error: ' errors | sed -E 's/^bad.h:([0-9]+):[0-9]+: .*\\[(.*)\\]$/\\1 \\2/' |"
             " sort -n >reported\n"
             "test -s expected\n"
             "diff expected reported");
    SUCCEEDS("awk '/: error: / { if (awaited) exit 1; awaited = 1 } /: note: / { awaited = 0 }"
             " END { exit awaited }' errors");
    cr_assert_neq(run("ls out*"), 0, "left behind: %s", printed());
}

Test(diagnostics, faulty_commands_and_handlers_are_all_reported)
{
    expect_errors_as_marked("commands");
}

Test(diagnostics, keys_that_cannot_take_effect_are_all_reported)
{
    expect_errors_as_marked("keys");
}

Test(diagnostics, lost_and_misplaced_annotations_are_all_reported)
{
    expect_errors_as_marked("annotations");
}

Test(diagnostics, fields_that_cannot_be_stored_are_all_reported)
{
    expect_errors_as_marked("types");
}

Test(diagnostics, types_that_would_be_read_in_part_are_all_reported)
{
    expect_errors_as_marked("extents");
}

Test(diagnostics, foreign_declarations_that_cannot_take_effect_are_all_reported)
{
    expect_errors_as_marked("foreign");
}

Test(diagnostics, faulty_events_and_their_handlers_are_all_reported)
{
    expect_errors_as_marked("events");
}

Test(diagnostics, routes_that_cannot_be_protected_are_all_reported)
{
    expect_errors_as_marked("routes");
}

Test(diagnostics, routes_that_cannot_fill_their_command_are_all_reported)
{
    expect_errors_as_marked("command_routes");
}

Test(diagnostics, recovery_and_labels_that_cannot_take_effect_are_all_reported)
{
    expect_errors_as_marked("recovery");
}

Test(diagnostics, defaults_former_keys_and_names_of_routes_that_are_unfit_are_all_reported)
{
    expect_errors_as_marked("changes");
}

Test(diagnostics, parse_errors_stop_the_run)
{
    expect_errors_as_marked("parse");
    CONTAINS(test_read_file("errors"), "'missing.h' file not found");
    CONTAINS(test_read_file("errors"), "unknown type name 'unknown_t'");
}

Test(diagnostics, an_error_shows_both_places_as_a_compiler_would)
{
    test_write_file("billing.h", "#include <idem/idem.h>\r\n"
                                 "typedef struct IDEM_COMMAND {\r\n"
                                 "\t/* \xc3\xa9 */ IDEM_KEY int id;\r\n"
                                 "} pay;\r\n"
                                 "const char *pay_idempotency_key(const pay *);\r\n"
                                 "IDEM_HANDLER idem_status on_pay(idem_call *, const pay *);\r\n");
    cr_assert_eq(run("\"$GEN\" -o out billing.h"), 1);
    cr_assert_str_eq(
        printed(),
        "billing.h:5:13: error: 'pay' has both a key field and a key function [two-strategies]\n"
        "    5 | const char *pay_idempotency_key(const pay *);\n"
        "      |             ^\n"
        "billing.h:3:11: note: the field is marked IDEM_KEY here; keep one of the two\n"
        "    3 | \t/* \xc3\xa9 */ IDEM_KEY int id;\n"
        "      | \t        ^\n");
}

Test(diagnostics, headers_without_a_command_are_an_error)
{
    test_write_file("empty.h", "");
    FAILS_WITH("[nothing-to-generate]", "\"$GEN\" -o out empty.h");
}

Test(diagnostics, a_stored_name_must_be_text)
{
    test_write_file("names.h", INCLUDE_IDEM "struct a { IDEM_NAME(\"a\\0b\") int x; };\n");
    FAILS_WITH("names.h:3:", "\"$GEN\" -o out names.h");
    test_write_file("names.h", INCLUDE_IDEM "struct a { IDEM_NAME(\"\xff\") int x; };\n");
    FAILS_WITH("names.h:3:", "\"$GEN\" -o out names.h");
}

Test(diagnostics, an_annotation_is_not_lost_to_flags_or_to_a_system_folder)
{
    SUCCEEDS("mkdir vendor");
    test_write_file("vendor/old.h", INCLUDE_IDEM "IDEM_COMMAND struct a { int id; };\n");
    test_write_file("all.h", "#include <old.h>\n");
    FAILS_WITH("[dropped-annotation]",
               "\"$GEN\" -o out all.h -- -w -Wno-attributes -isystem vendor");
}

Test(diagnostics, the_manual_lists_every_name_that_the_bad_headers_cause)
{
    SUCCEEDS("cd \"$SOURCE\"\n"
             "for name in $(sed -nE 's|.*/\\* ([a-z-]+) \\*/$|\\1|p' tests/codegen/bad/*.h | sort "
             "-u); do\n"
             "  grep -q \"^| .$name. |\" docs/reference/diagnostics.md ||\n"
             "    { echo \"$name\"; exit 1; }\n"
             "done");
}
