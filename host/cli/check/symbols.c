#include "host/cli/check/symbols.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TABLE_BYTES_MAX = 256 * 1024 * 1024 };

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Sym) elf_symbol;

/* Returns the bytes, with a NUL after them, for free(); or NULL. */
static void *read_part(int file, uint64_t offset, uint64_t size)
{
    if (size > TABLE_BYTES_MAX) {
        return NULL;
    }
    void *const part = memory_zeroed((size_t)size + 1);
    if (pread(file, part, (size_t)size, (off_t)offset) != (ssize_t)size) {
        free(part);
        return NULL;
    }
    return part;
}

static bool add_names(int file, const elf_section *table, const elf_section *text,
                      struct strings *names)
{
    elf_symbol *const symbols = read_part(file, table->sh_offset, table->sh_size);
    char *const words = read_part(file, text->sh_offset, text->sh_size);
    const bool readable = symbols != NULL && words != NULL;
    for (size_t index = 0; readable && index < table->sh_size / sizeof *symbols; index++) {
        const elf_symbol *const symbol = &symbols[index];
        const char *const name = symbol->st_name < text->sh_size ? words + symbol->st_name : "";
        /* A leading underscore is the toolchain's, except in the "_Z" of a C++ name. */
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
            ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && (name[0] != '_' || name[1] == 'Z')) {
            strings_add(names, name);
        }
    }
    free(symbols);
    free(words);
    return readable;
}

bool symbols_exported(const char *path, struct strings *names)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    errno = 0;
    elf_header *const header = read_part(file, 0, sizeof *header);
    const size_t count = header != NULL ? header->e_shnum : 0;
    elf_section *const sections =
        count > 0 ? read_part(file, header->e_shoff, count * sizeof *sections) : NULL;
    bool found = false;
    for (size_t index = 0; sections != NULL && !found && index < count; index++) {
        const elf_section *const section = &sections[index];
        found = section->sh_type == SHT_DYNSYM && section->sh_link < count &&
                add_names(file, section, &sections[section->sh_link], names);
    }
    free(sections);
    free(header);
    io_close(&file);
    return found;
}
