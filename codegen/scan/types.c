#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

typedef struct known_record {
    CXCursor first;
    record record;
} known_record;

static bool is_declared_at(const void *known, const void *cursor)
{
    return clang_equalCursors(((const known_record *)known)->first, *(const CXCursor *)cursor);
}

/* What libclang calls an untagged type differs by version; that it sits at its keyword does not. */
static const char *tag_of(CXCursor declaration)
{
    const CXSourceLocation keyword = clang_getRangeStart(clang_getCursorExtent(declaration));
    if (clang_equalLocations(clang_getCursorLocation(declaration), keyword))
        return NULL;
    return take_string(clang_getCursorSpelling(declaration));
}

record *record_at(scanner *scan, CXCursor declaration)
{
    const CXCursor first = clang_getCanonicalCursor(declaration);
    const uint64_t hash = idem_hashtable_mix(clang_hashCursor(first), IDEM_HASHTABLE_SEED);
    const idem_hashtable_slot *const slot =
        idem_hashtable_find(&scan->records, hash, &first, is_declared_at);
    if (slot)
        return &((known_record *)slot->item)->record;

    const bool is_union = first.kind == CXCursor_UnionDecl;
    known_record *const added =
        NEW(known_record, first, { .tag = tag_of(first), .is_union = is_union });
    table_add_item(&scan->records, hash, added);
    return &added->record;
}

static type_kind kind_of(CXType type)
{
    static const type_kind kinds[] = {
        [CXType_Void] = TYPE_VOID,           [CXType_Bool] = TYPE_BOOL,
        [CXType_Char_S] = TYPE_CHAR,         [CXType_Char_U] = TYPE_CHAR,
        [CXType_UChar] = TYPE_BYTE,          [CXType_SChar] = TYPE_INTEGER,
        [CXType_Short] = TYPE_INTEGER,       [CXType_UShort] = TYPE_INTEGER,
        [CXType_Int] = TYPE_INTEGER,         [CXType_UInt] = TYPE_INTEGER,
        [CXType_Long] = TYPE_INTEGER,        [CXType_ULong] = TYPE_INTEGER,
        [CXType_LongLong] = TYPE_INTEGER,    [CXType_ULongLong] = TYPE_INTEGER,
        [CXType_Float] = TYPE_FLOAT,         [CXType_Double] = TYPE_FLOAT,
        [CXType_Enum] = TYPE_ENUM,           [CXType_Pointer] = TYPE_POINTER,
        [CXType_ConstantArray] = TYPE_ARRAY, [CXType_IncompleteArray] = TYPE_ARRAY,
        [CXType_Record] = TYPE_RECORD,
    };
    return (size_t)type.kind < sizeof kinds / sizeof *kinds ? kinds[type.kind] : TYPE_OTHER;
}

static size_t size_of(CXType type)
{
    const long long size = clang_Type_getSizeOf(type);
    return size > 0 ? (size_t)size : 0;
}

static bool is_unsigned(CXType type)
{
    return type.kind >= CXType_Bool && type.kind <= CXType_UInt128;
}

/* Without its const, and as it was written if it is one of parse.c's stand-ins. */
static const char *other_name(CXType type)
{
    static const char *const stand_ins[][2] = {
        { "_BitInt(15)", "_Float16" },
        { "_BitInt(31)", "_Decimal32" },
        { "_BitInt(63)", "_Decimal64" },
        { "_BitInt(127)", "_Decimal128" },
    };
    const char *name = take_string(clang_getTypeSpelling(type));
    if (clang_isConstQualifiedType(type) && starts_with(name, "const "))
        name += strlen("const ");
    for (size_t i = 0; i < sizeof stand_ins / sizeof *stand_ins; i++)
        if (equal(name, stand_ins[i][0]))
            return stand_ins[i][1];
    return name;
}

static const c_type *describe(scanner *scan, CXType type)
{
    c_type *const result =
        NEW(c_type, .kind = kind_of(type), .is_const = clang_isConstQualifiedType(type));
    switch (result->kind) {
    case TYPE_POINTER:
        result->target = scan_type(scan, clang_getPointeeType(type));
        break;
    case TYPE_ARRAY:
        result->target = scan_type(scan, clang_getArrayElementType(type));
        result->is_flexible = clang_getArraySize(type) <= 0;
        result->length = result->is_flexible ? 0 : (size_t)clang_getArraySize(type);
        result->size = size_of(type);
        break;
    case TYPE_RECORD:
        result->record = record_at(scan, clang_getTypeDeclaration(type));
        break;
    case TYPE_ENUM: {
        const CXCursor declaration = clang_getTypeDeclaration(type);
        result->name = tag_of(declaration);
        result->enumeration = scan_enumeration(scan, declaration);
        result->is_unsigned =
            is_unsigned(clang_getCanonicalType(clang_getEnumDeclIntegerType(declaration)));
        result->size = size_of(type);
        break;
    }
    case TYPE_OTHER:
        result->name = other_name(type);
        result->size = type.kind == CXType_FunctionProto || type.kind == CXType_FunctionNoProto
                           ? 0
                           : size_of(type);
        break;
    default:
        result->is_unsigned = is_unsigned(type);
        result->size = size_of(type);
    }
    return result;
}

const c_type *scan_type(scanner *scan, CXType type)
{
    type = clang_getCanonicalType(type);
    if (type.kind > CXType_LastBuiltin || kind_of(type) == TYPE_OTHER)
        return describe(scan, type);
    const c_type **const known = &scan->builtin_types[type.kind][clang_isConstQualifiedType(type)];
    if (!*known)
        *known = describe(scan, type);
    return *known;
}
