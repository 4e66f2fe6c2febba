#include "helpers/history/checkpoint.h"

#include "helpers/history/confine.h"
#include "helpers/history/coverage.h"
#include "helpers/history/pending.h"
#include "helpers/history/public_files.h"
#include "helpers/history/retention.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"
#include "runtime/base/name.h"
#include "runtime/base/path.h"
#include "runtime/base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { OVERLAPS_MAX = 8, HIDDEN_PATHS_MAX = 10000 };

void checkpoint_prepare(const json_t *project, bool may_start_store)
{
    char *const path = project_decode(json_object_get(project, "store"));
    struct rlimit files;
    /* A scan holds two descriptors for each level of folders. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    umask(S_IRWXG | S_IRWXO);
    signals_prepare();
    store_configure(path, (uint64_t)project_number(project, "max_bytes"));
    coverage_configure(project);
    public_files_configure(project);
    public_files_refresh();
    /* The store's own folder can be removed and made again, so its parent is what stays open. */
    char *const stores = path_parent(path);
    if (!may_start_store || io_make_folders(stores, S_IRWXU)) {
        confine_writes(coverage_root(), stores);
    }
    free(stores);
    free(path);
}

int checkpoint_open_root(void)
{
    const int root = scan_open_folder(AT_FDCWD, coverage_root());
    if (root < 0) {
        store_fail("cannot open the project %s: %s; put the folder back", coverage_root(),
                   strerror(errno));
    }
    return root;
}

/* The path in a row that starts with a folder and a name. The caller frees it. */
static char *path_in_row(sqlite3_stmt *row)
{
    struct buffer path = {0};
    buffer_append_text(&path, store_text(row, 0));
    files_push_name(&path, store_text(row, 1));
    return buffer_finish(&path);
}

void checkpoint_follow_hidden_links(void)
{
    sqlite3_stmt *const rows = store_query("SELECT folder, name FROM files WHERE mode & ? = ?",
                                           "ii", (int64_t)S_IFMT, (int64_t)S_IFLNK);
    while (store_next(rows)) {
        char *const path = path_in_row(rows);
        public_files_follow_link(path);
        free(path);
    }
}

static void scan_hidden_files(struct scan *scan)
{
    struct strings paths = {0};
    sqlite3_stmt *const rows =
        store_query("SELECT folder, name FROM files WHERE omission = ? LIMIT ?", "ii",
                    (int64_t)OMISSION_HIDDEN, (int64_t)HIDDEN_PATHS_MAX);
    while (store_next(rows)) {
        strings_take(&paths, path_in_row(rows));
    }
    for (size_t index = 0; index < paths.count; index++) {
        scan_path(scan, paths.items[index], 0);
    }
    strings_free(&paths);
}

static bool has(const json_t *work, const char *flag)
{
    return json_is_true(json_object_get(work, flag));
}

static bool is_file_tool(const json_t *work)
{
    return json_object_get(work, "paths") != NULL && !has(work, "lost");
}

/* Adds the file that a file tool's path leads to. Its names may be spelled with escapes. */
static void add_claim(struct strings *claims, const char *given)
{
    struct buffer path = {0};
    buffer_append_text(&path, given[0] == '/' ? "" : coverage_root());
    for (size_t length = 0; *given != '\0'; given += length + (given[length] == '/')) {
        length = strcspn(given, "/");
        char *const name = text_format("%.*s", (int)length, given);
        struct buffer plain = {0};
        const bool is_escaped = name_unescape(&plain, name) &&
                                !path_has_entry(buffer_text(&path), name) &&
                                path_has_entry(buffer_text(&path), plain.data);
        buffer_printf(&path, "/%s", is_escaped ? plain.data : name);
        buffer_free(&plain);
        free(name);
    }
    char *const real = realpath(buffer_text(&path), NULL);
    const char *const rest = real != NULL ? path_beneath(coverage_root(), real) : NULL;
    if (rest != NULL && strcmp(rest, ".") != 0) {
        strings_add(claims, rest);
    }
    free(real);
    buffer_free(&path);
}

static void add_claims(struct strings *claims, const json_t *work)
{
    struct strings given = project_decode_all(json_object_get(work, "paths"));
    for (size_t index = 0; index < given.count; index++) {
        add_claim(claims, given.items[index]);
    }
    strings_free(&given);
}

static json_t *describe(const json_t *work)
{
    return json_pack("{s:s,s:O*}", "source", value_member(work, "source", "outside"), "argv",
                     json_object_get(work, "argv"));
}

/* A call is a likelier author than a job, and of two calls the one that has just ended. */
static int likelihood(const json_t *work, const json_t *ending)
{
    return has(work, "lost") ? 0 : (has(work, "job") ? 1 : 3) + (work == ending);
}

/* Says whose the changes are that no file tool claims. */
static struct step attribute(const json_t *all_work, const json_t *ending)
{
    const json_t *author = NULL;
    size_t index = 0;
    const json_t *work = NULL;
    json_array_foreach (all_work, index, work) {
        if (!is_file_tool(work) &&
            (author == NULL || likelihood(work, ending) > likelihood(author, ending))) {
            author = work;
        }
    }
    struct step step = {.owner = OWNER_USER, .details = describe(author)};
    json_t *const others = json_array();
    bool is_unsure = false;
    json_array_foreach (all_work, index, work) {
        is_unsure |= has(work, "lost") || (has(work, "unsure") && !is_file_tool(work));
        if (work != author && !is_file_tool(work) && json_array_size(others) < OVERLAPS_MAX) {
            json_array_append_new(others, describe(work));
        }
    }
    if (json_array_size(others) > 0) {
        json_object_set(step.details, "overlapped", others);
    }
    /* The work of a killed undo is never a client's to see or to undo. */
    if (author != NULL && !value_member_is(author, "source", "undo")) {
        step.owner = is_unsure || has(author, "job") ? OWNER_UNKNOWN : OWNER_CLIENT;
    }
    json_decref(others);
    return step;
}

static struct step attribute_to_file_tool(const json_t *work)
{
    return (struct step){.owner = has(work, "unsure") ? OWNER_UNKNOWN : OWNER_CLIENT,
                         .details = describe(work)};
}

/* A running job's writes to a cache wait for its end, or each call beside it would make a step. */
static void scan_pending(struct scan *scan, bool defers_touches)
{
    bool all = false;
    json_t *const paths = pending_take(&all);
    struct strings sorted = {0};
    const char *path = NULL;
    const json_t *looks = NULL;
    if (all) {
        scan_all(scan);
    }
    json_object_foreach (paths, path, looks) {
        if (!all || (json_integer_value(looks) & LOOK_TOUCHED) != 0) {
            strings_add(&sorted, path);
        }
    }
    strings_sort(&sorted);
    for (size_t index = 0; index < sorted.count; index++) {
        unsigned flags = (unsigned)json_integer_value(json_object_get(paths, sorted.items[index]));
        if (defers_touches && (flags & LOOK_TOUCHED) != 0) {
            pending_add(sorted.items[index], LOOK_TOUCHED);
            flags &= ~(unsigned)LOOK_TOUCHED;
        }
        scan_path(scan, sorted.items[index], flags);
    }
    if (scan->wants_all && !all) {
        scan_all(scan);
    } else if (scan->doubts_hidden && !all) {
        scan_hidden_files(scan);
    }
    if (all || scan->overflowed) {
        store_set_meta("overflowed", scan->overflowed);
    }
    if (scan->overflowed) {
        pending_add_all();
    }
    strings_free(&sorted);
    json_decref(paths);
}

/* A file tool fills an unnamed file, whose announcement would cost the next call a checkpoint. */
static void forget_unnamed_files(int root)
{
    struct strings paths = pending_list_unnamed();
    for (size_t index = 0; index < paths.count; index++) {
        struct stat status;
        if (fstatat(root, paths.items[index], &status, AT_SYMLINK_NOFOLLOW) != 0 &&
            errno == ENOENT && files_get(paths.items[index]).state.mode == 0) {
            pending_remove(paths.items[index]);
        }
    }
    strings_free(&paths);
}

static void scan_claims(struct scan *scan, const json_t *work)
{
    struct strings claims = {0};
    add_claims(&claims, work);
    for (size_t index = 0; index < claims.count; index++) {
        pending_remove(claims.items[index]);
        scan_path(scan, claims.items[index], LOOK_REREAD);
    }
    if (scan->wants_all) {
        pending_add_all();
    }
    forget_unnamed_files(scan->root);
    strings_free(&claims);
}

static void record(struct checkpoint *checkpoint, const struct running *running, bool doubts_hidden)
{
    const bool is_first = store_meta("complete") == 0;
    const bool for_file_tool = !is_first && is_file_tool(checkpoint->ending);
    struct step step = for_file_tool ? attribute_to_file_tool(checkpoint->ending)
                                     : attribute(running->work, checkpoint->ending);
    struct strings claimed = {0};
    for (size_t index = 0; !is_first && index < json_array_size(running->work); index++) {
        const json_t *const work = json_array_get(running->work, index);
        if (work != checkpoint->ending && is_file_tool(work)) {
            add_claims(&claimed, work);
        }
    }
    struct scan scan = {
        .root = checkpoint_open_root(),
        .step = is_first ? NULL : &step,
        .claimed = &claimed,
        .doubts_hidden = doubts_hidden,
        .on_progress = checkpoint->on_progress,
    };
    const int64_t session = store_meta("session");
    retention_begin(running->oldest_session < session ? running->oldest_session : session);
    if (is_first) {
        scan_preview(&scan);
        pending_add_all();
    }
    if (scan.root >= 0 && for_file_tool) {
        scan_claims(&scan, checkpoint->ending);
    } else if (scan.root >= 0) {
        scan_pending(&scan, step.owner == OWNER_UNKNOWN && checkpoint->ending == NULL);
    }
    if (is_first) {
        store_set_meta("complete", 1);
    }
    if (checkpoint->starts_session) {
        store_set_meta("session", session + 1);
        retention_note_link();
    }
    retention_finish();
    checkpoint->step = step.number;
    checkpoint->overflowed = scan.overflowed;
    strings_extend(&checkpoint->lost, &scan.lost);
    io_close(&scan.root);
    scan_free(&scan);
    strings_free(&claimed);
    json_decref(step.details);
}

bool checkpoint_take(struct checkpoint *checkpoint)
{
    static unsigned generation;
    running_join();
    struct running running = running_survey();
    checkpoint->has_others = running.has_others;
    pending_collect();
    const bool doubts_hidden = public_files_refresh();
    if (store_open() && generation != store_generation()) {
        generation = store_generation();
        pending_add_all();
        checkpoint_follow_hidden_links();
    }
    if (store_problem() == NULL && !pending_is_empty()) {
        store_begin();
        record(checkpoint, &running, doubts_hidden);
        store_commit();
    }
    running_free(&running, store_problem() == NULL && !is_file_tool(checkpoint->ending));
    return store_problem() == NULL;
}
