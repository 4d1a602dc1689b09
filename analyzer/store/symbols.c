/* Reads with pread() rather than mmap(), so that a file that shrinks cannot raise SIGBUS. */
#include "store/symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_NAME_BYTES 4096
#define SYMBOLS_PER_READ 1024

struct symbol {
    uint64_t address, size;
    uint32_t name_offset;
    char *name; /* read when first asked for: a large library has tens of megabytes of names */
};

struct symbol_table {
    time_t modified_at;
    Elf64_Shdr names;
    VEC(struct symbol) functions; /* by address */
};

static int open_regular(const char *path, struct stat *status)
{
    if (*path != '/' || stat(path, status) || !S_ISREG(status->st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX && pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

static bool find_sections(int fd, Elf64_Shdr *table, Elf64_Shdr *names)
{
    Elf64_Ehdr file;

    if (!read_at(fd, &file, sizeof(file), 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_shentsize != sizeof(Elf64_Shdr))
        return false;

    Elf64_Shdr *sections = xcalloc(file.e_shnum + 1U, sizeof(*sections));
    const Elf64_Shdr *best = NULL;
    if (read_at(fd, sections, file.e_shnum * sizeof(*sections), file.e_shoff))
        for (size_t i = 0; i < file.e_shnum; i++)
            if (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !best))
                best = &sections[i];

    bool found = best && best->sh_link < file.e_shnum && best->sh_entsize == sizeof(Elf64_Sym);
    if (found) {
        *table = *best;
        *names = sections[best->sh_link];
    }
    free(sections);
    return found;
}

static void add_function(struct symbol_table *table, const Elf64_Sym *symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
        symbol->st_size && symbol->st_name < table->names.sh_size)
        vec_push(&table->functions,
                 (struct symbol){symbol->st_value, symbol->st_size, symbol->st_name, NULL});
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->name_offset, b->name_offset);
}

static void read_functions(int fd, struct symbol_table *table)
{
    Elf64_Sym chunk[SYMBOLS_PER_READ];
    Elf64_Shdr section;

    if (!find_sections(fd, &section, &table->names))
        return;
    for (uint64_t done = 0, total = section.sh_size / sizeof(*chunk); done < total;) {
        size_t count = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
        if (!read_at(fd, chunk, count * sizeof(*chunk), section.sh_offset + done * sizeof(*chunk)))
            break;
        for (size_t i = 0; i < count; i++)
            add_function(table, &chunk[i]);
        done += count;
    }
    vec_sort(&table->functions, compare_symbols);
}

static struct symbol_table *table_load(const char *path)
{
    struct symbol_table *table = xcalloc(1, sizeof(*table));
    struct stat status;
    int fd = open_regular(path, &status);

    if (fd >= 0) {
        table->modified_at = status.st_mtime;
        read_functions(fd, table);
        close(fd);
    }
    return table;
}

static struct symbol *function_at(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->functions.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->functions.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;

    struct symbol *before = &table->functions.items[low - 1];
    return address - before->address < before->size ? before : NULL;
}

static char *read_name(const struct symbol_table *table, const char *path, uint32_t offset)
{
    char name[MAX_NAME_BYTES + 1] = "";
    uint64_t left = table->names.sh_size - offset;
    struct stat status;
    int fd = open_regular(path, &status);

    if (fd < 0)
        return NULL;

    bool found = status.st_mtime == table->modified_at &&
                 read_at(fd, name, left < MAX_NAME_BYTES ? left : MAX_NAME_BYTES,
                         table->names.sh_offset + offset);
    close(fd);
    name[strcspn(name, "@")] = '\0'; /* a symbol version */
    return found ? xstrdup(name) : NULL;
}

const char *symbols_find(struct symbols *symbols, const char *path, time_t seen_at,
                         uint64_t address)
{
    bool added;
    uint32_t id = intern_add(&symbols->paths, path, strlen(path), &added);

    if (added)
        vec_push(&symbols->tables, table_load(path));

    const struct symbol_table *table = symbols->tables.items[id - 1];
    struct symbol *function = table->modified_at <= seen_at ? function_at(table, address) : NULL;
    if (!function)
        return NULL;
    if (!function->name)
        function->name = read_name(table, path, function->name_offset);
    return function->name;
}

void symbols_free(struct symbols *symbols)
{
    vec_for_each (table, &symbols->tables) {
        vec_for_each (function, &(*table)->functions)
            free(function->name);
        vec_free(&(*table)->functions);
        free(*table);
    }
    vec_free(&symbols->tables);
    intern_free(&symbols->paths);
}
