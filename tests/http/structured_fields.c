/* The HTTP working group's cases for Structured Field strings. */
#include "fixture.h"

#include <jansson.h>

Test(structured_fields, strings_are_read_as_the_suite_says, .init = fixture_prepare,
     .fini = fixture_close)
{
    the.options.max_key_bytes = 1024;
    json_t *cases = json_load_file(STRUCTURED_FIELD_STRINGS, 0, NULL);
    cr_assert_gt(json_array_size(cases), 10);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *item = json_array_get(cases, i), *raw = json_object_get(item, "raw");
        const char *second = json_string_value(json_array_get(raw, 1));
        const char *expected =
            json_string_value(json_array_get(json_object_get(item, "expected"), 0));
        const idem_http_exchange *exchange =
            ASK(.key = json_string_value(json_array_get(raw, 0)),
                .extra = { { second ? "Idempotency-Key" : NULL, second } });

        /* An empty string, or one on two lines, is a string but no key. */
        if (expected && *expected && !second)
            cr_assert_str_eq(exchange->key, expected);
        else
            EXPECT(exchange, 400, KEY_INVALID);
    }
    json_decref(cases);
}
