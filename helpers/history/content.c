#include "helpers/history/content.h"

#include "helpers/history/retention.h"
#include "helpers/history/store.h"
#include "runtime/base/io.h"
#include "runtime/files/operation.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <time.h>
#include <zstd.h>

enum {
    CHUNK_BYTES = 1024 * 1024,
    SMALL_BYTES_MAX = 64 * 1024,
    COMPRESSION_LEVEL = 1,
    SET_ASIDE_SECONDS = 24 * 60 * 60
};

/* Where bytes go as they are read. Each of the first two is optional. */
struct sink {
    struct buffer *memory;
    int file;
    struct sha256_ctx digest;
};

static struct buffer plain;
static struct buffer packed;
static ZSTD_CCtx *compressor;

void content_release_memory(void)
{
    ZSTD_freeCCtx(compressor);
    compressor = NULL;
    buffer_free(&plain);
    buffer_free(&packed);
}

static struct sink sink_open(struct buffer *memory, int file)
{
    struct sink sink = {.memory = memory, .file = file};
    sha256_init(&sink.digest);
    return sink;
}

static bool sink_add(struct sink *sink, struct bytes bytes)
{
    sha256_update(&sink->digest, bytes.length, (const uint8_t *)bytes.data);
    if (sink->memory != NULL) {
        buffer_append(sink->memory, bytes.data, bytes.length);
    }
    return sink->file < 0 || io_write_all(sink->file, bytes.data, bytes.length);
}

static struct hash sink_close(struct sink *sink)
{
    struct hash hash;
    sha256_digest(&sink->digest, HASH_BYTES, hash.bytes);
    return hash;
}

static struct hash hash_of(struct bytes bytes)
{
    struct sink sink = sink_open(NULL, -1);
    sink_add(&sink, bytes);
    return sink_close(&sink);
}

struct hash content_fingerprint(const struct file_record *record)
{
    /* The first number keeps it from being the hash of some small file. */
    const int64_t facts[] = {INT64_C(0x536f6e62616cfffe), record->inode,
                             (int64_t)record->state.size, record->modified_ns};
    return hash_of((struct bytes){(const char *)facts, sizeof facts});
}

/* Fills `plain` with the chunk at `offset` of a file that is read up to `size`. */
static bool read_chunk(int file, uint64_t offset, uint64_t size)
{
    buffer_cut(&plain, 0);
    return file_read_at(file, offset, size - offset < CHUNK_BYTES ? size - offset : CHUNK_BYTES,
                        &plain);
}

static bool pour_file(int file, uint64_t size, struct sink *sink)
{
    for (uint64_t offset = 0; offset < size; offset += CHUNK_BYTES) {
        if (!read_chunk(file, offset, size) || !sink_add(sink, buffer_bytes(&plain))) {
            return false;
        }
        if (plain.length < CHUNK_BYTES) {
            break;
        }
    }
    return true;
}

bool content_is_kept(const struct hash *hash)
{
    return STORE_NUMBER("SELECT 1 FROM contents WHERE hash = ?", "h", hash) != 0;
}

static struct bytes compress(struct bytes bytes)
{
    compressor = compressor != NULL ? compressor : ZSTD_createCCtx();
    const size_t room = ZSTD_compressBound(bytes.length);
    char *const output = buffer_reserve(&packed, room);
    const size_t length = compressor != NULL
                              ? ZSTD_compressCCtx(compressor, output, room, bytes.data,
                                                  bytes.length, COMPRESSION_LEVEL)
                              : 0;
    if (length == 0 || ZSTD_isError(length)) {
        memory_exhausted();
    }
    return (struct bytes){output, length};
}

static int64_t next_id(void)
{
    return STORE_NUMBER("SELECT max(id) FROM contents", "") + 1;
}

static void add_chunk(int64_t id, int64_t number, struct bytes data)
{
    STORE_RUN("INSERT INTO chunks VALUES(?, ?)", "ib", id * CHUNKS_MAX + number, data);
}

/* This row comes after the chunks, so that making room for those cannot collect it. */
static void add_content(int64_t id, const struct hash *hash, uint64_t stored_bytes)
{
    STORE_RUN("INSERT INTO contents(id, hash, bytes) VALUES(?, ?, ?)", "ihi", id, hash,
              (int64_t)stored_bytes);
}

void content_keep_bytes(struct bytes bytes, struct state *state)
{
    state->hash = hash_of(bytes);
    if (content_is_kept(&state->hash)) {
        return;
    }
    const struct bytes data = compress(bytes);
    if (retention_take_room(data.length > SMALL_BYTES_MAX ? ROOM_LARGE_CONTENT : ROOM_SMALL_CONTENT,
                            data.length)) {
        const int64_t id = next_id();
        add_chunk(id, 0, data);
        add_content(id, &state->hash, data.length);
    } else {
        state->omission = OMISSION_NO_ROOM;
    }
}

/* The file may have changed since it was hashed, so the hash of what is stored replaces that. */
static void keep_chunks(int file, struct state *state)
{
    struct sink sink = sink_open(NULL, -1);
    const int64_t id = next_id();
    const int64_t count = (int64_t)((state->size + CHUNK_BYTES - 1) / CHUNK_BYTES);
    uint64_t stored_bytes = 0;
    for (int64_t number = 0; number < count && state->omission == OMISSION_NONE; number++) {
        if (!read_chunk(file, (uint64_t)number * CHUNK_BYTES, state->size)) {
            state->omission = OMISSION_UNREADABLE;
            break;
        }
        sink_add(&sink, buffer_bytes(&plain));
        const struct bytes data = compress(buffer_bytes(&plain));
        stored_bytes += data.length;
        /* No history is given up for a file that would not fit an empty store. */
        const bool is_hopeless =
            number == 0 && data.length * (state->size / CHUNK_BYTES) > store_max_bytes();
        if (number >= CHUNKS_MAX || is_hopeless ||
            !retention_take_room(ROOM_LARGE_CONTENT, data.length)) {
            state->omission = OMISSION_NO_ROOM;
        } else {
            add_chunk(id, number, data);
        }
    }
    if (state->omission == OMISSION_NONE) {
        state->hash = sink_close(&sink);
    }
    if (state->omission == OMISSION_NONE && !content_is_kept(&state->hash)) {
        add_content(id, &state->hash, stored_bytes);
    } else {
        retention_remove_chunks(id);
    }
}

void content_keep_file(int file, struct state *state)
{
    struct sink sink = sink_open(NULL, -1);
    const bool is_small = state->size <= CHUNK_BYTES;
    if (is_small ? !read_chunk(file, 0, state->size) : !pour_file(file, state->size, &sink)) {
        state->omission = OMISSION_UNREADABLE;
    } else if (is_small) {
        content_keep_bytes(buffer_bytes(&plain), state);
    } else {
        state->hash = sink_close(&sink);
        if (!content_is_kept(&state->hash)) {
            keep_chunks(file, state);
        }
    }
}

/* Gives `source` a second name if it `may_link`, or copies it there. Returns that file, or -1. */
static int link_or_copy(int source, int folder, const char *name, bool may_link)
{
    unlinkat(folder, name, 0);
    if (may_link && system_name_file(source, folder, name)) {
        return fcntl(source, F_DUPFD_CLOEXEC, 0);
    }
    int copy = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct sink sink = sink_open(NULL, copy);
    struct stat status;
    if (copy >= 0 && (fstat(source, &status) != 0 ||
                      !pour_file(source, (uint64_t)status.st_size, &sink) || fsync(copy) != 0)) {
        const int error = errno;
        unlinkat(folder, name, 0);
        io_close(&copy);
        errno = error;
    }
    return copy;
}

static bool checksum_of(int file, struct hash *checksum)
{
    struct stat status;
    struct sink sink = sink_open(NULL, -1);
    const bool was_read =
        fstat(file, &status) == 0 && pour_file(file, (uint64_t)status.st_size, &sink);
    *checksum = sink_close(&sink);
    return was_read;
}

/* `expires` is 0 for never. */
static bool add_link(int file, const struct hash *hash, const struct hash *checksum, bool by_client,
                     int64_t expires)
{
    char *const name = retention_linked_name(hash);
    struct stat status = {0};
    mkdirat(store_folder(), "linked", S_IRWXU);
    int linked = link_or_copy(file, store_folder(), name, true);
    const bool added = linked >= 0 && fstat(linked, &status) == 0;
    if (added) {
        STORE_RUN("REPLACE INTO contents(hash, bytes, checksum, by_client, expires)"
                  " VALUES(?, ?, ?, ?, nullif(?, 0))",
                  "hihii", hash, (int64_t)status.st_size, checksum, (int64_t)by_client, expires);
        retention_note_link();
    }
    io_close(&linked);
    free(name);
    return added;
}

void content_link_pack(int file, bool by_client, struct state *state)
{
    if (!checksum_of(file, &state->hash)) {
        state->omission = OMISSION_UNREADABLE;
    } else if (!content_is_kept(&state->hash) &&
               !add_link(file, &state->hash, &state->hash, by_client, 0)) {
        state->omission = OMISSION_NO_ROOM;
    }
}

bool content_set_aside(int file, const struct hash *hash)
{
    struct hash checksum;
    return checksum_of(file, &checksum) &&
           add_link(file, hash, &checksum, false, (int64_t)time(NULL) + SET_ASIDE_SECONDS);
}

static bool pour_chunks(const struct hash *hash, struct sink *sink)
{
    static ZSTD_DCtx *context;
    context = context != NULL ? context : ZSTD_createDCtx();
    if (context == NULL) {
        memory_exhausted();
    }
    const int64_t id = STORE_NUMBER("SELECT id FROM contents WHERE hash = ?", "h", hash);
    sqlite3_stmt *const rows = store_query("SELECT data FROM chunks WHERE id >= ? AND id < ?", "ii",
                                           id * CHUNKS_MAX, (id + 1) * CHUNKS_MAX);
    buffer_cut(&plain, 0);
    char *const output = buffer_reserve(&plain, CHUNK_BYTES);
    while (store_next(rows)) {
        const struct bytes data = store_bytes(rows, 0);
        const size_t length =
            ZSTD_decompressDCtx(context, output, CHUNK_BYTES, data.data, data.length);
        if (!ZSTD_isError(length) && !sink_add(sink, (struct bytes){output, length})) {
            return false;
        }
    }
    const struct hash found = sink_close(sink);
    errno = EBADMSG;
    return hash_equal(&found, hash);
}

/* Returns false if the content is not a linked one. Otherwise `*file` is its descriptor, or -1 if
 * it is damaged: a command can have written to it through its name in the project. */
static bool open_linked(const struct hash *hash, int *file)
{
    sqlite3_stmt *const row = store_query(
        "SELECT checksum FROM contents WHERE hash = ? AND checksum NOT NULL", "h", hash);
    if (!store_next(row)) {
        return false;
    }
    const struct hash expected = store_hash(row, 0);
    struct hash found;
    char *const name = retention_linked_name(hash);
    *file = openat(store_folder(), name, O_RDONLY | O_CLOEXEC);
    if (*file < 0 || !checksum_of(*file, &found) || !hash_equal(&found, &expected)) {
        io_close(file);
        errno = EBADMSG;
    }
    free(name);
    sqlite3_reset(row);
    return true;
}

void content_forget_if_rewritten(const struct hash *hash)
{
    if (STORE_NUMBER("SELECT checksum != hash FROM contents WHERE hash = ?", "h", hash) == 0) {
        return;
    }
    char *const name = retention_linked_name(hash);
    struct stat status;
    int file = -1;
    if (fstatat(store_folder(), name, &status, 0) == 0) {
        const struct file_record record = files_record_of(&status);
        const struct hash fingerprint = content_fingerprint(&record);
        if (!hash_equal(&fingerprint, hash) && open_linked(hash, &file) && file < 0) {
            STORE_RUN("DELETE FROM contents WHERE hash = ?", "h", hash);
            unlinkat(store_folder(), name, 0);
        }
    }
    io_close(&file);
    free(name);
}

bool content_load(const struct hash *hash, struct buffer *bytes)
{
    int linked = -1;
    struct sink sink = sink_open(bytes, -1);
    if (!open_linked(hash, &linked)) {
        return pour_chunks(hash, &sink);
    }
    const bool loaded = linked >= 0 && pour_file(linked, BUFFER_MAX / 2, &sink);
    io_close(&linked);
    return loaded;
}

int content_restore(const struct hash *hash, int folder, const char *name)
{
    int linked = -1;
    if (open_linked(hash, &linked)) {
        /* A file that is known by its fingerprint keeps that only if it keeps its inode. */
        const bool keeps_inode =
            STORE_NUMBER("SELECT checksum != hash FROM contents WHERE hash = ?", "h", hash) != 0;
        const int restored = linked >= 0 ? link_or_copy(linked, folder, name, keeps_inode) : -1;
        io_close(&linked);
        return restored;
    }
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct sink sink = sink_open(NULL, file);
    if (file >= 0 && !pour_chunks(hash, &sink)) {
        io_close(&file);
    }
    return file;
}
