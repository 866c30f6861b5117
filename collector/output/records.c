#include "collector/output/records.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cell.h"
#include "base/io.h"
#include "base/log.h"
#include "collector/output/files.h"

#define BEFORE_CHECKSUM "\n{\"crc32\":\""
#define UNCHECKED BEFORE_CHECKSUM "00000000\","
#define OWNER "\"pe\":%d,\"part\":\"%s\""

enum { HEAD_SIZE = 128, CHECKSUM_DIGITS = 8 };

static struct pcntr_text line;

/* As zlib has it, which is too much to load into every job for this. */
static uint32_t crc32_of(const char *bytes, size_t size)
{
    static uint32_t table[256];
    for (uint32_t byte = table[255] ? 256 : 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
        table[byte] = remainder;
    }
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++)
        crc = crc >> 8 ^ table[(crc ^ (unsigned char)bytes[at]) & 0xff];
    return ~crc;
}

static bool make_line(const struct pcntr_record *record, int pe, const struct pcntr_text *value)
{
    char head[HEAD_SIZE];
    snprintf(head, sizeof head, UNCHECKED OWNER ",\"version\":%" PRIu64 ",\"value\":", pe, record->part,
             record->version);
    pcntr_text_clear(&line);
    pcntr_text_add(&line, head);
    pcntr_text_bytes(&line, value->data, value->size);
    pcntr_text_add(&line, "}\n");
    if (line.failed || value->failed)
        return false;
    uint32_t crc = crc32_of(line.data + strlen(UNCHECKED), line.size - strlen(UNCHECKED) - 1);
    snprintf(head, sizeof head, "%08" PRIx32, crc);
    memcpy(line.data + strlen(BEFORE_CHECKSUM), head, CHECKSUM_DIGITS);
    return true;
}

/* Puts spaces after the line, up to `size`. */
static bool pad_line(size_t size)
{
    char *room = pcntr_text_room(&line, size - line.size);
    if (room)
        memset(room, ' ', size - line.size);
    return room;
}

static bool overwrite_slot(struct pcntr_slot *slot, struct pcntr_shared_file *file)
{
    size_t size = pcntr_max(line.size, slot->used);
    if (line.size > slot->capacity || pcntr_shared_has_lost(file, &slot->mark) || !pad_line(size))
        return false;
    slot->used = size;
    if (!pcntr_shared_overwrite(file, slot->mark.offset, line.data, size, &slot->mark))
        return false;
    slot->used = line.size;
    return true;
}

/* A record that has outgrown a slot is likely to go on growing, and doubling keeps the waste lowest then. */
static bool append_slot(struct pcntr_record *record, struct pcntr_slot *slot, struct pcntr_shared_file *file)
{
    size_t capacity = line.size + pcntr_max(line.size / 4, record->spare_bytes);
    if (line.size > slot->capacity)
        capacity = pcntr_max(capacity, 2 * slot->capacity);
    if (!pad_line(capacity) || pcntr_shared_append(file, line.data, capacity, &slot->mark) < capacity)
        return false;
    slot->capacity = slot->mark.size ? capacity : 0;
    slot->used = line.size;
    record->file_bytes += capacity;
    return true;
}

static bool write_line(struct pcntr_record *record, struct pcntr_shared_file *file)
{
    struct pcntr_slot *older = &record->slots[!record->newest];
    if (overwrite_slot(older, file) || append_slot(record, older, file)) {
        record->newest = !record->newest;
        return true;
    }
    pcntr_report_write_error(file->path);
    /* A full disk has no room for a new slot, but the newest version's may do. */
    return overwrite_slot(&record->slots[record->newest], file);
}

bool pcntr_record_write(struct pcntr_record *record, struct pcntr_shared_file *file, int pe,
                        const struct pcntr_text *value)
{
    record->version++;
    bool has_line = make_line(record, pe, value);
    if (!has_line)
        pcntr_warn_out_of_memory();
    bool written = has_line && write_line(record, file);
    pcntr_text_release(&line);
    return written;
}

bool pcntr_record_was_lost(struct pcntr_record *record, struct pcntr_shared_file *file)
{
    if (!pcntr_shared_has_lost(file, &record->slots[record->newest].mark))
        return false;
    memset(record->slots, 0, sizeof record->slots);
    record->file_bytes = 0;
    return true;
}

bool pcntr_record_exists(const char *path, int pe, const char *part)
{
    char owner[HEAD_SIZE];
    size_t length = (size_t)snprintf(owner, sizeof owner, OWNER, pe, part);
    int descriptor = pcntr_open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool found = pcntr_search_file(descriptor, 0, owner, length) >= 0;
    pcntr_close(descriptor);
    return found;
}
