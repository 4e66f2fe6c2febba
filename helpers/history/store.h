/* A project's history on disk: its folder, its lock and its SQLite database. docs/history-store.md
 * has the format.
 *
 * The first failure is remembered, and every later statement then does nothing and gives no row. So
 * check store_problem before you act on what a statement did not find. */
#ifndef HELPERS_HISTORY_STORE_H
#define HELPERS_HISTORY_STORE_H

#include "helpers/history/state.h"
#include "runtime/base/buffer.h"

#include <sqlite3.h>

/* Names the folder, and its bound in bytes. It opens nothing. */
void store_configure(const char *path, uint64_t max_bytes);
uint64_t store_max_bytes(void);

/* Whether the folder holds a database. */
bool store_exists(void);

/* Makes the folder if it is missing, and takes the lock that every writer holds. Returns false if
 * that fails, which is a problem, or if `wait_ms` passes first, which is none. */
bool store_lock(uint64_t wait_ms);
void store_unlock(void);

/* Frees the cache of the database's pages. */
void store_release_memory(void);

/* The open folder, after store_lock or store_open. */
int store_folder(void);

/* Opens the database, or makes it, which needs the lock. Does nothing if the open one is still the
 * one at its path. Returns false after a problem. */
bool store_open(void);

/* Changes whenever store_open opens the database anew. */
unsigned store_generation(void);

/* Drops what was not committed, and forgets the problem. */
void store_close(void);

/* With the lock: removes all that is stored. Returns false after a problem. */
bool store_erase(void);

/* The cause and the cure of the first failure, or NULL. */
const char *store_problem(void);
void store_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* A transaction. store_commit returns whether there has been no problem. */
void store_begin(void);
bool store_commit(void);

/* Returns whether all that was committed is now on the disk. */
bool store_sync(void);

/* The bytes of the database that are in use. */
uint64_t store_used_bytes(void);

/* Binds a statement, and gives NULL after a problem. `sql` is a literal, since the statement is
 * cached by its address; so one statement cannot be used inside its own loop. Each letter of
 * `types` stands for an argument: i is an int64_t, t is text or NULL, p is a path, b is a struct
 * bytes, h points to a struct hash, and s points to a struct state, which fills four parameters. */
sqlite3_stmt *store_query(const char *sql, const char *types, ...);

/* Moves to the next row, or returns false. */
bool store_next(sqlite3_stmt *query);

/* Gives the first column of the first row, or 0, and resets the statement. */
int64_t store_number_of(sqlite3_stmt *query);

#define STORE_NUMBER(...) store_number_of(store_query(__VA_ARGS__))
#define STORE_RUN(...) ((void)store_number_of(store_query(__VA_ARGS__)))

/* Columns of the current row. Text and bytes are valid until the statement moves. */
const char *store_text(sqlite3_stmt *query, int column);
struct bytes store_bytes(sqlite3_stmt *query, int column);
struct hash store_hash(sqlite3_stmt *query, int column);
struct state store_state(sqlite3_stmt *query, int first_column);

/* A row that starts with a path and two states. */
struct change store_change(sqlite3_stmt *query);

/* A number in the table `meta`, which is 0 until it is set. */
int64_t store_meta(const char *key);
void store_set_meta(const char *key, int64_t value);

#endif
