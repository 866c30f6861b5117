#include "base/exports.h"

#include <stddef.h>

#include "base/cell.h"

enum { NOT_THE_DEFAULT_VERSION = 0x8000 };

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const uint32_t *gnu_hash;
    const ElfW(Word) * old_hash;
};

PCNTR_UNCHECKED static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const char *own = tables->names + tables->symbols[index].st_name;
    while (*name && *name == *own)
        name++, own++;
    return *name == *own && tables->symbols[index].st_shndx != SHN_UNDEF &&
           !(tables->versions && tables->versions[index] & NOT_THE_DEFAULT_VERSION);
}

/* The table has four words, a filter, the buckets, and a word for each hashed symbol whose lowest bit ends its bucket.
 */
PCNTR_UNCHECKED static uint32_t search_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t *table = tables->gnu_hash;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t at = table[0] ? buckets[hash % table[0]] : 0; at;) {
        uint32_t link = buckets[table[0] + at - table[1]];
        if ((link | 1) == (hash | 1) && defines(tables, at, name))
            return at;
        at = link & 1 ? 0 : at + 1;
    }
    return 0;
}

/* The table has the numbers of buckets and of symbols, the buckets, and each symbol's successor in its bucket. */
PCNTR_UNCHECKED static uint32_t search_old_hash(const struct tables *tables, const char *name)
{
    const ElfW(Word) *table = tables->old_hash;
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t at = table[0] ? table[2 + hash % table[0]] : 0;
    while (at && !defines(tables, at, name))
        at = table[2 + table[0] + at];
    return at;
}

PCNTR_UNCHECKED static const void *table_of(ElfW(Addr) bias, const ElfW(Dyn) * entry, ElfW(Sxword) tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    /* The loader has added the bias, unless the section is read-only. */
    return entry->d_tag == tag ? (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0)) : NULL;
}

PCNTR_UNCHECKED const ElfW(Sym) * pcntr_export_of(ElfW(Addr) bias, const ElfW(Dyn) * dynamic, const char *name)
{
    struct tables tables = {table_of(bias, dynamic, DT_SYMTAB), table_of(bias, dynamic, DT_STRTAB),
                            table_of(bias, dynamic, DT_VERSYM), table_of(bias, dynamic, DT_GNU_HASH),
                            table_of(bias, dynamic, DT_HASH)};
    if (!tables.symbols || !tables.names || !(tables.gnu_hash || tables.old_hash))
        return NULL;
    uint32_t index = tables.gnu_hash ? search_gnu_hash(&tables, name) : search_old_hash(&tables, name);
    return index ? &tables.symbols[index] : NULL;
}
