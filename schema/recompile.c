#include "schema/recompile.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS
#define COUNT(table) (sizeof(table) / sizeof *(table))

enum {
    PATH_CAPACITY = 200,
    MAX_POSITION_DIGITS = 2
};

/* A guard that begins with `opening` goes on with the variable that it checks. */
static const struct form {
    const char *opening, *aspect;
    enum recompile_change change;
    bool has_key; /* before the variable */
} forms[] = {
    {"expected type of '", "type", RECOMPILE_TYPE},
    {"___check_type_id(", "type", RECOMPILE_TYPE},
    {"type(", "type", RECOMPILE_TYPE},
    {"___check_obj_id(", "identity", RECOMPILE_OBJECT},
    {"Cache line invalidated because ", "identity", RECOMPILE_OBJECT},
    {"len(", "length", RECOMPILE_CONTENTS},
    {"dict.__len__(", "length", RECOMPILE_CONTENTS},
    {"___tuple_iterator_len(", "length", RECOMPILE_CONTENTS},
    {"IndexError on ", "length", RECOMPILE_CONTENTS},
    {"KeyError on ", "keys", RECOMPILE_CONTENTS},
    {"___dict_contains(", "keys", RECOMPILE_CONTENTS, .has_key = true},
    {"set.__contains__(", "items", RECOMPILE_CONTENTS},
    {"___dict_version(", "keys", RECOMPILE_CONTENTS},
    {"list(dict.keys(", "keys", RECOMPILE_CONTENTS},
    {"list(", "keys", RECOMPILE_CONTENTS},
    {"hasattr(", "attributes", RECOMPILE_CONTENTS},
    {"getattr failed on source ", "attributes", RECOMPILE_CONTENTS},
    {"Duplicate tensors found: [\"", "aliasing", RECOMPILE_OBJECT},
    {"___as_tensor(", "value", RECOMPILE_VALUE},
};

/* Keys may be data. These are PyTorch's own words, and those of these dictionaries are names. */
static const char *const known_keys[] = {"lr",       "betas",     "eps",    "weight_decay",
                                         "momentum", "input_ids", "labels", "attention_mask"};
static const char *const tables_of_names[] = {"kwargs", "_modules", "_parameters", "_buffers"};

static const char *const global_states[] = {
    "grad_mode", "autocast", "num_threads", "default_dtype", "deterministic_algorithms",
    "allow_tf32"};

static bool skip(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

static size_t name_length(const char *text)
{
    return strspn(text, DIGITS) ? 0 : strspn(text, NAME_CHARACTERS);
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

/* The length of the string or whole number that `text` begins with, or 0. */
static size_t literal_length(const char *text)
{
    if (*text != '\'' && *text != '"')
        return strspn(text, "-" DIGITS);
    size_t length = 1;
    while (text[length] && text[length] != *text)
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : 0;
}

static bool may_keep_key(const char *key, size_t length, const char *table, size_t table_length)
{
    if (*key != '\'')
        return length <= MAX_POSITION_DIGITS && *key != '"';
    for (const char *const *word = known_keys; word < known_keys + COUNT(known_keys); word++)
        if (is_word(key + 1, length - 2, *word))
            return true;
    for (const char *const *word = tables_of_names; word < tables_of_names + COUNT(tables_of_names);
         word++)
        if (is_word(table, table_length, *word))
            return strspn(key + 1, NAME_CHARACTERS) == length - 2;
    return false;
}

static void append(char path[PATH_CAPACITY], const char *text, size_t length)
{
    size_t used = strlen(path);
    snprintf(path + used, PATH_CAPACITY - used, "%.*s", (int)length, text);
}

/* Reads a variable with its attributes and subscripts, up to any call. Returns what follows. */
static const char *read_path(const char *text, char path[PATH_CAPACITY])
{
    bool in_scope = skip(&text, "L['") || skip(&text, "G['");
    const char *name = text;
    size_t length = name_length(name);
    *path = '\0';
    text += length;
    if (!length || (in_scope ? !skip(&text, "']") : *text == '('))
        return "";
    append(path, name, length);
    for (;;) {
        if (*text == '.' && (length = name_length(name = text + 1)) && name[length] != '(') {
            append(path, text, length + 1);
            text = name + length;
        } else if (*text == '[') {
            size_t key = literal_length(text + 1);
            bool is_literal = key && text[key + 1] == ']';
            if (is_literal && may_keep_key(text + 1, key, name, length))
                append(path, text, key + 2);
            else
                append(path, "[...]", strlen("[...]"));
            if (!is_literal)
                return "]";
            text += key + 2;
            length = 0;
        } else {
            return text;
        }
    }
}

static enum recompile_change describe_tensor(const char *text, char *reason, size_t capacity)
{
    char path[PATH_CAPACITY], what[8], index[24], expected[24], actual[24];
    skip(&text, "___from_numpy(");
    text = read_path(text, path);
    skip(&text, ")");
    if (sscanf(text, "' %7[a-z] mismatch at index %23[0-9]. expected %23[0-9], actual %23[0-9]",
               what, index, expected, actual) == 4) {
        snprintf(reason, capacity, "tensor '%s' %s mismatch at index %s. expected %s, actual %s",
                 path, what, index, expected, actual);
        return RECOMPILE_SHAPE;
    }
    /* Ranks, and the names of dtypes. */
    if (sscanf(text, "' %7[a-z] mismatch. expected %23[A-Za-z0-9_:], actual %23[A-Za-z0-9_:]", what,
               expected, actual) == 3) {
        snprintf(reason, capacity, "tensor '%s' %s mismatch. expected %s, actual %s", path, what,
                 expected, actual);
        return strcmp(what, "rank") == 0 ? RECOMPILE_SHAPE : RECOMPILE_TENSOR;
    }
    const char *change = skip(&text, "' requires_grad")   ? "requires_grad mismatch"
                         : skip(&text, "' dispatch key")  ? "changed its device, layout or mode"
                         : skip(&text, "' Tensor device") ? "changed its device"
                                                          : "changed";
    snprintf(reason, capacity, "tensor '%s' %s", *path ? path : "...", change);
    return RECOMPILE_TENSOR;
}

static enum recompile_change describe_mode(const char *text, char *reason, size_t capacity)
{
    const char *changed = "a global setting";
    for (const char *const *state = global_states; state < global_states + COUNT(global_states);
         state++)
        if (strncmp(text, *state, strlen(*state)) == 0)
            changed = *state;
    snprintf(reason, capacity, "%s changed", changed);
    return RECOMPILE_MODE;
}

/* A guard without an opening compares: `n == 5`, `2 <= x.size()[0]`. */
static struct form read_comparison(const char *text, char path[PATH_CAPACITY])
{
    do
        text += strspn(text, " ()<=>*+-" DIGITS);
    while (skip(&text, "Eq(") || skip(&text, "Ne(") || skip(&text, "Mod("));
    text = read_path(text, path);
    if (skip(&text, ".size(") || skip(&text, ".stride(") || skip(&text, ".storage_offset("))
        return (struct form){NULL, "shape", RECOMPILE_SHAPE};
    text += strspn(text, " ");
    if (skip(&text, "is None") || skip(&text, "is not None"))
        return (struct form){NULL, "type", RECOMPILE_TYPE};
    if (skip(&text, "is ") || (*text && strchr("=!<>%*+-/)],#", *text)))
        return (struct form){NULL, "value", RECOMPILE_VALUE};
    *path = '\0';
    return (struct form){0};
}

static struct form read_check(const char *text, char path[PATH_CAPACITY])
{
    skip(&text, "not ");
    for (const struct form *form = forms; form < forms + COUNT(forms); form++)
        if (skip(&text, form->opening)) {
            text += form->has_key ? literal_length(text) : 0;
            if (!form->has_key || skip(&text, ", "))
                read_path(text, path);
            return *form;
        }
    return read_comparison(text, path);
}

enum recompile_change recompile_describe(const char *guard, char reason[RECOMPILE_REASON_CAPACITY])
{
    const char *after_id = guard + strspn(guard, "!/_" DIGITS);
    if (skip(&after_id, ": "))
        guard = after_id;
    if (skip(&guard, "tensor '"))
        return describe_tensor(guard, reason, RECOMPILE_REASON_CAPACITY);
    if (skip(&guard, "GLOBAL_STATE changed: ") || skip(&guard, "___check_global_state"))
        return describe_mode(guard, reason, RECOMPILE_REASON_CAPACITY);

    char path[PATH_CAPACITY] = "";
    struct form form = read_check(guard, path);
    if (!form.aspect) {
        snprintf(reason, RECOMPILE_REASON_CAPACITY, "a guard failed");
        return RECOMPILE_OTHER;
    }
    snprintf(reason, RECOMPILE_REASON_CAPACITY, "the %s of %s changed", form.aspect,
             *path ? path : "an input");
    return form.change;
}
