#include "draft.h"

unsigned pick(uint64_t *random, unsigned choices)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*random >> 33) % choices;
}

static void draw_leaf(form *of, uint64_t *random, bool may_nest)
{
    static const unsigned widths[] = { 5, 8, 16, 24, 32, 64 };
    of->leaf = pick(random, 3) == 0 ? INTEGER : (leaf)pick(random, may_nest ? LEAVES : STRUCT);
    of->bits = widths[pick(random, sizeof widths / sizeof *widths)];
    of->is_signed = pick(random, 2);
    of->size = 2 + pick(random, 3);
}

static void draw_holder(form *of, uint64_t *random)
{
    of->holder = pick(random, 2) ? PLAIN : (holder)pick(random, HOLDERS);
    of->length = 1 + pick(random, 3);
}

/* Drop what C or idem-gen would refuse whatever came before. */
static void make_valid(form *of)
{
    if (of->holder != PLAIN && of->bits % 8 != 0)
        of->bits = 8;
    if (of->holder != PLAIN && of->bits == 24)
        of->bits = 32;
    if (of->holder > IN_UNION || of->leaf > DOUBLE)
        of->usual = 0;
    if (of->leaf == BOOLEAN)
        of->usual = of->usual != 0;
    of->is_scope &= of->holder == PLAIN && of->leaf == INTEGER && !of->is_absent;
}

static draft *add_draft(trial *to, unsigned number)
{
    draft *const added = &to->drafts[to->count];
    *added = (draft){ .trial = number, .id = to->count++ };
    return added;
}

static void draw_fields(trial *in, draft *of, unsigned depth, uint64_t *random)
{
    for (unsigned left = 1 + pick(random, FIELDS_MAX - 1 - depth); left > 0; left--) {
        draft *const field = of->fields[of->field_count++] = add_draft(in, of->trial);
        draw_leaf(&field->in[BEFORE], random, depth < 2);
        draw_holder(&field->in[BEFORE], random);
        field->in[BEFORE].usual = pick(random, 6) == 0 ? 3 : 0;
        make_valid(&field->in[BEFORE]);
        field->in[AFTER] = field->in[BEFORE];
        if (field->in[BEFORE].leaf == STRUCT)
            draw_fields(in, field, depth + 1, random);
    }
}

static bool is_in_command(const trial *in, const draft *field)
{
    for (unsigned i = 0; i < in->drafts[0].field_count; i++)
        if (in->drafts[0].fields[i] == field)
            return true;
    return false;
}

static void change(trial *in, draft *field, uint64_t *random)
{
    form *const after = &field->in[AFTER];
    switch (pick(random, 12)) {
    case 0:
        field->in[BEFORE].is_absent = !after->is_absent;
        after->usual = 5 * pick(random, 2);
        break;
    case 1:
        after->is_absent = !field->in[BEFORE].is_absent;
        break;
    case 2:
        after->is_renamed = true;
        after->keeps_name = pick(random, 2);
        break;
    case 3:
        after->usual = 5 * pick(random, 2);
        break;
    case 4:
        after->is_scope = is_in_command(in, field);
        break;
    case 5:
    case 6:
        draw_holder(after, random);
        break;
    case 7:
        after->length = 1 + pick(random, 4);
        after->size = 2 + pick(random, 4);
        after->inserted = pick(random, 3);
        break;
    case 8: /* its nearest kin */
        after->bits = after->bits == 64 ? 32 : 64;
        after->leaf = after->leaf == TEXT || after->leaf == FLOAT      ? after->leaf + 1
                      : after->leaf == STRING || after->leaf == DOUBLE ? after->leaf - 1
                                                                       : after->leaf;
        break;
    default:
        if (after->leaf != STRUCT)
            draw_leaf(after, random, false);
    }
    make_valid(after);
}

void trial_draw(trial *made, unsigned number, uint64_t *random)
{
    made->count = 0;
    for (int i = 0; i < 2; i++) {
        draft *const whole = add_draft(made, number);
        whole->in[BEFORE].leaf = whole->in[AFTER].leaf = STRUCT;
    }
    draw_fields(made, &made->drafts[0], 0, random);
    draw_fields(made, &made->drafts[1], 0, random);
    for (unsigned left = 1 + pick(random, 2); left > 0; left--)
        change(made, &made->drafts[2 + pick(random, made->count - 2)], random);
}
