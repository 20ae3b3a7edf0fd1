#include "base/text.h"
#include "scan/scanner.h"

#include <string.h>

static bool same_cursor(const void *cursor, const void *other)
{
    return clang_equalCursors(*(const CXCursor *)cursor, *(const CXCursor *)other);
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
    const size_t hash = clang_hashCursor(first);
    record *found = table_find(&scan->records, hash, &first, same_cursor);
    if (found)
        return found;

    found = NEW(record);
    found->tag = tag_of(first);
    found->is_union = first.kind == CXCursor_UnionDecl;
    CXCursor *const key = NEW(CXCursor);
    *key = first;
    table_add(&scan->records, hash, key, found);
    return found;
}

static type_kind kind_of(CXType type)
{
    switch (type.kind) {
    case CXType_Void:
        return TYPE_VOID;
    case CXType_Bool:
        return TYPE_BOOL;
    case CXType_Char_S:
    case CXType_Char_U:
        return TYPE_CHAR;
    case CXType_UChar:
        return TYPE_BYTE;
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
    case CXType_LongLong:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
    case CXType_ULongLong:
        return TYPE_INTEGER;
    case CXType_Enum:
        return TYPE_ENUM;
    case CXType_Float:
    case CXType_Double:
        return TYPE_FLOAT;
    case CXType_Pointer:
        return TYPE_POINTER;
    case CXType_ConstantArray:
    case CXType_IncompleteArray:
        return TYPE_ARRAY;
    case CXType_Record:
        return TYPE_RECORD;
    default:
        return TYPE_OTHER;
    }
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

static const c_type *describe(scanner *scan, CXType type)
{
    c_type *const result = NEW(c_type);
    result->kind = kind_of(type);
    result->is_const = clang_isConstQualifiedType(type);

    switch (result->kind) {
    case TYPE_POINTER:
        result->target = scan_type(scan, clang_getPointeeType(type));
        break;
    case TYPE_ARRAY:
        result->target = scan_type(scan, clang_getArrayElementType(type));
        result->is_flexible = clang_getArraySize(type) <= 0;
        result->size = size_of(type);
        break;
    case TYPE_RECORD:
        result->record = record_at(scan, clang_getTypeDeclaration(type));
        break;
    case TYPE_ENUM: {
        const CXCursor declaration = clang_getTypeDeclaration(type);
        result->name = tag_of(declaration);
        result->is_unsigned =
            is_unsigned(clang_getCanonicalType(clang_getEnumDeclIntegerType(declaration)));
        result->size = size_of(type);
        break;
    }
    case TYPE_OTHER:
        result->name = take_string(clang_getTypeSpelling(type));
        if (result->is_const && starts_with(result->name, "const "))
            result->name += strlen("const ");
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
    if (type.kind > CXType_LastBuiltin)
        return describe(scan, type);
    const c_type **const known = &scan->builtin_types[type.kind][clang_isConstQualifiedType(type)];
    if (!*known)
        *known = describe(scan, type);
    return *known;
}
