#include "job/plugin/declaration.h"

#include <elf.h>
#include <string.h>

#include "decoding/plugin/description.h"

static const char symbol_name[] = "sheaf_rule";

/* Copies `size` bytes from `offset` past `base`; false if the file ends before them. */
static bool take(const struct buffer *file, uint64_t base, uint64_t offset, size_t size, void *out)
{
    if (base > file->size || offset > file->size - base || size > file->size - base - offset) {
        return false;
    }
    memcpy(out, file->data + base + offset, size);
    return true;
}

static bool take_section(const struct buffer *file, const Elf64_Ehdr *header, uint64_t index,
                         Elf64_Shdr *out)
{
    return index < header->e_shnum &&
           take(file, header->e_shoff, index * sizeof *out, sizeof *out, out);
}

static bool find_symbol_table(const struct buffer *file, const Elf64_Ehdr *header, Elf64_Shdr *out)
{
    for (uint64_t i = 0; take_section(file, header, i, out); i++) {
        if (out->sh_type == SHT_DYNSYM) {
            return true;
        }
    }
    return false;
}

static bool find_symbol(const struct buffer *file, const Elf64_Ehdr *header, Elf64_Sym *out)
{
    Elf64_Shdr table;
    Elf64_Shdr names;
    if (!find_symbol_table(file, header, &table) ||
        !take_section(file, header, table.sh_link, &names)) {
        return false;
    }

    for (uint64_t at = 0; at < table.sh_size && take(file, table.sh_offset, at, sizeof *out, out);
         at += sizeof *out) {
        char name[sizeof symbol_name];
        if (out->st_shndx != SHN_UNDEF &&
            take(file, names.sh_offset, out->st_name, sizeof name, name) &&
            memcmp(name, symbol_name, sizeof name) == 0) {
            return true;
        }
    }
    return false;
}

/* The first `size` bytes of the symbol's value. */
static bool take_value(const struct buffer *file, const Elf64_Ehdr *header, const Elf64_Sym *symbol,
                       size_t size, void *out)
{
    Elf64_Shdr section;
    return take_section(file, header, symbol->st_shndx, &section) &&
           section.sh_type == SHT_PROGBITS && size <= symbol->st_size &&
           take(file, section.sh_offset, symbol->st_value - section.sh_addr, size, out);
}

bool declaration_read(const struct buffer *file, struct sheaf_rule *out, struct error *error)
{
    Elf64_Ehdr header;
    if (!take(file, 0, 0, sizeof header, &header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) {
        return error_set(error, ERROR_BAD_INPUT,
                         "it is not a 64-bit shared library; build one with cc -shared -fPIC");
    }

    Elf64_Sym symbol;
    *out = (struct sheaf_rule){0};
    if (!find_symbol(file, &header, &symbol) ||
        !take_value(file, &header, &symbol, sizeof out->version, &out->version)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "it defines no constant `struct sheaf_rule sheaf_rule`, or is cut short");
    }
    if (out->version != SHEAF_PLUGIN_VERSION) {
        return error_set(error, ERROR_BAD_INPUT,
                         "it was built for version %u of the interface, but this Sheaf has version "
                         "%d; build it again with this Sheaf's sheaf_plugin.h, and with .version = "
                         "SHEAF_PLUGIN_VERSION",
                         out->version, SHEAF_PLUGIN_VERSION);
    }
    if (symbol.st_size != sizeof *out ||
        !take_value(file, &header, &symbol, offsetof(struct sheaf_rule, apply), out)) {
        return error_set(error, ERROR_BAD_INPUT, "its sheaf_rule is not that of sheaf_plugin.h");
    }
    return description_check(out, error);
}
