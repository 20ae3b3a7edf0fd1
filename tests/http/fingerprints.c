#include "base/buffer.h"
#include "base/common.h"
#include "fixture.h"
#include "http/fingerprint/request.h"
#include "support/allocations.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct sample {
    const char *type;
    const char *body;
    const char *target;
    const char *method;
    idem_http_header extra;
    bool as_in_0_1;
} sample;

#define JSON(text) \
    { \
        "application/json", text \
    }
#define FORM(text) \
    { \
        "application/x-www-form-urlencoded", text \
    }
#define TARGET(text) \
    { \
        .target = text \
    }
#define PARTS(boundary, text) \
    { \
        "multipart/form-data; boundary=" boundary, text \
    }
#define PART(boundary, name, rest) \
    "--" boundary "\r\nContent-Disposition: form-data; name=\"" name "\"" rest "\r\n"
#define FIELD(boundary, name, value) PART(boundary, name, "\r\n\r\n" value)

static idem_digest digest_of(sample request)
{
    idem_http_header headers[2];
    size_t count = 0;
    if (request.type)
        headers[count++] = (idem_http_header){ "content-type", request.type };
    if (request.extra.name)
        headers[count++] = request.extra;
    /* Without its NUL, so that reading past the end is caught. */
    const size_t size = request.body ? strlen(request.body) : 0;
    char *body = size ? memcpy(malloc(size), request.body, size) : NULL;
    idem_digest digest;
    cr_assert(idem_http_fingerprint_request(
        &(idem_http_request){ 0, request.method ? request.method : "POST",
                              request.target ? request.target : "/p", headers, count, body, size },
        "k", request.as_in_0_1, &digest));
    free(body);
    return digest;
}

static bool match(sample a, sample b)
{
    const idem_digest first = digest_of(a), second = digest_of(b);
    return idem_digest_equal(&first, &second);
}

static bool json_match(const char *a, const char *b)
{
    return match((sample)JSON(a), (sample)JSON(b));
}

Test(fingerprints, what_does_not_count)
{
    static const sample pairs[][2] = {
        { JSON("{\"a\":1,\"b\":[{\"x\":null,\"y\":\"\"}]}"),
          JSON(" {\r\n\t\"b\" : [ { \"y\":\"\" , \"x\":null } ], \"a\":1 }\n") },
        { JSON("{\"\\u00e9\":-0.5e+3,\"\\ud83d\\ude00\":\"\xc3\xa9\\ud800\",\"\":{}}"),
          JSON("{\"\":{ },\"\\ud83d\\ude00\":\"\xc3\xa9\\ud800\",\"\\u00e9\":-0.5e+3}") },
        { JSON("true"), JSON(" true\n") },
        { JSON("[false,null]"), JSON("[ false, null ]") },
        { JSON("{\"a\":1,\"b\":2}"),
          { "Application/JSON ; Charset=\"UTF-8\"", "{\"b\":2,\"a\":1}" } },
        { JSON("{\"a\":1,\"b\":2}"), { "application/json;", "{\"b\":2,\"a\":1}" } },
        { { "application/merge-patch+json", "{\"a\":1,\"b\":2}" },
          { "application/merge-patch+json", "{\"b\":2,\"a\":1}" } },
        { { "text/plain;charset=UTF-8", "x" }, { "text/plain; charset=utf-8", "x" } },
        { TARGET("/p?a=1&b=2&a=3"), TARGET("/p?b=2&a=1&a=3") },
        { TARGET("/p"), TARGET("http://host/p?") },
        { FORM("m[x]=1&m[y]=2&l[]=1&l[]=2"), FORM("l[]=1&m[y]=2&l[]=2&m[x]=1") },
        { PARTS("X", FIELD("X", "a", "1") FIELD("X", "b", "--Y") "--X--"),
          PARTS("\"Z z\"", FIELD("Z z", "b", "--Y") FIELD("Z z", "a", "1") "--Z z--\r\n") },
        { PARTS("----=_Part/1", FIELD("----=_Part/1", "a", "1") "------=_Part/1--"),
          PARTS("X", FIELD("X", "a", "1") "--X--") },
        { PARTS("X", "preamble\r\n" FIELD("X", "a", "1") "--X--\r\nepilogue"),
          PARTS("Y", "preamble\r\n" FIELD("Y", "a", "1") "--Y--\r\nepilogue") },
        { { "multipart/mixed; boundary=X", "--X\r\n\r\none\r\n--X--" },
          { "multipart/mixed; boundary=Y", "--Y\r\n\r\none\r\n--Y--" } },
        { JSON("{}"), { "application/json", "{}", .extra = { "Authorization", "new" } } },
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        cr_expect(match(pairs[i][0], pairs[i][1]), "pair %zu", i);
}

Test(fingerprints, json_strings_count_by_value)
{
    static const char *const pairs[][2] = {
        { "\"caf\xc3\xa9 a/b\"", "\"caf\\u00E9\\u0020a\\/b\"" },
        { "\"\xf0\x9f\x98\x80\xe2\x80\xa8\x7f\"", "\"\\uD83D\\ude00\\u2028\\u007f\"" },
        { "\"\\\"\\\\\\b\\f\\n\\r\\t\\u001f\"",
          "\"\\u0022\\u005C\\u0008\\u000c\\u000A\\u000d\\u0009\\u001F\"" },
        { "\"\\udbffA\\udfff\\u0000\"", "\"\\uDBFF\\u0041\\uDFFF\\u0000\"" },
        { "\"\\ud800\xf0\x90\x80\x80\"", "\"\\ud800\\ud800\\udc00\"" },
        { "{\"\xc3\xa9\":1,\"a/b\":{\"<\":2}}", "{\"a\\/b\":{\"\\u003c\":2},\"\\u00e9\":1}" },
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        cr_expect(json_match(pairs[i][0], pairs[i][1]), "pair %zu", i);
}

Test(fingerprints, no_two_of_these_match)
{
    static const sample all[] = {
        { 0 },
        { .method = "PATCH" },
        { .method = "post" },
        { "" },
        { "application/json" },
        TARGET("/p/"),
        TARGET("/P"),
        TARGET("/p/a/b"),
        TARGET("/p/a%2Fb"),
        TARGET("/p?a"),
        TARGET("/p?a="),
        TARGET("/p?a&"),
        TARGET("/p?&"),
        TARGET("/p?a=1&a=2"),
        TARGET("/p?a=2&a=1"),
        TARGET("/p?a=1,2"),
        TARGET("/p?a=1%26a=2"),
        TARGET("/p?a=1&%61=2"),
        TARGET("/p?%61=2&a=1"),
        TARGET("/p?a+b=1&a%20b=2"),
        TARGET("/p?a%20b=2&a+b=1"),
        TARGET("/p?a=x+y"),
        TARGET("/p?a=x%20y"),
        TARGET("/p?a=x%2By"),
        TARGET("/p?a=1;b=2&b=3"),
        TARGET("/p?b=3&a=1;b=2"),
        TARGET("/p?a=1&a=1"),
        TARGET("/p?a=1"),
        TARGET("/p?a=1&b=2#&c=3"),
        TARGET("/p?c=3&a=1&b=2#"),
        FORM("a=1"),
        { .body = "a=1" },
        FORM("a=1&a[]=2"),
        FORM("a[]=2&a=1"),
        FORM("a=1&A=2"),
        FORM("A=2&a=1"),
        FORM("[\"A&B\",\"C&D\",\"E&F\"]"),
        FORM("[\"A&D\",\"E&B\",\"C&F\"]"),
        FORM("<a b=\"A&B&C&D\"/>"),
        FORM("<a b=\"A&C&B&D\"/>"),
        FORM("i[][x]=1&i%5B%5D[y]=2&i[][x]=3"),
        FORM("i[][x]=1&i[][x]=3&i%5B%5D[y]=2"),

        JSON("1"),
        JSON("1.0"),
        JSON("1e0"),
        JSON("\"1\""),
        JSON("[1]"),
        JSON("0"),
        JSON("-0"),
        JSON("9007199254740993.0"),
        JSON("9007199254740992.0"),
        JSON("123456789012345678901234567890"),
        JSON("123456789012345678901234567891"),
        JSON("\"\\ud800\""),
        JSON("\"\\ud801\""),
        JSON("\"a\\u0000b\""),
        JSON("\"a\\u0000c\""),
        JSON("\"A\""),
        JSON("\"\\\\u0041\""),
        JSON("\"\\n\""),
        JSON("\"\\\\n\""),
        JSON("\"\\u0001\""),
        JSON("\"\\ufffd\""),
        JSON("\"\\udc00\""),
        JSON("\"\\ud800\\udc00\""),
        JSON("\"\\udc00\\ud800\""),
        JSON("\"\\ud800\\ud800\""),
        JSON("\"\\ud800\\u0041\""),
        JSON("\"\xed\xa0\x80\""),
        JSON("\"\\u00e9\""),
        JSON("\"e\\u0301\""),
        JSON("[\"a\",\"b\"]"),
        JSON("[\"a\\u0022,\\u0022b\"]"),
        JSON("\"a b\""),
        JSON("\"ab\""),
        JSON("\"a\\\" b\""),
        JSON("\"a\\\"b\""),
        JSON("[1,2]"),
        JSON("[2,1]"),
        JSON("[12]"),
        JSON("[1 2]"),
        JSON("[[1],2]"),
        JSON("[[1,2]]"),
        JSON("{}"),
        JSON("[]"),
        JSON("null"),
        JSON("{\"a\":null}"),
        JSON("{\"a\":{\"b\":1},\"c\":2}"),
        JSON("{\"a\":{\"b\":1,\"c\":2}}"),
        JSON("{\"a\":1,\"b\":2}"),
        JSON("{\"a\":2,\"b\":1}"),
        JSON("{\"a\":2}"),
        JSON("{\"a\":1,\"a\":2}"),
        JSON("{\"a\":2,\"a\":1}"),
        JSON("{\"a\":1, \"a\":2}"),
        JSON("{\"a\":1,\"\\u0061\":2}"),
        JSON("{\"\\u0061\":2,\"a\":1}"),
        JSON("{\"/\":1,\"\\/\":2}"),
        JSON("{\"\\/\":2,\"/\":1}"),
        JSON("{\"\\n\":1,\"\\u000A\":2}"),
        JSON("{\"\\u000A\":2,\"\\n\":1}"),
        JSON("{\"\xc3\xa9\":1,\"\\u00e9\":2}"),
        JSON("{\"\\u00e9\":2,\"\xc3\xa9\":1}"),
        JSON("{\"\xe2\x82\xac\":1,\"\\u20AC\":2}"),
        JSON("{\"\\u20AC\":2,\"\xe2\x82\xac\":1}"),
        JSON("{\"\xf0\x9f\x98\x80\":1,\"\\ud83d\\ude00\":2}"),
        JSON("{\"\\ud83d\\ude00\":2,\"\xf0\x9f\x98\x80\":1}"),
        JSON("{\"\\ud800\":1,\"\\ud801\":2}"),
        JSON("{\"\\ud801\":2,\"\\ud800\":1}"),
        JSON("{\"a\":1,\"a\\u0000\":2}"),
        JSON("{\"a\\u0000\":2,\"a\":1}"),
        JSON("\xef\xbb\xbf{}"),
        JSON("\xef\xbb\xbf{ }"),
        JSON("{}{}"),
        JSON("{} {}"),
        { "text/plain", "{}" },
        { "text/plain", "{ }" },
        { "application/x+json", "{}" },
        { "application/json; v=1", "{}" },
        { "application/json; v=2", "{}" },
        { "application/json; charset=shift_jis", "{}" },
        { "application/json; charset=shift_jis", "{ }" },
        { "text/plain; charset=latin1", "{}" },
        { "text/plain; charset=utf-8", "{}" },
        { "application/json; v=\"a", "{}" },
        { "application/json; v=\"b", "{}" },
        { "application/json", "{}", .extra = { "Content-Encoding", "gzip" } },
        { "application/json", "{ }", .extra = { "Content-Encoding", "gzip" } },
        { "application/json", "{}", .extra = { "Content-Encoding", "br" } },
        { "application/json", "{}", .extra = { "Content-Type", "text/plain" } },
        { "application/json; boundary=a", "{}" },
        { "application/json; boundary=b", "{}" },

        PARTS("X", FIELD("X", "a", "1") "--X--"),
        PARTS("Y", FIELD("X", "a", "1") "--X--"),
        PARTS("Z", FIELD("X", "a", "1") "--X--"),
        PARTS("X", FIELD("X", "a", "2") "--X--"),
        PARTS("X", FIELD("X", "b", "1") "--X--"),
        PARTS("X", FIELD("X", "a", "1\r\n") "--X--"),
        PARTS("X", FIELD("X", "a", "1") "--X--\r\nmore"),
        PARTS("X", FIELD("X", "a", "1")),
        PARTS("X", "before\r\n" FIELD("X", "a", "1") "--X--"),
        PARTS("X", PART("X", "a", "; filename=\"f\"\r\n\r\n1") "--X--"),
        PARTS("X", PART("X", "a", "; filename=\"g\"\r\n\r\n1") "--X--"),
        PARTS("X", PART("X", "a", "\r\nContent-Type: image/png\r\n\r\n1") "--X--"),
        PARTS("X", FIELD("X", "a", "1") FIELD("X", "a", "2") "--X--"),
        PARTS("X", FIELD("X", "a", "2") FIELD("X", "a", "1") "--X--"),
        PARTS("X", PART("X", "a", "; name=\"b\"\r\n\r\n1") FIELD("X", "c", "2") "--X--"),
        PARTS("X", FIELD("X", "c", "2") PART("X", "a", "; name=\"b\"\r\n\r\n1") "--X--"),
        PARTS("X", FIELD("X", "a", "1\n--X\n\n2") "--X--"),
        PARTS("Y", FIELD("Y", "a", "1\n--X\n\n2") "--Y--"),
        PARTS("X; boundary=Y", FIELD("X", "a", "1") "--X--"),
        { "multipart/mixed; boundary=X", FIELD("X", "a", "1") FIELD("X", "b", "2") "--X--" },
        { "multipart/mixed; boundary=X", FIELD("X", "b", "2") FIELD("X", "a", "1") "--X--" },
    };
    enum { COUNT = sizeof all / sizeof *all };
    idem_digest digests[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        digests[i] = digest_of(all[i]);
        for (size_t j = 0; j < i; j++)
            if (idem_digest_equal(&digests[i], &digests[j]))
                cr_expect_fail("samples %zu and %zu match: %s", j, i, all[i].body);
    }
}

Test(fingerprints, invalid_json_is_compared_as_bytes)
{
    static const char *const invalid[] = {
        "01",
        "1.",
        ".5",
        "-",
        "+1",
        "1e",
        "1e+",
        "tru",
        "NaN",
        "[1,]",
        "{\"a\":1,}",
        "{a:1}",
        "{\"a\"}",
        "[",
        "]",
        "\"",
        "\"\\",
        "\"\\x\"",
        "\"\\u12",
        "\"\\u0001",
        "\"\\ud800\\x\"",
        "{\"\":0,\"\":0,\"\":0,\"\":0,\"\":0,\"\":0,\"\":0,\"\":0}",
        "\"\\u12g4\"",
        "\"\t\"",
        "\"12345678\n12345678\"",
        "\"\xc0\xaf\"",
        "\"\xed\xa0\x80\"",
        "\"\xf4\x90\x80\x80\"",
        "\"\xe2\x82\"",
        "\"\xe2",
        "\"\x80\"",
        "1//",
        "\v1",
    };
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++) {
        char spaced[64];
        snprintf(spaced, sizeof spaced, " %s", invalid[i]);
        cr_expect(json_match(invalid[i], invalid[i]) && !json_match(invalid[i], spaced), "%s",
                  invalid[i]);
    }
}

static bool nesting_is_parsed(size_t depth)
{
    char *text = calloc(2, depth + 1);
    memset(text, ' ', 1);
    memset(text + 1, '[', depth);
    memset(text + 1 + depth, ']', depth);
    const bool parsed = json_match(text, text + 1);
    free(text);
    return parsed;
}

Test(fingerprints, json_that_is_too_deep_is_compared_as_bytes)
{
    cr_assert(nesting_is_parsed(IDEM_DEPTH_MAX));
    cr_assert_not(nesting_is_parsed(IDEM_DEPTH_MAX + 1));
    cr_assert_not(nesting_is_parsed(1000000));
}

static void append(idem_buffer *text, const char *format, size_t a, size_t b)
{
    char piece[96];
    idem_buffer_append(text, piece, (size_t)snprintf(piece, sizeof piece, format, a, b));
}

/* Members 0 to `count` - 1, visited in steps of `stride`; member `odd` is named `odd_name`. */
static char *wide_object(size_t count, size_t stride, size_t odd, size_t odd_name)
{
    idem_buffer text = { 0 };
    for (size_t i = 0; i < count; i++) {
        const size_t member = i * stride % count;
        append(&text, i ? ",\"m%zu\":%zu" : "{\"m%zu\":%zu", member == odd ? odd_name : member,
               member);
    }
    idem_buffer_append(&text, "}", 2);
    return (char *)text.data;
}

Test(fingerprints, order_never_counts_in_an_object_of_any_width)
{
    static const size_t widths[] = { 3, 20, 32, 33, 300, 20000 };
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        const size_t count = widths[i];
        char *texts[] = { wide_object(count, 1, 0, 0), wide_object(count, 7919, 0, 0),
                          wide_object(count, 1, 1, count), wide_object(count, 1, 1, 2),
                          wide_object(count, 7919, 1, 2) };
        cr_expect(json_match(texts[0], texts[1]), "%zu", count);
        cr_expect_not(json_match(texts[0], texts[2]), "%zu", count);
        cr_expect_not(json_match(texts[3], texts[4]), "%zu", count);
        for (size_t j = 0; j < 5; j++)
            free(texts[j]);
    }
}

Test(fingerprints, escapes_never_count_in_an_object_of_any_size)
{
    idem_buffer plain = { 0 }, escaped = { 0 };
    append(&plain, "{\"a\":\"", 0, 0);
    append(&escaped, "{\"a\":\"", 0, 0);
    for (size_t point = 'a'; plain.size < 300; point = 'a' + point % 26) {
        append(&plain, "%c", point, 0);
        append(&escaped, "\\u%04zx", point, 0);
        idem_buffer_append(&plain, "\"}", 3);
        idem_buffer_append(&escaped, "\"}", 3);
        cr_expect(json_match((char *)plain.data, (char *)escaped.data), "%zu", plain.size);
        plain.size -= 3;
        escaped.size -= 3;
    }
    idem_buffer_free(&plain);
    idem_buffer_free(&escaped);
}

Test(fingerprints, repeated_names_keep_their_order_in_a_long_form)
{
    idem_buffer mixed = { 0 }, grouped = { 0 }, swapped = { 0 };
    for (size_t i = 0; i < 1000; i++) {
        append(&mixed, "n%zu=%zu&", i % 10, i / 10);
        append(&grouped, "n%zu=%zu&", i / 100, i % 100);
        append(&swapped, "n%zu=%zu&", i / 100, (i / 2 == 270 ? i ^ 1 : i) % 100);
    }
    idem_buffer *const all[] = { &mixed, &grouped, &swapped };
    for (size_t i = 0; i < 3; i++)
        all[i]->data[all[i]->size - 1] = '\0';
    cr_expect(match((sample)FORM((char *)mixed.data), (sample)FORM((char *)grouped.data)));
    cr_expect_not(match((sample)FORM((char *)swapped.data), (sample)FORM((char *)grouped.data)));
    for (size_t i = 0; i < 3; i++)
        idem_buffer_free(all[i]);
}

static void expect_digest(idem_digest digest, const char *expected)
{
    char text[33];
    for (size_t i = 0; i < sizeof digest; i++)
        sprintf(text + 2 * i, "%02x", digest.bytes[i]);
    cr_expect_str_eq(text, expected);
}

/* A change to any of these turns every retry across a deploy into a 422. */
Test(fingerprints, are_pinned)
{
    char *wide = wide_object(100, 1, 0, 0);
    expect_digest(digest_of((sample){ .body = "raw" }), "b28140b8596ab8e705d976c1f19f9f2b");
    expect_digest(digest_of((sample)TARGET("/p?b=2&a=1&c=3&a=0")),
                  "791351f865f91682187a3a1ff3b5526b");
    expect_digest(digest_of((sample)JSON("{\"b\": [1.0, null], \"a\": \"x\", \"c\": {}}")),
                  "35de1a4788c234262f9f7bf612c41e2f");
    expect_digest(digest_of((sample)JSON(wide)), "6711a14bcd71c18e80c96160c97fa79f");
    expect_digest(digest_of((sample)FORM("x=1&y=2")), "196333c2cb8ebc73e96e1f0692e6c4ed");
    expect_digest(digest_of((sample)PARTS("X", FIELD("X", "a", "1") FIELD("X", "b", "2") "--X--")),
                  "671d00c11e818719d296cdc173d199ca");
    expect_digest(
        idem_http_fingerprint_custom((idem_bytes){ (const unsigned char *)"mine", 4 }, "k"),
        "51cc1169a291b6329adfa7352f928d41");
    free(wide);
}

Test(fingerprints, of_escaped_json_are_pinned_in_both_derivations)
{
    static const char escaped[] = "{\"\\u00e9\":\"a\\/b\\u000A\\uD800\",\"n\":\"\\u001F\"}";
    static const char minimal[] = "{\"\xc3\xa9\":\"a/b\\n\\ud800\",\"n\":\"\\u001f\"}";
    expect_digest(digest_of((sample){ "application/json", escaped, .as_in_0_1 = true }),
                  "76765eeaeab5b75375db8ae8e56149d1");
    expect_digest(digest_of((sample){ "application/json", minimal, .as_in_0_1 = true }),
                  "d45d0ed05e6eaa2f905e74a6c0c9149e");
    expect_digest(digest_of((sample)JSON(escaped)), "d45d0ed05e6eaa2f905e74a6c0c9149e");
}

/* Bodies that are all members, with the digests that 0.1 gave them. */
Test(fingerprints, take_at_most_four_times_their_body)
{
    static const struct {
        const char *type, *head, *item, *tail, *digest;
    } bodies[] = {
        { "application/x-www-form-urlencoded", "", "&", "", "a10f4c410e6a1c1eccb8736881fd1cb4" },
        { "application/x-www-form-urlencoded", "", "a&b&", "a",
          "33957e97afc8f4ce96f1ee04de48f2eb" },
        { "application/x-www-form-urlencoded", "", "%zx=%zu&", "",
          "9580df08ff2d18f68b356ecac448d25a" },
        { "application/json", "{", "\"%zx%zx\":0,", "\"\":0}", "f648518697d261ccfc21a5525b68d3ad" },
        { "application/json", "{", "\"\":0,", "\"\":0}", "33c94ca4f4963cb80a664e33a6d09c3a" },
        { "multipart/form-data; boundary=B", "", "--B\r\n\r\n", "--B--",
          "263d6e421ba99d0d237b920efd67d315" },
        { "multipart/form-data; boundary=B", "", FIELD("B", "%zx", "%zu"), "--B--",
          "5dacc849af1b5990766831e7f9bf3b43" },
    };
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        idem_buffer body = { 0 };
        append(&body, bodies[i].head, 0, 0);
        for (size_t item = 0; body.size < 1 << 18; item++)
            append(&body, bodies[i].item, 16 + item % 7, item);
        idem_buffer_append(&body, bodies[i].tail, strlen(bodies[i].tail) + 1);

        const long before = atomic_load(&allocations.live_bytes);
        allocations.peak_bytes = before;
        expect_digest(digest_of((sample){ bodies[i].type, (char *)body.data }), bodies[i].digest);
        /* digest_of() takes a copy. */
        cr_expect_leq(allocations.peak_bytes - before, (4 + 1) * (long)body.size, "body %zu", i);
        idem_buffer_free(&body);
    }
}

static idem_bytes first_byte(void *context, const idem_http_exchange *exchange)
{
    (void)context;
    return (idem_bytes){ strcmp(exchange->name, "POST /jobs") ? exchange->request->body : NULL, 1 };
}

Test(fingerprints, can_be_replaced_route_by_route, .init = fixture_prepare, .fini = fixture_close)
{
    the.options.fingerprint = first_byte;
    ASK(.key = "k", .body = "ab");
    EXPECT(ASK(.key = "k", .body = "ac"), 201, REPLAYED);
    EXPECT(ASK(.key = "k", .body = "bb"), 422, KEY_REUSED);
    ASK(.key = "k", .body = "ab", .target = "/jobs");
    EXPECT(ASK(.key = "k", .body = "ac", .target = "/jobs"), 422, KEY_REUSED);
}
