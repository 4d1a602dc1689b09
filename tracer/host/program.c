#include "host/program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Null unless a library that was loaded with the program defines them. */
extern __attribute__((weak, visibility("default"))) void cuInit(void), cudaMalloc(void);

static bool has_section(int fd, const char *name)
{
    Elf64_Ehdr header;
    Elf64_Shdr table;
    char names[2048];
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        pread(fd, &table, sizeof table,
              (off_t)(header.e_shoff + header.e_shstrndx * sizeof table)) != sizeof table ||
        table.sh_type != SHT_STRTAB)
        return false;
    size_t size = table.sh_size < sizeof names ? table.sh_size : sizeof names;
    ssize_t got = pread(fd, names, size, (off_t)table.sh_offset);
    return got > 0 && memmem(names, got, name, strlen(name) + 1);
}

bool program_is_built_for_cuda(void)
{
    if (cuInit || cudaMalloc)
        return true;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = has_section(fd, ".nv_fatbin");
    close(fd);
    return found;
}
