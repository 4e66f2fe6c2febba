#include "runtime/sandbox/hiding.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/attempts.h"
#include "runtime/sandbox/broker.h"
#include "runtime/sandbox/claims.h"
#include "runtime/sandbox/covers.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_staging.h"
#include "runtime/sandbox/launch.h"
#include "runtime/sandbox/package_links.h"
#include "runtime/sandbox/secrets.h"
#include "runtime/sandbox/written.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WAITING_MAX = 256 };

/* The names under which git would store the link that covers a file, in .git/objects/ef with SHA-1
 * and in .git/objects/71 with SHA-256. The user's next checkout would put it in the real file's
 * place. An exclude does not stop `git add -f`, so the object is refused. */
static const char *const cover_objects[] = {
    "c3472486e31fd1ee2a8de2f770d2e2ed52d299",
    "fb2d80861a2e56c7ab7594d88b2ccafcd6b3a0224a419885ded1c7bbd1fdfb",
};

struct waiting_write {
    struct trapped_write write;
    pid_t owner;
    bool stores_cover;
};

static struct {
    const char *root;
    char *record;
    struct waiting_write *waiting[WAITING_MAX];
    size_t waiting_count;
} hiding;

void hiding_open(const char *root, const char *home)
{
    hiding.root = root;
    hiding.record = home[0] != '\0' ? text_format("%s.written", home) : NULL;
    secrets_open(root);
}

/* The next running task that is the oldest of its tree. NULL gives the first. */
static struct launch *next_tree_in_use(struct launch *launch)
{
    launch = launch != NULL ? TAILQ_NEXT(launch, link) : launch_first();
    while (launch != NULL &&
           (launch->state != LAUNCH_RUNNING || !launch_is_first_of_tree(launch))) {
        launch = TAILQ_NEXT(launch, link);
    }
    return launch;
}

static void update_covers(struct mount_tree *tree, enum task_kind kind)
{
    if (covers_are_outdated(tree)) {
        /* Its tasks can end while the path cache reports progress. */
        tree->users++;
        covers_update(tree, hiding.root,
                      kind == TASK_FILE ? COVERS_FOR_FILES : COVERS_FOR_COMMANDS);
        mount_tree_release(tree);
    }
}

static void cover_for_running_tasks(void)
{
    for (struct launch *launch = NULL; (launch = next_tree_in_use(launch)) != NULL;) {
        update_covers(launch->init->tree, launch->init->kind);
    }
}

/* A failure may be about any file, so no task can go on. */
static void end_tasks_after_failure(void)
{
    struct ending ending = {.kind = ENDING_CANCELLED};
    if (sandbox_failure() == NULL) {
        return;
    }
    snprintf(ending.detail, sizeof ending.detail, "The sandbox ended this command: %s",
             sandbox_failure());
    for (struct launch *launch = launch_first(); launch != NULL;
         launch = TAILQ_NEXT(launch, link)) {
        launch_kill(launch, &ending);
    }
}

void hiding_mend(void)
{
    const bool has_failed = sandbox_failure() != NULL;
    for (struct launch *launch = NULL; (launch = next_tree_in_use(launch)) != NULL;) {
        covers_mend(launch->init->tree);
    }
    if (!has_failed) {
        end_tasks_after_failure();
    }
}

static void settle_claims(pid_t finished)
{
    struct strings ended = {0};
    claims_settle(finished, &ended);
    for (size_t index = 0; index < ended.count; index++) {
        secrets_doubt(ended.items[index]);
    }
    strings_free(&ended);
}

/* Looks for the changes that the path cache does not follow. */
static void check_records(void)
{
    const bool has_loaded = hiding.record != NULL && written_load(hiding.record);
    if (repositories_restamp() || has_loaded) {
        secrets_doubt(NULL);
        covers_doubt_all();
    }
}

/* A file is covered for the running tasks before anything slow is done about it. `spare` is a tree
 * for git to run in if no task runs, or NULL. */
static void judge_and_cover(struct mount_tree *spare)
{
    settle_claims(0);
    secrets_update();
    cover_for_running_tasks();
    if (secrets_need_git() && sandbox_failure() == NULL) {
        const struct launch *const running = next_tree_in_use(NULL);
        struct mount_tree *const tree = running != NULL ? running->init->tree : spare;
        if (tree == NULL) {
            return;
        }
        if (running == NULL) {
            covers_update(tree, hiding.root, COVERS_FOR_GIT);
        }
        tree->users++;
        secrets_ask_git(tree);
        mount_tree_release(tree);
    }
    secrets_update();
    cover_for_running_tasks();
}

bool hiding_prepare(struct mount_tree *tree, enum task_kind kind)
{
    check_records();
    judge_and_cover(tree);
    end_tasks_after_failure();
    if (!covers_are_outdated(tree) && !covers_are_whole(tree)) {
        covers_mend(tree);
    }
    update_covers(tree, kind);
    return covers_are_whole(tree) && sandbox_failure() == NULL;
}

static bool is_cover_object(const char *name)
{
    return strcmp(name, cover_objects[0]) == 0 || strcmp(name, cover_objects[1]) == 0 ||
           secrets_have_object(name);
}

/* A copy of the project in /tmp has such links of its own, which are no loss to anybody. */
static bool stores_cover(const struct trapped_write *write, const struct mount_tree *tree)
{
    if (!is_cover_object(path_last_name(write->path))) {
        return false;
    }
    char *const path = write_trap_locate(write, tree->top);
    const bool stores = path == NULL || layout_shows(&tree->layout, path);
    free(path);
    return stores;
}

/* git takes this lock before it reads the excludes, which a new repository does not have yet. */
static bool locks_index(const struct trapped_write *write)
{
    return write->kind == WRITE_OPEN && strcmp(path_last_name(write->path), "index.lock") == 0;
}

/* Returns 0, or the errno with which the call must fail. */
static int inspect(struct init *init, const struct trapped_write *write)
{
    char *const path = write_trap_spell(write);
    if (path == NULL) {
        return 0;
    }
    attempts_note(init, write, hiding.root, path);
    const int error = package_links_separate(init->tree, write, path);
    free(path);
    return error;
}

void hiding_take_write(struct init *init)
{
    struct waiting_write waiting = {.owner = init->pid};
    struct trapped_write *const write = &waiting.write;
    if (!write_trap_receive(init->listener, write)) {
        return;
    }
    if (write->kind == WRITE_CONNECT) {
        broker_answer(init, write);
        return;
    }
    const int error = inspect(init, write);
    if (error != 0) {
        write_trap_answer(write, error);
        return;
    }
    if (write->kind == WRITE_RENAME && secrets_any_committed()) {
        char *const name = write_trap_old_name(write);
        secrets_note_move(name);
        free(name);
    }
    waiting.stores_cover = stores_cover(write, init->tree);
    const bool is_about_cover = waiting.stores_cover || git_staging_awaits(write);
    if (hiding.waiting_count < WAITING_MAX &&
        (is_about_cover || secret_kind_of_name(path_last_name(write->path)) != SECRET_NONE ||
         locks_index(write))) {
        hiding.waiting[hiding.waiting_count] = memory_allocate(sizeof waiting);
        *hiding.waiting[hiding.waiting_count++] = waiting;
    } else {
        write_trap_answer(write, is_about_cover ? EPERM : 0);
    }
}

static void answer_about_cover(const struct waiting_write *waiting, struct mount_tree *tree)
{
    /* Its tasks can end while the path cache reports progress, and their listeners close. */
    struct trapped_write write = waiting->write;
    write.listener = fcntl(write.listener, F_DUPFD_CLOEXEC, 0);
    tree->users++;
    if (write.listener < 0) {
        write_trap_answer(&waiting->write, EPERM);
    } else if (waiting->stores_cover) {
        git_staging_answer_store(&write, tree);
    } else {
        git_staging_answer_index(&write, tree);
    }
    mount_tree_release(tree);
    io_close(&write.listener);
}

static void answer(const struct waiting_write *waiting)
{
    const struct trapped_write *const write = &waiting->write;
    const struct init *init = init_first();
    while (init != NULL && (init->pid != waiting->owner || init->listener != write->listener)) {
        init = LIST_NEXT(init, link);
    }
    if (init == NULL) {
        return;
    }
    if (waiting->stores_cover || git_staging_awaits(write)) {
        answer_about_cover(waiting, init->tree);
        return;
    }
    char *const path = locks_index(write) ? NULL : write_trap_locate(write, init->tree->top);
    /* A write to a hidden file fails, and must not be mistaken for the user's next one. */
    if (path != NULL && path_beneath(hiding.root, path) != NULL && !secrets_hide(path) &&
        layout_lets_write(&init->tree->layout, path)) {
        claims_add(write, path, init->pid);
    } else {
        write_trap_answer(write, 0);
    }
    free(path);
}

void hiding_keep_up(void)
{
    /* Each change from before a write must be judged before it, and more can come meanwhile. */
    const size_t count = hiding.waiting_count;
    bool uses_git = false;
    for (size_t index = 0; index < count; index++) {
        uses_git |= locks_index(&hiding.waiting[index]->write);
    }
    sandbox_failure_clear();
    if (count > 0) {
        path_cache_refresh();
    }
    if (uses_git) {
        check_records();
    }
    if (next_tree_in_use(NULL) != NULL) {
        judge_and_cover(NULL);
        end_tasks_after_failure();
    } else {
        settle_claims(0);
    }
    const struct launch *const running = uses_git ? next_tree_in_use(NULL) : NULL;
    if (running != NULL) {
        struct mount_tree *const tree = running->init->tree;
        tree->users++;
        secrets_name_objects(tree);
        mount_tree_release(tree);
    }
    for (size_t index = 0; index < count; index++) {
        answer(hiding.waiting[index]);
        free(hiding.waiting[index]);
    }
    hiding.waiting_count -= count;
    memmove(hiding.waiting, hiding.waiting + count,
            hiding.waiting_count * sizeof(struct waiting_write *));
}

uint64_t hiding_due_ms(void)
{
    return hiding.waiting_count > 0 ? 0 : claims_due_ms();
}

void hiding_conclude(const struct init *init)
{
    if (claims_due_ms() != UINT64_MAX) {
        settle_claims(init->pid);
    }
}
