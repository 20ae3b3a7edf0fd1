#include "codec/json.h"
#include "codec/walk.h"
#include "helpers.h"
#include "samples.idem.h"
#include "support/process.h"

#include <idem/events.h>

#include <float.h>
#include <locale.h>
#include <math.h>

#define TYPE(type) TYPE_IN(samples_map, type)
#define OF(name) (&(idem_command){ .type = TYPE(name) })
#define ORDER (&idem_command_order)

static const idem_field *field_of(const idem_type *type, const char *name)
{
    return idem_find_field(type, idem_text(name));
}

/* The tests write ' for ". The text is on the heap, without a NUL, for the sanitizers. */
static idem_bytes json_of(const char *notation)
{
    const size_t size = strlen(notation);
    unsigned char *const text = malloc(size + (size == 0));
    for (size_t i = 0; i < size; i++)
        text[i] = notation[i] == '\'' ? '"' : (unsigned char)notation[i];
    return (idem_bytes){ text, size };
}

static idem_status try_bind(const idem_command *command, const char *body, void **value)
{
    const idem_field *const shop = field_of(ORDER->type, "shop");
    const idem_bytes json = json_of(body);
    const idem_status status = idem_json_bind(command, &shop, 1, json, &memory, value, &error);
    free((void *)json.data);
    return status;
}

static void *bound(const idem_command *command, const char *body)
{
    void *value;
    cr_assert_eq(try_bind(command, body, &value), IDEM_OK, "%.200s: %s", body, error.message);
    return value;
}

static void expect_error(idem_status status, const char *input, const char *words)
{
    cr_assert_eq(status, IDEM_ERR_ARGUMENT, "%.200s was taken", input);
    cr_expect(strstr(error.message, words), "%.200s: %s", input, error.message);
}

static void refuses(const idem_command *command, const char *body, const char *words)
{
    void *value;
    expect_error(try_bind(command, body, &value), body, words);
    cr_expect_null(value);
}

static void writes(const idem_type *type, const void *value, const char *expected)
{
    idem_buffer out = { .arena = &memory };
    cr_assert_eq(idem_json_write_result(type, value, &out, &error), IDEM_OK, "%s", error.message);
    const idem_bytes wanted = json_of(expected);
    cr_expect(same_bytes(idem_buffer_bytes(&out), wanted), "%.*s", (int)out.size, out.data);
    free((void *)wanted.data);
}

/* `head`, `count` times `item`, and `tail`. */
static const char *repeated(const char *head, const char *item, size_t count, const char *tail)
{
    char *const text =
        idem_arena_alloc(&memory, strlen(head) + count * strlen(item) + strlen(tail) + 1);
    char *end = stpcpy(text, head);
    while (count-- > 0)
        end = stpcpy(end, item);
    stpcpy(end, tail);
    return text;
}

Test(json, a_body_fills_a_command_and_its_counts)
{
    const order *cmd =
        bound(ORDER, "{'courier':'Zo\\u00eb \\ud83d\\udcb8\\/\\n','speed':'QUICK','gear':'REVERSE',"
                     "'lines':[{'sku':'1234567','quantity':0},{}],'device':'AAH/','by':'FAST'}");
    cr_expect_str_eq(cmd->courier, "Zoë 💸/\n");
    cr_expect_eq(cmd->speed, FAST);
    cr_expect_eq(cmd->gear, REVERSE);
    cr_assert_eq(cmd->line_count, 2);
    cr_expect_str_eq(cmd->lines[0].sku, "1234567");
    cr_expect_eq(cmd->lines[0].quantity, 0);
    cr_expect_eq(cmd->lines[1].quantity, 1);
    cr_expect_str_eq(hex(cmd->device, 4), "0001ff00");
}

Test(json, a_missing_member_is_zero_or_its_default)
{
    const char *const bodies[] = { "", "{}", "\xef\xbb\xbf\t{\r\n'meta' : { } ,'lines':null}\r\n" };
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        const order *cmd = bound(ORDER, bodies[i]);
        cr_expect_eq(cmd->speed, SLOW);
        cr_expect_str_eq(cmd->meta.channel, "web");
        cr_expect_eq(cmd->line_count, 0);
    }
}

Test(json, a_body_sets_no_key_scope_parameter_count_or_ignored_field)
{
    refuses(ORDER, "{'meta':{'request_id':'a'}}", "'meta.request_id' of the body may not be given");
    refuses(ORDER, "{'m\\u0065ta':{'request\\u005fid':null}}",
            "'meta.request_id' of the body may not");
    refuses(ORDER, "{'meta.request_id':'a'}", "is unknown");
    refuses(ORDER, "{'customer':1}", "'customer' of the body may not be given");
    refuses(ORDER, "{'shop':0}", "'shop' of the body may not be given");
    refuses(ORDER, "{'line_count':0}", "'line_count' of the body is unknown");
    refuses(ORDER, "{'discount':1}", "'discount' of the body is unknown");
    refuses(ORDER, "{'meta':{'is_admin':true}}", "'meta.is_admin' of the body is unknown");
    refuses(ORDER, "{'lines':[{},{'price':1}]}", "'lines[1].price' of the body is unknown");
    cr_expect_str_eq(((order *)bound(ORDER, "{'meta':{'channel':'app'}}"))->meta.channel, "app");
}

Test(json, a_fault_names_its_member)
{
    static const char *const cases[][2] = {
        { "[]", "the body must be an object" },
        { "null", "the body must be an object" },
        { "{'größe\\u202e\\nx':1}", "'größe????x' of the body is unknown" },
        { "{'Speed':'SLOW'}", "'Speed' of the body is unknown" },
        { "{'speed':'SLOW','sp\\u0065ed':'SLOW'}", "'speed' of the body is given twice" },
        { "{'by':'SLOW','days':1,'by':'SLOW'}", "'by' of the body is given twice" },
        { "{'speed':'slow'}",
          "'speed' of the body does not fit its type: it must be one of SLOW, FAST," },
        { "{'speed':1}", "must be one of" },
        { "{'by':'NOW','days':1}", "'by' of the body does not fit" },
        { "{'days':1,'by':'FAST'}", "'days' of the body is not the member that its tag selects" },
        { "{'days':1}", "'days' of the body is not the member" },
        { "{'meta':null}", "'meta' of the body must be an object" },
        { "{'lines':{}}", "'lines' of the body must be an array" },
        { "{'lines':[{'quantity':65536}]}",
          "'lines[0].quantity' of the body does not fit its type: it "
          "must be an integer from 0 to 65535" },
        { "{'lines':[{'quantity':'1'}]}", "must be an integer" },
        { "{'lines':[{'quantity':true}]}", "must be an integer" },
        { "{'lines':[{'quantity':null}]}", "must be an integer" },
        { "{'lines':[{'sku':1}]}", "'lines[0].sku' of the body must be a string" },
        { "{'lines':[{'sku':'12345678'}]}",
          "is longer than its array, which has room for 7 bytes" },
        { "{'lines':[{'sku':'a\\u0000b'}]}", "'lines[0].sku' of the body has a NUL" },
        { "{'meta':{'channel':'\\u0000'}}", "'meta.channel' of the body has a NUL" },
        { "{'meta':{'channel':'\xc0\xaf'}}",
          "'meta.channel' of the body is not JSON at line 1, column 21: the text is not UTF-8" },
        { "{'meta':{'channel':'\\ud83dx'}}",
          "'meta.channel' of the body has half of a surrogate pair" },
        { "{'device':'AAAAAAA='}", "'device' of the body is longer than its array" },
        { "{'meta':{'channel':null}}", "'meta.channel' of the body must be a string" },
        { "{'device':[1]}", "must be a string of base64" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refuses(ORDER, cases[i][0], cases[i][1]);
    refuses(OF(lists), "{'labels':['a'],'values':[]}",
            "'values' of the body has a count and data that disagree");
    refuses(OF(lists), "{'labels':['a', null]}", "'labels[1]' of the body must be a string");
    refuses(OF(lists), "{'slots':[{},{},{},{}]}", "which has room for 3");
    refuses(OF(squeezed), "{'small':4}", "an integer from -4 to 3");
    refuses(OF(squeezed), "{'on':1}", "must be true or false");
}

Test(json, what_is_not_json_is_refused_with_its_place)
{
    static const char *const cases[][2] = {
        { " \r\n", "ends too soon" },
        { "{'x':1,}", "nothing after it" },
        { "{\n 'x': 1,5}", "line 2, column 9" },
        { "{'x':01}", "a comma or a }" },
        { "{'x' 1}", "a colon" },
        { "{x:1}", "double quotes" },
        { "{'x':1} {}", "more after the value" },
        { "{'x':1 /* */}", "no comments" },
        { "{'x':NaN}", "a value is expected" },
        { "{'x':+1}", "a value is expected" },
        { "{'x':1.}", "a value is expected" },
        { "{'\\x':1}", "no such escape" },
        { "{'\t':1}", "control character" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refuses(OF(point), cases[i][0], cases[i][1]);

    char body[] = "{'by':'FAST','courier':'\\ud83d\\udcb8é','lines':[{'quantity':1e0},{}],'meta':{'"
                  "channel':''},'speed':'SLOW'}";
    for (size_t size = strlen(body); --size > 0;) {
        body[size] = '\0';
        refuses(ORDER, body, "the body");
    }
}

Test(json, integers_keep_all_64_bits)
{
    const numbers *n =
        bound(OF(numbers), "{'i64':-9223372036854775808,'u64':18446744073709551615}");
    cr_expect_eq(n->i64, INT64_MIN);
    cr_expect_eq(n->u64, UINT64_MAX);
    n = bound(OF(numbers),
              "{'i64':9007199254740993.0,'u64':1.8446744073709551615E+19,'u8':-0,'i8':1200e-2,"
              "'u16':0e999999999999999999999}");
    cr_expect_eq(n->i64, 9007199254740993);
    cr_expect_eq(n->u64, UINT64_MAX);
    cr_expect_eq(n->i8, 12);
    cr_expect_eq(((numbers *)bound(OF(numbers), repeated("{'i8':7", "0", 2000, "e-2000}")))->i8, 7);

    static const char *const unfit[] = {
        "{'i64':9223372036854775808}",
        "{'i64':-9223372036854775809}",
        "{'u64':18446744073709551616}",
        "{'u64':-1}",
        "{'i8':128}",
        "{'i64':1.0000000000000000000001}",
        "{'i64':1e-400}",
        "{'i64':1e99999999999999999999}",
    };
    for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++)
        refuses(OF(numbers), unfit[i], "must be an integer from");
    refuses(OF(numbers), repeated("{'i8':1.", "0", 2000, "1}"), "must be an integer from");
}

Test(json, reals_are_rounded_once_and_are_finite_in_a_body)
{
    const numbers *n = bound(OF(numbers), "{'f32':3.4028235e38,'f64':9007199254740993}");
    cr_expect_eq(n->f32, FLT_MAX);
    cr_expect_eq(n->f64, 0x1p53);
    n = bound(OF(numbers), repeated("{'f32':-0,'f64':9007199254740993.", "0", 900, "1}"));
    cr_expect(signbit(n->f32));
    cr_expect_eq(n->f64, 0x1p53 + 2);
    cr_expect_eq(((numbers *)bound(OF(numbers), "{'f64':0.00125}"))->f64, 0.00125);
    refuses(OF(numbers), "{'f32':1e39}", "a number that a float holds");
    refuses(OF(numbers), "{'f64':-1e999}", "a number that a double holds");
    refuses(OF(numbers), "{'f64':'NaN'}", "a number that a double holds");
}

Test(json, base64_may_be_wrapped_unpadded_or_url_safe)
{
    static const char *const same[] = { "{'blob':'+/8AAQ=='}", "{'blob':'-_8AAQ'}",
                                        "{'blob':'+\\/8A\\r\\nAQ==\\n'}" };
    for (size_t i = 0; i < sizeof same / sizeof *same; i++) {
        const runs *value = bound(OF(runs), same[i]);
        cr_expect_str_eq(hex(value->blob, value->blob_size), "fbff0001");
    }
    static const char *const bad[] = { "{'blob':'A'}", "{'blob':'AQ='}", "{'blob':'AQ==AQ=='}",
                                       "{'blob':'AQ.!'}", "{'blob':'===='}" };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        refuses(OF(runs), bad[i], "'blob' of the body must be base64");
    refuses(OF(runs), repeated("{'blob':'", "AAAA", 86, "'}"),
            "'blob' of the body does not fit its count, which goes up to 255");
}

Test(json, an_optional_is_null_or_its_value)
{
    const optionals *value = bound(OF(optionals), "{'number':0,'place':null,'note':'a'}");
    cr_expect_eq(*value->number, 0);
    cr_expect_null(value->place);
    cr_expect_str_eq(*value->note, "a");
    writes(TYPE(optionals), value, "{'note':'a','number':0,'place':null}");
}

Test(json, a_tag_may_follow_its_union_at_every_level)
{
    const formula *value =
        bound(OF(formula), "{'arguments':[{'chars':'x','is_text':1,'op':2},"
                           "{'arguments':[],'op':1},{'digits':7,'op':2}],'op':1}");
    writes(TYPE(formula), value,
           "{'op':1,'arguments':[{'op':2,'chars':'x','is_text':1},"
           "{'op':1,'arguments':[]},{'op':2,'digits':7,'is_text':0}]}");
    writes(TYPE(method), bound(OF(method), "{'as':{'bank':{'y':2}},'kind':3}"),
           "{'kind':3,'as':{'bank':{'x':0,'y':2}}}");
}

Test(json, a_command_may_end_in_a_flexible_array)
{
    const upload *cmd = bound(&idem_command_upload, repeated("{'readings':[", "1,", 5000, "-2]}"));
    cr_assert_eq(cmd->count, 5001);
    cr_expect_eq(cmd->readings[5000], -2);
}

Test(json, each_struct_of_a_tree_has_room_for_its_own_flexible_array)
{
    const idem_command *const command =
        &(idem_command){ .type = TYPE(journey)->fields->type->element };
    const trail *const value = bound(
        command, "{'before':{'steps':[1,2,3],'before':{'mark':5},'mark':6},'steps':[4],'mark':7}");
    writes(command->type, value,
           "{'before':{'before':{'before':null,'mark':5,'steps':[]},'mark':6,'steps':[1,2,3]},"
           "'mark':7,'steps':[4]}");
    refuses(command, "{'steps':[],'steps':[1]}", "'steps' of the body is given twice");
}

Test(json, a_locale_with_a_decimal_comma_changes_nothing)
{
    const test_folder folder = test_folder_make();
    const char *const make[] = { "localedef", "-i",         "de_DE",
                                 "-f",        "ISO-8859-1", repeated(folder.path, "", 0, "/de"),
                                 NULL };
    cr_assert_eq(test_wait(test_spawn(make, NULL)), 0);
    setenv("LOCPATH", folder.path, 1);
    const bool is_set = setlocale(LC_ALL, "de") != NULL;
    test_folder_remove(&folder);
    cr_assert(is_set);
    cr_assert_str_eq(localeconv()->decimal_point, ",");

    cr_expect_eq(((numbers *)bound(OF(numbers), "{'f64':1234.5}"))->f64, 1234.5);
    const char *const reals = "{'v':[0.1,-1234.5,2.0,1.5e+300]}";
    writes(TYPE(custom), bound(OF(custom), reals), reals);
}

Test(json, a_custom_codec_gets_the_value_as_it_was_written)
{
    const packed_prices *prices = bound(OF(packed_prices), "{'second':[12,50]}");
    writes(TYPE(packed_prices), prices, "{'first':null,'odd':'','second':[12,50]}");
    const char *const all =
        "{'v':{'z':[null,true,-1,1.0,'é'],'a':{'$hex':'00ff'},'e':{'$ext':-5,'$hex':'01'},"
        "'n':{'$float':'NaN'}}}";
    writes(TYPE(custom), bound(OF(custom), all), all);
    refuses(OF(packed_prices), "{'first':'12.50'}",
            "'first' of the body was refused by its unpack");
    refuses(OF(custom), "{'v':[{'a':1,'b':2,'a':3}]}", "'v[0].a' of the body is given twice");
    refuses(OF(custom), "{'v':{'a':18446744073709551616}}",
            "'v.a' of the body is a number that does not fit");
}

Test(json, depth_is_limited)
{
    bound(OF(node), repeated(repeated("", "{'left':", 127, "{}"), "}", 127, ""));
    refuses(OF(node), repeated("", "{'left':", 128, "{}"), "is nested more than 128 deep");
    refuses(OF(custom), repeated("{'v':", "[", 100000, ""), "is nested more than 128 deep");
    refuses(OF(custom), repeated("{'v':", "{'a':", 100000, ""), "is nested more than 128 deep");
}

Test(json, memory_is_in_proportion_to_the_body)
{
    cr_expect_eq(((book *)bound(OF(book), repeated("{'pages':[", "{},", 999, "{}]}")))->page_count,
                 1000);
    refuses(OF(book), repeated("{'pages':[", "{},", 2000, "{}]}"),
            "'pages' of the body takes too much memory");
    refuses(OF(book), repeated("{'volumes':[", "{'pages':[{}]},", 2000, "{}]}"),
            "takes too much memory");
}

Test(json, a_result_has_names_base64_and_no_counts)
{
    writes(NULL, NULL, "{}");
    writes(TYPE(delivery), &(delivery){ QUICK }, "{'speed':'FAST'}");
    writes(TYPE(delivery), &(delivery){ REVERSE }, "{'speed':'REVERSE'}");
    writes(TYPE(delivery), &(delivery){ SLOW | FAST }, "{'speed':3}");
    writes(
        TYPE(runs),
        &(runs){ "\"\x01\xff", "full", 'x', { 251, 255 }, (const unsigned char *)"a", 1 },
        "{'blob':'YQ==','bytes':'+/8A','letter':'x','string':'\\'\\u0001\\ufffd','text':'full'}");
    writes(TYPE(runs), &(runs){ 0 },
           "{'blob':'','bytes':'AAAA','letter':'','string':null,'text':''}");
    writes(TYPE(lists), &(lists){ .grid[1][0] = 5, .used = 1 },
           "{'grid':[[0,0],[5,0]],'labels':[],'slots':[{'x':0,'y':0}],'values':[]}");
    writes(TYPE(numbers),
           &(numbers){ .i64 = INT64_MIN, .u64 = UINT64_MAX, .f32 = 0.1F, .f64 = -INFINITY },
           "{'f32':0.1,'f64':'-Infinity','flag':false,'i16':0,'i32':0,'i64':-9223372036854775808,"
           "'i8':0,'u16':0,'u32':0,'u64':18446744073709551615,'u8':0}");

    idem_buffer out = { .arena = &memory };
    expect_error(idem_json_write_result(TYPE(series), &(series){ .count = 1 }, &out, &error), "",
                 "'values' of the result");
    cr_expect_eq(out.size, 0);
}

Test(json, a_result_that_is_read_has_every_member)
{
    void *value;
    cr_assert_eq(
        idem_json_read_result(TYPE(delivery), idem_text("{\"speed\":3}"), &memory, &value, &error),
        IDEM_OK);
    cr_expect_eq(((delivery *)value)->speed, 3);
    expect_error(
        idem_json_read_result(TYPE(point), idem_text("{\"x\":3}"), &memory, &value, &error), "",
        "'y' of the result is missing");
    expect_error(idem_json_read_result(TYPE(point), idem_text(""), &memory, &value, &error), "",
                 "ends too soon");
}

static idem_status set(const idem_type *type, void *value, const char *name, const char *text)
{
    return idem_json_set_field(field_of(type, name), value, idem_text(text), "the part", &memory,
                               &error);
}

Test(json, a_field_is_set_from_bare_text)
{
    order *cmd = bound(ORDER, "{'device':'/////w=='}");
    for (size_t i = 0; i < 2; i++)
        cr_assert_eq(idem_json_set_field(ORDER->keys[0], cmd,
                                         idem_text(i ? "\\n\"" : "12345678901"), "the key", &memory,
                                         &error),
                     IDEM_OK);
    cr_expect_str_eq(cmd->meta.request_id, "\\n\"");
    cr_expect_eq(set(ORDER->type, cmd, "customer", "18446744073709551615"), IDEM_OK);
    cr_expect_eq(cmd->customer, UINT64_MAX);
    cr_expect_eq(set(ORDER->type, cmd, "gear", "FAST"), IDEM_OK);
    cr_expect_eq(cmd->gear, FAST);
    cr_expect_eq(set(ORDER->type, cmd, "device", "00Ff-10-20"), IDEM_OK);
    cr_expect_str_eq(hex(cmd->device, 4), "00ff1020");

    runs value = { 0 };
    cr_assert_eq(set(TYPE(runs), &value, "blob", "\xff="), IDEM_OK);
    cr_expect_str_eq(hex(value.blob, value.blob_size), "ff3d");
    optionals some = { 0 };
    cr_assert_eq(set(TYPE(optionals), &some, "note", "null"), IDEM_OK);
    cr_expect_str_eq(*some.note, "null");
    numbers n = { 0 };
    cr_expect_eq(set(TYPE(numbers), &n, "flag", "true"), IDEM_OK);
    cr_expect(n.flag);
}

Test(json, bare_text_has_one_spelling_for_each_integer)
{
    order cmd = { 0 };
    static const char *const integers[] = { "",     "007",   "+7",      " 7",
                                            "7 ",   "7.0",   "7e0",     "-0",
                                            "true", "\"7\"", "\ufeff7", "9223372036854775808" };
    for (size_t i = 0; i < sizeof integers / sizeof *integers; i++)
        expect_error(set(ORDER->type, &cmd, "shop", integers[i]), integers[i],
                     "the part does not fit its type");
    static const char *const devices[] = { "",          "00ff10",    "00ff102030", "00ff102",
                                           "-00ff1020", "00ff1020-", "00ff10zz" };
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        expect_error(set(ORDER->type, &cmd, "device", devices[i]), devices[i],
                     "must be 8 hex digits");
    expect_error(set(ORDER->type, &cmd, "speed", "1"), "1", "must be one of");
    expect_error(set(TYPE(runs), &(runs){ 0 }, "string", "\xff"), "", "must be UTF-8");
    expect_error(set(TYPE(runs), &(runs){ 0 }, "text", "full"), "", "is longer than its array");
}
