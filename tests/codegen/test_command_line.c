#include "workspace.h"

#define SHOP "\"$SOURCE/examples/shop/shop.h\""

#define COMMAND(name) \
    "typedef struct IDEM_COMMAND IDEM_TTL(TTL) { IDEM_KEY int id; } " name ";\n" \
    "IDEM_HANDLER idem_status on_" name "(idem_call *, const " name " *);\n"

TestSuite(command_line, WORKSPACE);

Test(command_line, help_and_version_succeed)
{
    SUCCEEDS("\"$GEN\" --help");
    PRINTED("Usage: idem-gen");
    SUCCEEDS("\"$GEN\" --version | grep '^idem-gen [0-9]'");
}

Test(command_line, a_mistake_exits_with_2_and_says_what_it_was)
{
    static const char *const mistakes[][2] = {
        { "-o out", "no header" },
        { "a.h", "give -o PREFIX" },
        { "-o build/ a.h", "-o needs a prefix" },
        { "-o out -Iinclude a.h", "go after '--'" },
        { "--list=xml a.h", "text or json" },
        { "--list --depfile d a.h", "--depfile needs" },
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        cr_assert_eq(run("\"$GEN\" %s", mistakes[i][0]), 2, "%s", mistakes[i][0]);
        PRINTED(mistakes[i][1]);
    }
}

Test(command_line, input_that_cannot_be_used_is_named)
{
    FAILS_WITH("cannot read absent.h: No such file", "\"$GEN\" -o out absent.h");
    FAILS_WITH("'other.h' would be ignored", "\"$GEN\" -o out " SHOP " -- other.h");
    FAILS_WITH("-I needs a value", "\"$GEN\" -o out " SHOP " -- -I");
    FAILS_WITH("cannot read ./compile_commands.json", "\"$GEN\" -o out -p . " SHOP);
}

Test(command_line, list_shows_strategy_handler_and_ttl)
{
    SUCCEEDS("\"$GEN\" --list " SHOP);
    cr_assert_str_eq(
        printed(),
        "COMMAND          STRATEGY  HANDLER      TTL      KEY\n"
        "payments.charge  function  charge       604800   process_payment_idempotency_key()\n"
        "register_user    field     create_user  default  request_id\n"
        "rename_user      none      set_name     -        -\n");
}

Test(command_line, the_json_list_escapes_stored_names)
{
    test_write_file("a.h", INCLUDE_IDEM
                    "struct IDEM_COMMAND IDEM_NAME(\"\\\"q\\\"\\\\\\n\") IDEM_TTL(2 * 30) a {\n"
                    "    IDEM_KEY int y, x; IDEM_SCOPE int user; };\n"
                    "IDEM_HANDLER IDEM_RERUN idem_status on_a(idem_call *, const struct a *);\n");
    SUCCEEDS("\"$GEN\" --list=json -o a a.h && gcc $FLAGS -c a.idem.c");
    cr_assert_str_eq(printed(),
                     "{\"commands\": [\n"
                     "  {\"name\": \"\\\"q\\\"\\\\\\n\", \"type\": \"a\", \"strategy\": \"field\", "
                     "\"handler\": \"on_a\", \"result\": null, \"key_function\": null, "
                     "\"recovery\": null, \"labels\": [], \"durable\": false, "
                     "\"keys\": [\"x\", \"y\"], \"scopes\": [\"user\"], \"ttl_s\": 60, "
                     "\"rerun\": true, \"transactional\": false}\n"
                     "]}\n");
}

Test(command_line, flags_that_only_gcc_knows_are_ignored)
{
    test_write_file("a.h", INCLUDE_IDEM COMMAND("a"));
    test_write_file("a.h.gch", "gcc's precompiled header");
    SUCCEEDS("\"$GEN\" --list a.h -- -fconserve-stack -Werror -Wlogical-op -mindirect-branch=thunk"
             " -std=gnu23 -MD -MF stray.d -o stray.o -c a.c -Wp,-DTTL=77 && ! ls stray*");
    PRINTED(" 77 ");
}

Test(command_line, flags_come_from_the_nearest_entry_of_a_compilation_database)
{
    SUCCEEDS("mkdir -p build src 'my include'");
    test_write_file("my include/week.h", "#define WEEK 7\n");
    test_write_file("src/a.h", INCLUDE_IDEM "#include <week.h>\n" COMMAND("a"));
    SUCCEEDS("cat >build/compile_commands.json <<END\n"
             "[{\"directory\": \"$PWD/build\", \"file\": \"../other/b.c\","
             " \"command\": \"cc -DTTL=1 -c ../other/b.c\"},\n"
             " {\"directory\": \"$PWD/build\", \"file\": \"$PWD/src/a.c\", \"command\":"
             " \"gcc '-I../my include' -DTTL=WEEK*11 -fconserve-stack -o a.o -c $PWD/src/a.c\"}]\n"
             "END\n"
             "\"$GEN\" --list -p build src/a.h");
    PRINTED(" 77 ");
}

Test(command_line, a_compile_flags_file_does_not_replace_the_database_that_was_named)
{
    test_write_file("a.h", INCLUDE_IDEM COMMAND("a"));
    test_write_file("compile_flags.txt", "-DTTL=11\n");
    SUCCEEDS("mkdir scratch && cat >compile_commands.json <<END\n"
             "[{\"directory\": \"$PWD\", \"file\": \"a.c\", \"command\": \"cc -DTTL=77 -c a.c\"}]\n"
             "END\n"
             "TMPDIR=scratch \"$GEN\" --list -p compile_commands.json a.h && rmdir scratch");
    PRINTED(" 77 ");
}

Test(command_line, make_reads_the_depfile_whatever_the_paths_hold)
{
    SUCCEEDS("mkdir 'in #1 $x'");
    test_write_file("in #1 $x/ttl.h", "#define TTL 5\n");
    test_write_file("in #1 $x/a.h", INCLUDE_IDEM "#include \"ttl.h\"\n" COMMAND("a"));
    test_write_file("Makefile", "include a.d\nout\\ dir/a.idem.c:\n\t@true\n");
    SUCCEEDS("\"$GEN\" -o 'out dir/a' --depfile a.d in*/a.h && grep -q idem/annotations.h a.d");
    cr_assert_eq(run("touch -d tomorrow out*/*; make -q 'out dir/a.idem.c'"), 0, "%s", printed());
    cr_assert_eq(run("touch -d '2 days' in*/ttl.h; make -q 'out dir/a.idem.c'"), 1, "%s",
                 printed());
    cr_assert_eq(run("rm in*/ttl.h; make -q 'out dir/a.idem.c'"), 1, "%s", printed());
}

Test(command_line, a_failed_write_leaves_the_old_outputs_whole)
{
    test_write_file("shop.idem.c", "old");
    FAILS_WITH("cannot write", "mkdir taken && \"$GEN\" -o shop --depfile taken " SHOP);
    FAILS_WITH("cannot write", "trap '' XFSZ; ulimit -f 2; \"$GEN\" -o shop " SHOP);
    SUCCEEDS("ls shop*; cat shop.idem.c");
    cr_assert_str_eq(printed(), "shop.idem.c\nold");
}

Test(command_line, headers_are_included_by_their_path_below_an_include_folder)
{
    SUCCEEDS("mkdir -p src/users src/orders");
    test_write_file("src/users/commands.h", INCLUDE_IDEM COMMAND("user"));
    test_write_file("src/orders/commands.h", INCLUDE_IDEM COMMAND("order"));
    FAILS_WITH("would both be included", "\"$GEN\" -o all src/*/commands.h -- -DTTL=1");
    SUCCEEDS("\"$GEN\" -o all src/*/commands.h src/users/commands.h -- -DTTL=1 -I. -Isrc\n"
             "gcc $FLAGS -DTTL=1 -Isrc -c all.idem.c\n"
             "grep '#include \"' all.idem.h");
    cr_assert_str_eq(printed(), "#include \"orders/commands.h\"\n#include \"users/commands.h\"\n");
}

Test(command_line, a_moved_install_finds_its_own_headers)
{
    SUCCEEDS("mkdir -p moved/bin moved/bin/" HEADERS_FROM_BINDIR "\n"
             "cp \"$GEN\" moved/bin\n"
             "cp -r \"$SOURCE/include/idem\" moved/bin/" HEADERS_FROM_BINDIR "\n"
             "moved/bin/idem-gen -o shop --depfile shop.d " SHOP "\n"
             "grep 'moved/.*idem/idem.h' shop.d");
}
