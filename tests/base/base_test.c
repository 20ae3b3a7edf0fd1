#include "base/arena.h"
#include "base/hashtable.h"
#include "base/hex.h"
#include "base/json.h"
#include "base/thread.h"
#include "base/utf8.h"

#include <idem/events.h>

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>

static bool is_item(const void *item, const void *key)
{
    return item == key;
}

/* Sixteen hashes near the top of any capacity, so that runs are long and wrap around. */
static uint64_t crowded_hash(size_t key)
{
    return UINT64_MAX - key % 16;
}

static void check_against_flags(idem_hashtable *table)
{
    bool present[200] = { 0 };
    size_t count = 0;
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        const size_t key = (size_t)rand_r(&seed) % sizeof present;
        idem_hashtable_slot *const slot =
            idem_hashtable_find(table, crowded_hash(key), &present[key], is_item);
        cr_assert_eq(slot != NULL, present[key], "step %d", step);
        const bool draining = step / 2000 % 2;
        if (slot)
            idem_hashtable_remove(table, slot);
        else if (!draining)
            cr_assert(idem_hashtable_add(table, crowded_hash(key), &present[key]));
        count -= present[key];
        present[key] = !slot && !draining;
        count += present[key];
        idem_hashtable_shrink(table);
        cr_assert_eq(table->count, count);
        cr_assert_leq(table->capacity, 8 * count + 16);
    }
    idem_hashtable_free(table);
}

Test(hashtable, finds_what_was_added_and_not_removed)
{
    check_against_flags(&(idem_hashtable){ 0 });
}

Test(hashtable, grows_in_an_arena)
{
    idem_arena arena = { 0 };
    check_against_flags(&(idem_hashtable){ .arena = &arena });
    idem_arena_free(&arena);
}

Test(hashtable, reserved_room_outlasts_filling_and_clearing)
{
    char items[64];
    idem_hashtable table = { 0 };
    cr_assert_not(idem_hashtable_reserve(&table, SIZE_MAX));
    cr_assert(idem_hashtable_reserve(&table, sizeof items));
    const idem_hashtable_slot *const slots = table.slots;
    for (int pass = 0; pass < 2; pass++) {
        idem_hashtable_clear(&table);
        for (size_t i = 0; i < sizeof items; i++) {
            cr_assert_null(idem_hashtable_find(&table, i, &items[i], is_item));
            cr_assert(idem_hashtable_add(&table, i, &items[i]));
        }
    }
    cr_assert_eq(table.slots, slots);
    idem_hashtable_free(&table);
}

Test(ascii, only_letters_have_a_case)
{
    cr_assert(idem_caseless_equal("Idempotency-KEY", "idempotency-key"));
    cr_assert_not(idem_caseless_equal("[", "{"));
    cr_assert_not(idem_caseless_equal("\xc9", "\xe9"));
    cr_assert_not(idem_caseless_equal("key", "keys"));
    cr_assert(idem_caseless_starts("FILE:x", "file:"));
    cr_assert_not(idem_caseless_starts("FIL", "file:"));
}

Test(hex, every_byte_reads_back)
{
    for (int byte = 0; byte < 256; byte++) {
        char text[4] = "%", expected[3];
        snprintf(expected, sizeof expected, "%02x", byte);
        cr_assert_eq(idem_hex_write(text + 1, &(unsigned char){ byte }, 1), text + 3);
        cr_assert_str_eq(text + 1, expected);
        cr_assert_eq(idem_percent_byte(text, 3), byte);
    }
    cr_assert_eq(idem_percent_byte("%2F", 3), '/');
    cr_assert_eq(idem_percent_byte("%2F", 2), -1);
    cr_assert_eq(idem_percent_byte("%2g", 3), -1);
    cr_assert_eq(idem_percent_byte("%", SIZE_MAX), -1);
}

Test(utf8, refuses_what_unicode_does)
{
    cr_assert(idem_is_utf8(idem_text("a\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf")));
    static const char *const bad[] = {
        "\x80",     "\xc1\xbf",  "\xe0\x9f\xbf",     "\xed\xa0\x80",     "\xf0\x8f\xbf\xbf",
        "\xe2\x82", "\xe2\x82z", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80",
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_assert_not(idem_is_utf8(idem_text(bad[i])), "case %zu", i);
}

Test(json, escapes_quotes_controls_and_bad_bytes)
{
    char text[64];
    FILE *const out = fmemopen(text, sizeof text, "w");
    idem_json_write_string(out, idem_text("\"\\\n\x1b\xff\xc3\xa9"));
    idem_json_write_bare(out, idem_text("\"\t"));
    fclose(out);
    cr_assert_str_eq(text, "\"\\\"\\\\\\n\\u001b\\ufffd\xc3\xa9\"\"\\t");
}

static void *read_mask(void *mask)
{
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return NULL;
}

Test(thread, leaves_signals_to_the_program_but_lets_it_report_a_crash)
{
    pthread_t thread;
    sigset_t blocked;
    cr_assert(idem_thread_start(&thread, read_mask, &blocked));
    pthread_join(thread, NULL);
    cr_assert(sigismember(&blocked, SIGTERM));
    cr_assert_not(sigismember(&blocked, SIGSEGV));
}
