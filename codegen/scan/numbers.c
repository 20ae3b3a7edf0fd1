/* What the lock file needs to know of a number's type, and its canonical form does not show. */
#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

/* Each of these is a `long` on some targets, and yet has 64 bits on all. */
static const char *const fixed_names[] = {
    "int64_t",       "uint64_t", "int_least64_t", "uint_least64_t", "int_fast64_t",
    "uint_fast64_t", "intmax_t", "uintmax_t",     "off64_t",        NULL,
};

static const char *const varying_names[] = {
    "size_t",       "ssize_t",       "ptrdiff_t", "intptr_t", "uintptr_t",    "time_t",
    "suseconds_t",  "clock_t",       "off_t",     "ino_t",    "dev_t",        "nlink_t",
    "blksize_t",    "blkcnt_t",      "rlim_t",    "mode_t",   "int_fast16_t", "uint_fast16_t",
    "int_fast32_t", "uint_fast32_t", NULL,
};

bool scan_is_long(CXType type)
{
    for (;;) {
        if (type.kind == CXType_Typedef) {
            const CXCursor declaration = clang_getTypeDeclaration(type);
            const char *name = take_string(clang_getCursorSpelling(declaration));
            name += strspn(name, "_");
            if (is_one_of(name, fixed_names))
                return false;
            if (is_one_of(name, varying_names))
                return true;
            type = clang_getTypedefDeclUnderlyingType(declaration);
        } else if (type.kind == CXType_Elaborated) {
            type = clang_Type_getNamedType(type);
        } else if (type.kind == CXType_Pointer) {
            type = clang_getPointeeType(type);
        } else if (type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray) {
            type = clang_getArrayElementType(type);
        } else if (type.kind != clang_getCanonicalType(type).kind) {
            type = clang_getCanonicalType(type);
        } else {
            return type.kind == CXType_Long || type.kind == CXType_ULong;
        }
    }
}

typedef struct known_enumeration {
    CXCursor first;
    scanner *scan;
    enumeration enumeration;
} known_enumeration;

static bool is_declared_at(const void *known, const void *cursor)
{
    return clang_equalCursors(((const known_enumeration *)known)->first, *(const CXCursor *)cursor);
}

static enum CXChildVisitResult add_enumerator(CXCursor child, CXCursor parent, CXClientData data)
{
    known_enumeration *const known = data;
    if (child.kind != CXCursor_EnumConstantDecl)
        return CXChildVisit_Continue;
    const enum CXTypeKind base = clang_getCanonicalType(clang_getEnumDeclIntegerType(parent)).kind;
    LIST_APPEND(known->enumeration.enumerators,
                NEW(enumerator, .name = take_string(clang_getCursorSpelling(child)),
                    .value = base >= CXType_Bool && base <= CXType_UInt128
                                 ? (int64_t)clang_getEnumConstantDeclUnsignedValue(child)
                                 : clang_getEnumConstantDeclValue(child),
                    .place = place_of(known->scan, child)));
    return CXChildVisit_Continue;
}

/* How libclang spells an enum that has no name differs by version, but is never an identifier. */
static const char *name_of(scanner *scan, CXType type, enumeration *of)
{
    const char *name = take_string(clang_getTypeSpelling(type));
    if (starts_with(name, "enum "))
        name += strlen("enum ");
    const bool is_fit = *name && !strpbrk(name, "(: ") && !table_add(&scan->enum_names, name, of);
    return is_fit || of->enumerators.count == 0 ? name : of->enumerators.items[0]->name;
}

const enumeration *scan_enumeration(scanner *scan, CXCursor declaration)
{
    const CXCursor first = clang_getCanonicalCursor(declaration);
    const uint64_t hash = idem_hashtable_mix(clang_hashCursor(first), IDEM_HASHTABLE_SEED);
    const idem_hashtable_slot *const slot =
        idem_hashtable_find(&scan->enumerations, hash, &first, is_declared_at);
    if (slot)
        return &((known_enumeration *)slot->item)->enumeration;

    known_enumeration *const added = NEW(known_enumeration, .first = first, .scan = scan);
    table_add_item(&scan->enumerations, hash, added);
    clang_visitChildren(clang_getCursorDefinition(declaration), add_enumerator, added);
    added->enumeration.name = name_of(scan, clang_getCursorType(first), &added->enumeration);
    added->enumeration.place = place_of(scan, declaration);
    return &added->enumeration;
}
