#include "frames/method.h"

#include "core/peek.h"

/* Offsets in 3.9 and 3.10. */
enum {
    CODE_LOCAL_COUNT = 28,
    CODE_VARIABLE_NAMES = 72,
    CODE_CELL_NAMES = 88,
    FUNCTION_CODE_3_9 = 16,
    FUNCTION_CODE_3_10 = 48,
    CELL_CONTENT = 16,
    TUPLE_SIZE = 16,
    TUPLE_ITEMS = 24,
    TYPE_NAME = 24,
    TYPE_DICTIONARY = 264,
    TYPE_ANCESTORS = 344,
    DICTIONARY_KEYS = 32,
    KEYS_SLOT_COUNT = 8,
    KEYS_ENTRY_COUNT = 32,
    KEYS_SLOTS = 40,
};

enum {
    MAX_ANCESTORS = 32,
    MAX_MEMBERS = 1024,
    MAX_CELLS = 16,
};

/* The first item of a tuple, or 0. */
static uintptr_t first_item(uintptr_t tuple)
{
    return peek_pointer(tuple + TUPLE_SIZE) ? peek_pointer(tuple + TUPLE_ITEMS) : 0;
}

/* Names are interned, so their addresses will do. */
static uintptr_t find_member(uintptr_t type, uintptr_t name)
{
    static struct {
        uintptr_t hash, key, value;
    } entries[MAX_MEMBERS];
    uintptr_t keys = peek_pointer(peek_pointer(type + TYPE_DICTIONARY) + DICTIONARY_KEYS);
    size_t slots = peek_pointer(keys + KEYS_SLOT_COUNT);
    size_t count = peek_pointer(keys + KEYS_ENTRY_COUNT);
    size_t size = peek(keys + KEYS_SLOTS + slots * (slots <= UINT8_MAX ? 1 : 2), entries,
                       (count < MAX_MEMBERS ? count : MAX_MEMBERS) * sizeof *entries);
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].key == name)
            return entries[i].value;
    return 0;
}

/* A decorator hides the function, so failing that it is the nearest class to have the name. */
static uintptr_t find_definer(const struct python_layout *layout, uintptr_t type, uintptr_t code)
{
    uintptr_t name = peek_pointer(code + layout->code_name);
    size_t function_code = layout->minor_version == 9 ? FUNCTION_CODE_3_9 : FUNCTION_CODE_3_10;
    uintptr_t ancestors = peek_pointer(type + TYPE_ANCESTORS), nearest = 0;
    size_t count = peek_pointer(ancestors + TUPLE_SIZE);
    for (size_t i = 0; i < count && i < MAX_ANCESTORS; i++) {
        uintptr_t ancestor = peek_pointer(ancestors + TUPLE_ITEMS + i * sizeof ancestor);
        uintptr_t member = find_member(ancestor, name);
        if (member && peek_pointer(member + function_code) == code)
            return ancestor;
        if (member && !nearest)
            nearest = ancestor;
    }
    return nearest;
}

/* One that an inner function uses has moved into a cell, and those follow the locals. */
static uintptr_t first_argument(const struct python_layout *layout, uintptr_t frame, uintptr_t code,
                                uintptr_t name)
{
    uintptr_t locals = frame + layout->frame_locals, argument = peek_pointer(locals);
    uintptr_t names = argument ? 0 : peek_pointer(code + CODE_CELL_NAMES);
    size_t cells = names ? peek_pointer(names + TUPLE_SIZE) : 0;
    for (size_t i = 0; i < cells && i < MAX_CELLS; i++) {
        if (peek_pointer(names + TUPLE_ITEMS + i * sizeof name) != name)
            continue;
        size_t slot = (uint32_t)peek_pointer(code + CODE_LOCAL_COUNT) + i;
        argument = peek_pointer(peek_pointer(locals + slot * sizeof name) + CELL_CONTENT);
    }
    return argument;
}

size_t method_read_class(const struct python_layout *layout, uintptr_t frame, uintptr_t code,
                         char *text, size_t capacity, bool *came_too_late)
{
    uintptr_t variable = first_item(peek_pointer(code + CODE_VARIABLE_NAMES));
    layout_read_text(layout, variable, text, capacity);
    bool is_of_class = strcmp(text, "cls") == 0;
    if (!is_of_class && strcmp(text, "self") != 0)
        return 0;
    uintptr_t argument = first_argument(layout, frame, code, variable);
    *came_too_late =
        !argument || !layout_is_mark(layout, (uint8_t)peek_pointer(frame + layout->frame_mark));
    uintptr_t type = is_of_class ? argument : peek_pointer(argument + OBJECT_TYPE);
    uintptr_t definer = find_definer(layout, type, code);
    size_t size = definer ? peek(peek_pointer(definer + TYPE_NAME), text, capacity - 1) : 0;
    size_t length = strnlen(text, size);
    /* A class loses its members before its name is freed. */
    if (length == size || !find_member(definer, peek_pointer(code + layout->code_name)))
        return 0;
    text[length] = '.';
    return length + 1;
}
