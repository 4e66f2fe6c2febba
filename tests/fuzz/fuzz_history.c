/* The history's helper. The input is a request on a line, two bytes that pick a cell of the store,
 * and that cell's new value. Whatever the store holds, reading it and planning an undo leave the
 * project alone, and a client gets one result. Any other input is git's index, in which a changed
 * mode is never taken for a refresh. */
#include "tests/fuzz/fuzz.h"

#include "helpers/history/access.h"
#include "helpers/history/actions.h"
#include "helpers/history/checkpoint.h"
#include "helpers/history/content.h"
#include "helpers/history/git.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "tests/unit/core_rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *table, *column, *order;
} cells[] = {
    {"changes", "path", "step, path"},
    {"changes", "old_mode", "step, path"},
    {"changes", "new_mode", "step, path"},
    {"changes", "old_omission", "step, path"},
    {"changes", "old_size", "step, path"},
    {"changes", "old_hash", "step, path"},
    {"steps", "details", "step"},
    {"steps", "last_step", "step"},
    {"steps", "owner", "step"},
    {"steps", "time", "step"},
    {"chunks", "data", "id"},
    {"contents", "checksum", "id"},
    {"files", "name", "folder, name"},
    {"files", "mode", "folder, name"},
    {"meta", "value", "key"},
};

static struct {
    int root;
    char *printed;
    char *database;
    struct buffer saved; /* The database, with two steps. */
} scene;

void fake_confine_writes(const char *root, const char *stores);
void fake_confine_writes(const char *root, const char *stores)
{
    (void)root;
    (void)stores;
}

/* These take the place of libc's, since waiting for the disk would be most of a run. */
int fsync(int fd)
{
    return fd >= 0 ? 0 : -1;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static void take_step(const char *name, const char *text)
{
    char *const path = text_format("%s/project/%s", core_rig.folder, name);
    fuzz_save(path, bytes_of_text(text));
    REQUIRE(access_for_writing());
    STORE_RUN("UPDATE steps SET owner = ?", "i", (int64_t)OWNER_CLIENT);
    store_unlock();
    free(path);
}

void fuzz_prepare(void)
{
    core_rig_open();
    char *const root = text_format("%s/project", core_rig.folder);
    char *const store = text_format("%s/history/project", core_rig.folder);
    scene.printed = text_format("%s/printed", core_rig.folder);
    json_t *const project =
        json_pack("{s:s,s:s,s:i,s:i,s:i}", "root", root, "store", store, "max_bytes", 1 << 24,
                  "max_file_bytes", 1 << 20, "max_read_bytes", 1 << 20);
    REQUIRE(io_make_folders(root, 0700));
    checkpoint_prepare(project, true);
    take_step("a", "one\ntwo\n");
    take_step("a", "one\nthree\n");
    take_step("package.json", "{\"scripts\": {}}");
    store_close();
    scene.root = checkpoint_open_root();
    scene.database = text_format("%s/history.db", store);
    REQUIRE(io_read_file(AT_FDCWD, scene.database, 0, BUFFER_MAX, &scene.saved));
    json_decref(project);
    free(store);
    free(root);
}

/* A value of up to four bytes is a number. */
static void spoil(unsigned cell, unsigned row, struct bytes value)
{
    const size_t at = cell % COUNT_OF(cells);
    char *const sql = text_format(
        "UPDATE OR REPLACE %s SET %s = ? WHERE (%s) IN (SELECT %s FROM %s LIMIT 1 OFFSET %u)",
        cells[at].table, cells[at].column, cells[at].order, cells[at].order, cells[at].table, row);
    sqlite3 *database = NULL;
    sqlite3_stmt *update = NULL;
    int32_t number = 0;
    memcpy(&number, value.data, size_min(value.length, sizeof number));
    fuzz_save(scene.database, buffer_bytes(&scene.saved));
    REQUIRE(sqlite3_open(scene.database, &database) == SQLITE_OK &&
            sqlite3_prepare_v2(database, sql, -1, &update, NULL) == SQLITE_OK);
    if (value.length <= sizeof number) {
        sqlite3_bind_int(update, 1, number);
    } else {
        sqlite3_bind_blob(update, 1, value.data, (int)value.length, SQLITE_STATIC);
    }
    REQUIRE(sqlite3_step(update) == SQLITE_DONE);
    sqlite3_finalize(update);
    sqlite3_close(database);
    free(sql);
}

static void run(int (*action)(const json_t *request), const json_t *request)
{
    REQUIRE(freopen(scene.printed, "w+", stdout) != NULL);
    action(request);
    if (store_problem() != NULL || !store_commit()) {
        store_close();
    }
    store_unlock();
}

static void try_index(struct bytes index)
{
    struct state states[2] = {{.mode = S_IFREG, .size = index.length},
                              {.mode = S_IFREG, .size = index.length}};
    struct buffer other = {0};
    /* This byte is the last of the first entry's mode, whatever the version. */
    enum { MODE_OFFSET = 39, COUNT_OFFSET = 11 };
    if (index.length > MODE_OFFSET && index.data[COUNT_OFFSET] != 0) {
        fuzz_save(scene.database, buffer_bytes(&scene.saved));
        REQUIRE(store_open());
        store_begin();
        buffer_append(&other, index.data, index.length);
        other.data[MODE_OFFSET] ^= 1;
        content_keep_bytes(index, &states[0]);
        content_keep_bytes(buffer_bytes(&other), &states[1]);
        REQUIRE(!git_index_is_refreshed(".git/index", &states[0], &states[1]));
        store_close();
    }
    buffer_free(&other);
}

void fuzz_one(struct bytes input)
{
    const struct bytes whole = input;
    const struct bytes line = fuzz_line(&input);
    json_t *request = json_loadb(line.data, line.length, 0, NULL);
    if (!json_is_object(request)) {
        json_decref(request);
        try_index(whole);
        return;
    }
    const unsigned cell = fuzz_byte(&input);
    const unsigned row = fuzz_byte(&input) % 4;
    struct buffer file = {0};
    json_object_set_new(request, "dry_run", json_true());
    spoil(cell, row, input);
    run(action_list_changes, request);
    rewind(stdout);
    json_t *const result = json_loadf(stdout, 0, NULL);
    REQUIRE(json_is_string(json_object_get(json_object_get(result, "fields"), "status")));
    run(action_history, request);
    run(action_diff, request);
    run(action_undo, request);
    running_leave();
    store_close();
    store_unlock();
    REQUIRE(io_read_file(scene.root, "a", 0, BUFFER_MAX, &file) &&
            bytes_equal(buffer_bytes(&file), bytes_of_text("one\nthree\n")));
    buffer_free(&file);
    json_decref(result);
    json_decref(request);
}
