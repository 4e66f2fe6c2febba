#include "runtime/sandbox/written.h"

#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "sonbal-written 1\n"

enum {
    FILE_BYTES_MAX = 16 * 1024 * 1024,
    LINE_BYTES = 17,
    /* Past this, the older half is forgotten. */
    RECORD_BYTES_MAX = 64 * 1024 * LINE_BYTES,
};

static struct {
    char *path;
    void *digests; /* For tsearch. */
    size_t count;
    /* Of the record, as far as it is known here. */
    uint64_t inode;
    size_t size;
} written;

uint64_t written_digest(struct bytes contents)
{
    /* FNV-1a is enough: to aim at a secret's digest, a command would have to know the secret. */
    uint64_t digest = TEXT_HASH_START;
    for (size_t index = 0; index < contents.length; index++) {
        if (contents.data[index] != '\r') {
            digest = (digest ^ (unsigned char)contents.data[index]) * UINT64_C(0x100000001b3);
        }
    }
    return digest;
}

bool written_read(const char *path, struct buffer *contents, uint64_t *digest)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return false;
    }
    bool is_read = false;
    if (S_ISLNK(status.st_mode)) {
        const ssize_t length = readlink(path, buffer_reserve(contents, PATH_MAX), PATH_MAX);
        is_read = length > 0;
        buffer_commit(contents, is_read ? (size_t)length : 0);
    } else if (S_ISREG(status.st_mode) && status.st_size <= FILE_BYTES_MAX) {
        is_read = io_read_file(AT_FDCWD, path, O_NOFOLLOW, FILE_BYTES_MAX, contents);
    }
    /* A file that holds a path must not vouch for a link to it. */
    *digest = written_digest(buffer_bytes(contents)) + S_ISLNK(status.st_mode);
    return is_read;
}

static int compare_digests(const void *first, const void *second)
{
    const uint64_t one = *(const uint64_t *)first;
    const uint64_t other = *(const uint64_t *)second;
    return (one > other) - (one < other);
}

bool written_has(uint64_t digest)
{
    return tfind(&digest, &written.digests, compare_digests) != NULL;
}

static void forget_all(void)
{
    while (written.digests != NULL) {
        /* A node starts with its key. */
        uint64_t *const digest = *(uint64_t **)written.digests;
        tdelete(digest, &written.digests, compare_digests);
        free(digest);
    }
    written.count = 0;
}

static void keep(uint64_t digest)
{
    if (written_has(digest)) {
        return;
    }
    /* Only a record that cannot be written lets so many gather. */
    if (written.count++ > 2 * RECORD_BYTES_MAX / LINE_BYTES) {
        forget_all();
    }
    uint64_t *const kept = memory_allocate(sizeof *kept);
    *kept = digest;
    if (tsearch(kept, &written.digests, compare_digests) == NULL) {
        memory_exhausted();
    }
}

static void read_record(void)
{
    struct buffer text = {0};
    forget_all();
    if (io_read_file(AT_FDCWD, written.path, O_NOFOLLOW, 2 * (size_t)RECORD_BYTES_MAX, &text) &&
        text_starts_with(buffer_text(&text), HEADING)) {
        for (const char *end = strchr(text.data, '\n'); end != NULL; end = strchr(end + 1, '\n')) {
            if (strspn(end + 1, "0123456789abcdef") == LINE_BYTES - 1) {
                keep(strtoull(end + 1, NULL, 16));
            }
        }
    }
    buffer_free(&text);
}

bool written_load(const char *path)
{
    struct stat status = {0};
    if (written.path == NULL) {
        written.path = memory_copy_text(path);
    }
    if (stat(path, &status) != 0 ||
        (status.st_ino == written.inode && (size_t)status.st_size == written.size)) {
        return false;
    }
    written.inode = status.st_ino;
    written.size = (size_t)status.st_size;
    read_record();
    return true;
}

/* A digest that another server appends meanwhile is lost, and its file is then hidden. */
static void keep_newer_half(void)
{
    struct buffer text = {0};
    struct buffer kept = {0};
    io_read_file(AT_FDCWD, written.path, O_NOFOLLOW, 2 * (size_t)RECORD_BYTES_MAX, &text);
    const char *const middle = strchr(buffer_text(&text) + text.length / 2, '\n');
    buffer_printf(&kept, HEADING "%s", middle != NULL ? middle + 1 : "");
    locked_file_publish(written.path, buffer_bytes(&kept));
    buffer_free(&kept);
    buffer_free(&text);
}

void written_add(uint64_t digest)
{
    if (written_has(digest)) {
        return;
    }
    keep(digest);
    int file =
        written.path != NULL
            ? open(written.path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)
            : -1;
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0) {
        char *const line =
            text_format("%s%016" PRIx64 "\n", status.st_size == 0 ? HEADING : "", digest);
        if (io_write_all(file, line, strlen(line)) && (size_t)status.st_size == written.size) {
            written.inode = status.st_ino;
            written.size += strlen(line);
        }
        free(line);
        if (status.st_size > RECORD_BYTES_MAX) {
            keep_newer_half();
        }
    }
    io_close(&file);
}
