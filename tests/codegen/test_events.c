#include "workspace.h"

TestSuite(events, WORKSPACE);

#define EVENTS "\"$SOURCE/tests/codegen/golden/events.h\""

Test(events, the_list_has_each_handler_in_the_order_of_the_source)
{
    SUCCEEDS("\"$GEN\" --list " EVENTS " | tr -s ' ' | tail -n 5");
    cr_assert_str_eq(printed(), "ID CONSUMER HANDLER EVENT GUARANTEE\n"
                                "billing.charge billing charge order.placed once\n"
                                "billing.post billing post order.placed transactional\n"
                                "a \"quoted\" id?\?/ mail-service mail order.placed at-most-once\n"
                                "cache.drop cache drop - idempotent\n");
    SUCCEEDS("\"$GEN\" --list=json " EVENTS " | tail -n 2");
    cr_assert_str_eq(printed(), "  {\"id\": \"cache.drop\", \"consumer\": \"cache\", \"handler\": "
                                "\"drop\", \"event\": null, \"guarantee\": \"idempotent\"}\n]}\n");
}

Test(events, maps_may_share_an_event_but_not_a_handler_id)
{
    test_write_file("paid.h", INCLUDE_IDEM "typedef struct IDEM_EVENT { int cents; } paid;\n");
    SUCCEEDS("for map in a:one b:two c:one; do\n"
             "  name=${map%%:*}\n"
             "  printf '#include \"paid.h\"\\nIDEM_EVENT_HANDLER(\"%%s\", \"x\") idem_status"
             " on_%%s(idem_call *, const paid *);\\n' ${map#*:} $name >$name.h\n"
             "done\n"
             "for name in paid a b c; do\n"
             "  \"$GEN\" -o $name $name.h && gcc $FLAGS -c $name.idem.c\n"
             "done\n"
             "printf '#include \"%%s.idem.h\"\\n' paid a b >all.cpp && g++ $FLAGS -c all.cpp\n"
             "ld -r paid.idem.o a.idem.o b.idem.o");
    FAILS_WITH("idem_handler_id_one", "ld -r a.idem.o c.idem.o");
}
