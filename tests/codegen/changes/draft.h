/* Random types, each as two builds have it, and C for them. Nothing here knows the lock's rules. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum build { BEFORE, AFTER } build;

typedef enum leaf { INTEGER, BOOLEAN, FLOAT, DOUBLE, ENUM, TEXT, STRING, STRUCT, LEAVES } leaf;
typedef enum holder { PLAIN, IN_UNION, OPTIONAL, ARRAY, COUNTED_ARRAY, LIST, HOLDERS } holder;

typedef struct form {
    bool is_absent;
    leaf leaf;
    unsigned bits; /* of an integer; one that C has no type for makes a bit-field */
    bool is_signed;
    unsigned size;     /* of text, or the number of enumerators */
    unsigned inserted; /* an enumerator more, before this one; 0: none */
    holder holder;
    unsigned length; /* of an array, or a union's case */
    unsigned usual;
    bool is_scope;
    bool is_renamed;
    bool keeps_name;
} form;

enum { FIELDS_MAX = 4, DRAFTS_MAX = 64, SAMPLES = 4 };

/* A field, or a command or a result as a whole. */
typedef struct draft {
    unsigned trial, id;
    form in[2];
    struct draft *fields[FIELDS_MAX];
    unsigned field_count;
} draft;

/* Every name of trial 7 starts with "t7_". */
typedef struct trial {
    draft drafts[DRAFTS_MAX]; /* the command, the result, and their fields */
    unsigned count;
} trial;

unsigned pick(uint64_t *random, unsigned choices);

/* A command and a result, with one or two changes. */
void trial_draw(trial *made, unsigned number, uint64_t *random);

void write_declarations(FILE *out, const trial *of, build in);

/*
 * The handler, and `tN_sample(command, result, number)`. That fills in the command as a client
 * would for one request, which BEFORE can always hold. BEFORE fills in the result too; AFTER
 * returns whether it has those values.
 */
void write_samples(FILE *out, const trial *of, build in);
