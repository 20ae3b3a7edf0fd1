/* What a deploy may change, for results and for fingerprints. */
#include "helpers.h"
#include "versions.idem.h"

#define TYPE(type) TYPE_IN(versions_map, type)
#define STORED(type, value) encoded(TYPE(type), &(value))
#define REPLAYED(type, stored) ((const type *)decoded(TYPE(type), stored))

static const first original = { 300, "hello", 0.1F, { 0, -2 }, { 0, 9 } };

Test(evolution, a_result_replays_and_its_fingerprint_holds_after_each_safe_change)
{
    const idem_type *const later[] = {
        TYPE(reordered), TYPE(widened), TYPE(relaxed), TYPE(name_kept), TYPE(extended),
    };
    for (size_t i = 0; i < sizeof later / sizeof *later; i++)
        cr_expect_str_eq(fingerprint(later[i], decoded(later[i], STORED(first, original))),
                         fingerprint(TYPE(first), &original), "version %zu", i);
}

Test(evolution, widened_fields_keep_their_values)
{
    const widened *w = REPLAYED(widened, STORED(first, original));
    cr_expect(w->amount == 300 && w->rate == 0.1F && w->codes[1] == -2 && w->codes[4] == 0);
    cr_expect_str_eq(w->note, "hello");
    cr_expect_arr_eq(w->mac, "\0\x09\0\0\0", 6);
}

Test(evolution, a_removed_field_is_skipped)
{
    cr_expect_eq(REPLAYED(shortened, STORED(first, original))->amount, 300);
    extended more = { .amount = 5, .b_string = "gone", .d_struct = original, .i_tag = 1 };
    cr_expect_eq(REPLAYED(first, STORED(extended, more))->amount, 5);
}

Test(evolution, a_value_that_no_longer_fits_is_unreplayable)
{
    expect_refused(TYPE(shortened), STORED(widened, (widened){ .amount = 40000 }), "'amount'");
    expect_refused(TYPE(first), STORED(widened, (widened){ .amount = 1 }), "'codes'");
}

Test(evolution, what_may_be_a_rename_is_unreplayable_at_any_level)
{
    expect_refused(TYPE(renamed), STORED(first, original), "'total' of the stored result is new");
    expect_refused(TYPE(holds_first), packed("{inner:{total:1} list:nil n:0}"), "'inner.amount'");
    expect_refused(TYPE(holds_first), packed("{list:[{} {total:1}]}"), "'list[1].amount'");
    expect_refused(TYPE(two_cases), packed("{tag:1 u:{uno:1}}"), "'u.one'");
}

Test(evolution, a_field_that_moved_to_another_struct_is_unreplayable)
{
    expect_refused(TYPE(holds_first), packed("{amount:5 inner:{} list:nil n:0}"), "moved");
    expect_refused(TYPE(holds_first), packed("{inner:{} list:nil n:0 amount:5}"), "moved");
    cr_expect(REPLAYED(holds_first, packed("{other:5 inner:{} list:nil n:0}"))->inner.amount == 0);
}

Test(evolution, nested_structs_change_by_the_same_rules)
{
    holds_first old = { original, (first[]){ original, { 0 } }, 2 };
    const holds_extended *next = REPLAYED(holds_extended, STORED(holds_first, old));
    cr_expect(next->n == 2 && next->list[0].amount == 300 && next->inner.amount == 300);
    cr_expect_str_eq(fingerprint(TYPE(holds_extended), next), fingerprint(TYPE(holds_first), &old));
}

Test(evolution, a_union_may_gain_a_case)
{
    two_cases old = { 2, .u.two = "two" };
    const three_cases *next = REPLAYED(three_cases, STORED(two_cases, old));
    cr_expect_str_eq(next->u.two, "two");
    cr_expect_str_eq(fingerprint(TYPE(three_cases), next), fingerprint(TYPE(two_cases), &old));

    three_cases newer = { 3, .u.three = original };
    const two_cases *back = REPLAYED(two_cases, STORED(three_cases, newer));
    cr_expect(back->tag == 3 && !back->u.two);
}
