#include "helpers/history/store.h"

#include "runtime/base/io.h"
#include "runtime/base/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATABASE "history.db"

enum {
    FORMAT_VERSION = 1,
    STATEMENTS_MAX = 128,
    BUSY_MS = 5000,
    LOG_BYTES_MAX = 4 * 1024 * 1024,
    /* Large pages waste less between small files, but make an empty database larger. */
    LARGE_PAGES_FROM_BYTES = 64 * 1024 * 1024,
};

#define CHANGE_COLUMNS                                                                             \
    "path BLOB NOT NULL, old_mode, old_omission, old_size, old_hash,"                              \
    " new_mode, new_omission, new_size, new_hash"

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE contents(id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, bytes, checksum,"
    " by_client, expires);"
    "CREATE TABLE chunks(id INTEGER PRIMARY KEY, data BLOB);"
    "CREATE TABLE files(folder BLOB, name BLOB, mode, omission, size, hash, inode, modified,"
    " changed, recent, PRIMARY KEY(folder, name)) WITHOUT ROWID;"
    "CREATE TABLE steps(step INTEGER PRIMARY KEY AUTOINCREMENT, last_step, time, session, owner,"
    " details, lines_added, lines_removed);"
    "CREATE TABLE changes(step, " CHANGE_COLUMNS ", PRIMARY KEY(step, path)) WITHOUT ROWID;"
    "PRAGMA user_version = 1;"
    "COMMIT";

static struct {
    char *path;
    uint64_t max_bytes;
    int folder;
    bool is_locked;
    sqlite3 *database;
    ino_t inode;
    unsigned generation;
    char *problem;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } cache[STATEMENTS_MAX];
    size_t cached;
} store = {.folder = -1};

void store_configure(const char *path, uint64_t max_bytes)
{
    store.path = memory_copy_text(path);
    store.max_bytes = max_bytes;
    /* SQLite's temporary files hold paths, and can be too large for /tmp. */
    setenv("SQLITE_TMPDIR", path, 1);
}

uint64_t store_max_bytes(void)
{
    return store.max_bytes;
}

int store_folder(void)
{
    return store.folder;
}

unsigned store_generation(void)
{
    return store.generation;
}

const char *store_problem(void)
{
    return store.problem;
}

void store_fail(const char *format, ...)
{
    if (store.problem == NULL) {
        struct buffer text = {0};
        BUFFER_FORMAT_ARGUMENTS(&text, format);
        store.problem = buffer_finish(&text);
    }
}

static void fail_with_code(int code)
{
    const int error = store.database != NULL ? sqlite3_system_errno(store.database) : 0;
    if (code == SQLITE_FULL || (code == SQLITE_IOERR && (error == ENOSPC || error == EDQUOT))) {
        store_fail("the disk that holds %s is full; free some space", store.path);
    } else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
        store_fail("the history in %s is damaged (%s); `sonbal history --clear` starts a new one",
                   store.path, sqlite3_errmsg(store.database));
    } else {
        store_fail("cannot use the history in %s: %s; check that folder and its disk", store.path,
                   error != 0 ? strerror(error) : sqlite3_errstr(code));
    }
}

static void execute(const char *sql)
{
    const int code =
        store.problem == NULL ? sqlite3_exec(store.database, sql, NULL, NULL, NULL) : SQLITE_OK;
    if (code != SQLITE_OK) {
        fail_with_code(code);
    }
}

static bool open_folder(void)
{
    struct stat named;
    struct stat held;
    if (store.folder >= 0 && stat(store.path, &named) == 0 && fstat(store.folder, &held) == 0 &&
        named.st_ino == held.st_ino && named.st_dev == held.st_dev) {
        return true;
    }
    io_close(&store.folder);
    if (io_make_folders(store.path, S_IRWXU)) {
        store.folder = open(store.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (store.folder < 0) {
        store_fail("cannot make the folder %s: %s; check the state folder and its disk", store.path,
                   strerror(errno));
    }
    return store.folder >= 0;
}

bool store_exists(void)
{
    char *const path = text_format("%s/" DATABASE, store.path);
    const bool exists = !io_is_missing(path);
    free(path);
    return exists;
}

bool store_lock(uint64_t wait_ms)
{
    const uint64_t began = io_now_ms();
    while (open_folder()) {
        if (flock(store.folder, LOCK_EX | LOCK_NB) == 0) {
            store.is_locked = true;
            return true;
        }
        if (errno != EWOULDBLOCK) {
            store_fail("cannot lock %s: %s; keep the state folder on a local disk", store.path,
                       strerror(errno));
            break;
        }
        const uint64_t waited = io_now_ms() - began;
        if (waited >= wait_ms) {
            break;
        }
        poll(NULL, 0, waited < 100 ? 1 : 10);
    }
    return false;
}

/* A statement that stands on a row holds its snapshot of the database. */
static void reset_statements(void)
{
    for (size_t index = 0; index < store.cached; index++) {
        sqlite3_reset(store.cache[index].statement);
    }
}

/* Another process can change the database from here on, so its cached pages go too. */
void store_unlock(void)
{
    reset_statements();
    store.is_locked = false;
    flock(store.folder, LOCK_UN);
}

void store_release_memory(void)
{
    if (store.database != NULL) {
        sqlite3_db_release_memory(store.database);
    }
}

void store_close(void)
{
    while (store.cached > 0) {
        sqlite3_finalize(store.cache[--store.cached].statement);
    }
    sqlite3_close(store.database);
    store.database = NULL;
    free(store.problem);
    store.problem = NULL;
}

static uint64_t log_bytes_max(void)
{
    return size_min(LOG_BYTES_MAX, (size_t)(store.max_bytes / 16));
}

static void prepare_database(void)
{
    sqlite3_busy_timeout(store.database, BUSY_MS);
    const int64_t version = STORE_NUMBER("PRAGMA user_version", "");
    if (version > FORMAT_VERSION) {
        store_fail("the history in %s has the format of a later Sonbal; upgrade, or start a new "
                   "one with `sonbal history --clear`",
                   store.path);
    }
    if (version == 0 && !store.is_locked) {
        store_fail("the history in %s has no checkpoint; check that its disk has space",
                   store.path);
    }
    /* With a write-ahead log, a power cut can lose the last steps, but cannot damage the rest. */
    execute("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
            "PRAGMA wal_autocheckpoint = 0");
    if (version == 0) {
        execute(store.max_bytes >= LARGE_PAGES_FROM_BYTES ? "PRAGMA page_size = 16384"
                                                          : "PRAGMA page_size = 4096");
        execute("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL");
        execute(schema);
        execute("PRAGMA synchronous = NORMAL");
    }
    /* The size in KiB becomes a count of pages, so it comes after the page size. */
    execute("PRAGMA cache_size = -16384");
    execute("CREATE TEMP TABLE net(" CHANGE_COLUMNS ", PRIMARY KEY(path)) WITHOUT ROWID;"
            "CREATE TEMP TABLE plan(" CHANGE_COLUMNS ", PRIMARY KEY(path)) WITHOUT ROWID");
}

bool store_open(void)
{
    struct stat status = {0};
    if (store.problem != NULL || (store.folder < 0 && !open_folder())) {
        return false;
    }
    const bool exists = fstatat(store.folder, DATABASE, &status, 0) == 0;
    if (store.database != NULL && exists && status.st_ino == store.inode) {
        return true;
    }
    store_close();
    store.generation++;
    char *const path = text_format("%s/" DATABASE, store.path);
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    const int code = sqlite3_open_v2(path, &store.database, flags, NULL);
    free(path);
    if (code == SQLITE_OK) {
        prepare_database();
    } else {
        fail_with_code(code);
    }
    fstatat(store.folder, DATABASE, &status, 0);
    store.inode = status.st_ino;
    return store.problem == NULL;
}

bool store_erase(void)
{
    static const char *const names[] = {DATABASE "-wal", DATABASE "-shm", DATABASE, "linked"};
    store_close();
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (!removal_remove(store.folder, names[index]) && errno != ENOENT) {
            store_fail("cannot remove %s/%s: %s; remove it by hand", store.path, names[index],
                       strerror(errno));
        }
    }
    return store.problem == NULL;
}

void store_begin(void)
{
    STORE_RUN("BEGIN", "");
}

bool store_commit(void)
{
    struct stat log;
    reset_statements();
    STORE_RUN("COMMIT", "");
    if (store.problem == NULL && fstatat(store.folder, DATABASE "-wal", &log, 0) == 0 &&
        (uint64_t)log.st_size > log_bytes_max()) {
        /* A reader, such as a diff in a pager, makes this fail until it is done. */
        sqlite3_busy_timeout(store.database, 0);
        sqlite3_wal_checkpoint_v2(store.database, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        sqlite3_busy_timeout(store.database, BUSY_MS);
    }
    return store.problem == NULL;
}

bool store_sync(void)
{
    int log = openat(store.folder, DATABASE "-wal", O_RDONLY | O_CLOEXEC);
    if (log < 0 || fsync(log) != 0) {
        store_fail("cannot save the history in %s: %s; check its disk", store.path,
                   strerror(errno));
    }
    io_close(&log);
    return store.problem == NULL;
}

uint64_t store_used_bytes(void)
{
    const int64_t pages =
        STORE_NUMBER("PRAGMA page_count", "") - STORE_NUMBER("PRAGMA freelist_count", "");
    return (uint64_t)(pages * STORE_NUMBER("PRAGMA page_size", ""));
}

static sqlite3_stmt *prepare(const char *sql)
{
    for (size_t index = 0; index < store.cached; index++) {
        if (store.cache[index].sql == sql) {
            sqlite3_reset(store.cache[index].statement);
            return store.cache[index].statement;
        }
    }
    sqlite3_stmt *statement = NULL;
    const int code = store.cached < STATEMENTS_MAX
                         ? sqlite3_prepare_v2(store.database, sql, -1, &statement, NULL)
                         : SQLITE_INTERNAL;
    if (code != SQLITE_OK) {
        fail_with_code(code);
        return NULL;
    }
    store.cache[store.cached].sql = sql;
    store.cache[store.cached++].statement = statement;
    return statement;
}

static void bind_bytes(sqlite3_stmt *query, int place, struct bytes bytes)
{
    sqlite3_bind_blob64(query, place, bytes.length > 0 ? bytes.data : "", bytes.length,
                        SQLITE_TRANSIENT);
}

/* A zero hash is stored as an empty one. */
static void bind_hash(sqlite3_stmt *query, int place, const struct hash *hash)
{
    const size_t length = hash_equal(hash, &(struct hash){{0}}) ? 0 : HASH_BYTES;
    bind_bytes(query, place, (struct bytes){(const char *)hash->bytes, length});
}

sqlite3_stmt *store_query(const char *sql, const char *types, ...)
{
    sqlite3_stmt *const query = store.problem == NULL ? prepare(sql) : NULL;
    va_list arguments;
    va_start(arguments, types);
    for (int place = 1; query != NULL && *types != '\0'; types++, place++) {
        if (*types == 'i') {
            sqlite3_bind_int64(query, place, va_arg(arguments, int64_t));
        } else if (*types == 't') {
            sqlite3_bind_text(query, place, va_arg(arguments, const char *), -1, SQLITE_TRANSIENT);
        } else if (*types == 'p') {
            bind_bytes(query, place, bytes_of_text(va_arg(arguments, const char *)));
        } else if (*types == 'b') {
            bind_bytes(query, place, va_arg(arguments, struct bytes));
        } else if (*types == 'h') {
            bind_hash(query, place, va_arg(arguments, const struct hash *));
        } else {
            const struct state *const state = va_arg(arguments, const struct state *);
            sqlite3_bind_int64(query, place++, state->mode);
            sqlite3_bind_int64(query, place++, state->omission);
            sqlite3_bind_int64(query, place++, (int64_t)state->size);
            bind_hash(query, place, &state->hash);
        }
    }
    va_end(arguments);
    return query;
}

bool store_next(sqlite3_stmt *query)
{
    const int code = store.problem == NULL ? sqlite3_step(query) : SQLITE_DONE;
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        fail_with_code(code);
    }
    return code == SQLITE_ROW;
}

int64_t store_number_of(sqlite3_stmt *query)
{
    const int64_t number = store_next(query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return number;
}

const char *store_text(sqlite3_stmt *query, int column)
{
    const unsigned char *const text = sqlite3_column_text(query, column);
    return text != NULL ? (const char *)text : "";
}

struct bytes store_bytes(sqlite3_stmt *query, int column)
{
    const char *const data = sqlite3_column_blob(query, column);
    return (struct bytes){data != NULL ? data : "", (size_t)sqlite3_column_bytes(query, column)};
}

struct hash store_hash(sqlite3_stmt *query, int column)
{
    struct hash hash = {{0}};
    const struct bytes stored = store_bytes(query, column);
    memcpy(hash.bytes, stored.data, size_min(stored.length, HASH_BYTES));
    return hash;
}

struct state store_state(sqlite3_stmt *query, int first_column)
{
    const unsigned omission = (unsigned)sqlite3_column_int(query, first_column + 1);
    return (struct state){
        .mode = (uint32_t)sqlite3_column_int(query, first_column),
        .omission = omission < OMISSION_COUNT ? (enum omission)omission : OMISSION_UNREADABLE,
        .size = (uint64_t)sqlite3_column_int64(query, first_column + 2),
        .hash = store_hash(query, first_column + 3),
    };
}

struct change store_change(sqlite3_stmt *query)
{
    return (struct change){store_text(query, 0), store_state(query, 1), store_state(query, 5)};
}

int64_t store_meta(const char *key)
{
    return STORE_NUMBER("SELECT value FROM meta WHERE key = ?", "t", key);
}

void store_set_meta(const char *key, int64_t value)
{
    STORE_RUN("REPLACE INTO meta VALUES(?, ?)", "ti", key, value);
}
