#include "host/layers/sandbox/findings.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/sensitive.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/view.h"
#include "runtime/system/sockets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void free_finding(struct finding *finding)
{
    free(finding->subject);
    free(finding->obstacle);
    access_free(&finding->access);
}

/* Takes the finding. One under the path of an earlier one of its kind would say nothing new. */
static void keep(struct findings *findings, struct finding finding)
{
    bool is_new = findings->count < FINDINGS_MAX;
    for (size_t index = 0; is_new && index < findings->count; index++) {
        const struct finding *const known = &findings->items[index];
        is_new = strcmp(known->subject, finding.subject) != 0 &&
                 (known->kind != finding.kind || finding.subject[0] != '/' ||
                  path_beneath(known->subject, finding.subject) == NULL);
    }
    if (is_new) {
        findings->items[findings->count++] = finding;
    } else {
        free_finding(&finding);
    }
}

static void add(struct findings *findings, enum finding_kind kind, const char *subject)
{
    keep(findings, (struct finding){.kind = kind, .subject = memory_copy_text(subject)});
}

static struct finding with_cure(enum finding_kind kind, const char *subject,
                                enum access_kind access, const char *value)
{
    struct finding finding = {.kind = kind, .subject = memory_copy_text(subject)};
    finding.obstacle = access_parse(&finding.access, access, value, "/");
    finding.obstacle = finding.obstacle != NULL ? finding.obstacle : access_check(&finding.access);
    return finding;
}

/* The caller frees the result. */
static char *make_absolute(const struct findings *findings, const char *text)
{
    const bool is_home = text_starts_with(text, "~/") || text_starts_with(text, "$HOME/");
    return is_home ? path_join_plainly(folders()->home, strchr(text, '/'))
                   : path_join_plainly(text[0] == '/' ? "" : findings->cwd, text);
}

static bool is_in_root(const struct findings *findings, const char *path)
{
    return path_beneath(findings->root, path) != NULL && strcmp(findings->root, path) != 0;
}

static bool is_inside(const struct findings *findings, const char *path)
{
    struct view_entry entry;
    return view_look(findings->top, path, true, &entry);
}

static bool is_same_outside(const char *path, const struct view_entry *entry)
{
    struct stat outside;
    return lstat(path, &outside) == 0 && outside.st_dev == entry->status.st_dev &&
           outside.st_ino == entry->status.st_ino;
}

/* A read-only mount over something that the sandbox would otherwise show. The resolver's files in
 * /etc are replaced too, but by ones that work. */
static bool is_cover(const struct findings *findings, const char *path,
                     const struct view_entry *entry)
{
    char *const parent = path_parent(path);
    struct view_entry above;
    const bool is_replaced_file =
        place_is_system(path) && S_ISREG(entry->status.st_mode) && entry->status.st_size > 0;
    const bool covers = entry->is_mount_point && entry->is_read_only && !is_replaced_file &&
                        view_look(findings->top, parent, false, &above) &&
                        is_same_outside(parent, &above) && !is_same_outside(path, entry);
    free(parent);
    return covers;
}

/* Removing a repository fails only at its protected paths, and by then the rest is gone. */
static void check_repository(struct findings *findings, const char *path)
{
    char *const whole = text_format("%s/", path);
    char *const name = strstr(whole, "/.git/");
    struct stat status;
    if (name != NULL) {
        name[strlen("/.git")] = '\0';
        if (lstat(whole, &status) == 0 && S_ISDIR(status.st_mode) &&
            !path_has_entry(whole, "objects")) {
            add(findings, FINDING_HISTORY_GONE, whole);
        }
    }
    free(whole);
}

/* `path` is read-only inside, and is or holds what the command meant to change. */
static void add_read_only(struct findings *findings, const char *path)
{
    /* A shell takes /dev/tcp and /dev/stdout for its own. */
    if (access(path, W_OK) != 0 || path_beneath("/dev", path) != NULL) {
        return;
    }
    if (is_in_root(findings, path)) {
        add(findings, FINDING_PROTECTED, path);
    } else {
        keep(findings, with_cure(FINDING_READ_ONLY, path, ACCESS_WRITE, path));
    }
}

static bool is_bound_on_host(const struct stat *file)
{
    int table = system_open_socket_table();
    const bool bound = system_find_unix_socket(table, file).inode != 0;
    io_close(&table);
    return bound;
}

static void check_present(struct findings *findings, const char *path, unsigned context,
                          const struct view_entry *entry)
{
    const bool in_root = is_in_root(findings, path);
    const mode_t mode = entry->status.st_mode;
    /* git words its trouble with these in many ways, and has little other cause to name them. */
    const bool is_settings = in_root && (context & MENTION_IN_OUTPUT) != 0 &&
                             (strstr(path, "/.git/") != NULL || strstr(path, "/.sonbal/") != NULL);
    struct view_entry top;
    if (S_ISSOCK(mode) && is_same_outside(path, entry) && is_bound_on_host(&entry->status)) {
        keep(findings, with_cure(FINDING_HOST_SOCKET, path, ACCESS_WRITE, path));
    } else if (entry->is_read_only && (is_settings || (context & (MENTION_CHANGED | MENTION_EROFS |
                                                                  MENTION_EBUSY)) != 0)) {
        add_read_only(findings, path);
    } else if ((context & MENTION_EPERM) != 0 && S_ISDIR(mode) && (mode & S_ISGID) != 0 &&
               geteuid() == 0) {
        add(findings, FINDING_SET_GROUP_ID, path);
    } else if (in_root && S_ISDIR(mode) &&
               ((context & MENTION_PINNED) != 0 ||
                (entry->is_mount_point && !entry->is_read_only &&
                 (context & (MENTION_CHANGED | MENTION_EBUSY)) != 0))) {
        add(findings, FINDING_PINNED, path);
    } else if (in_root && (context & MENTION_EXDEV) != 0 &&
               view_look(findings->top, findings->root, true, &top) && top.mount != entry->mount) {
        add(findings, FINDING_OTHER_MOUNT, path);
    }
}

/* Returns whether there is anything to say. A place for logins gets the same answer whether or not
 * it has the file. */
static bool check_outside(struct findings *findings, const char *path, unsigned context)
{
    char *const parent = path_parent(path);
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    const bool is_new = !exists && (context & MENTION_CHANGED) != 0 && access(parent, W_OK) == 0 &&
                        !is_inside(findings, parent);
    const bool writes = (context & MENTION_CHANGED) != 0 || (exists && S_ISSOCK(status.st_mode));
    const char *const subject = is_new ? parent : path;
    char *const real = path_resolve_partly(subject);
    struct finding finding = with_cure(FINDING_ABSENT, subject, writes ? ACCESS_WRITE : ACCESS_READ,
                                       is_in_root(findings, subject) ? real : subject);
    if (sensitive_holds_secrets(real)) {
        finding.kind = FINDING_WITHHELD;
    } else if (exists && !writes &&
               (path_has_entry(path, ".git") ||
                (path_has_entry(path, "HEAD") && path_has_entry(path, "objects")))) {
        finding.kind = FINDING_REPOSITORY;
    }
    const bool found = exists || is_new || finding.kind == FINDING_WITHHELD;
    if (found) {
        keep(findings, finding);
    } else {
        free_finding(&finding);
    }
    free(real);
    free(parent);
    return found;
}

/* Whether the command seems to have tried to make `path`, of which `nearest` is what exists. */
static bool was_to_be_made(const struct findings *findings, const char *path, const char *nearest,
                           const struct view_entry *entry, unsigned context)
{
    if ((context & (MENTION_CHANGED | MENTION_EROFS)) != 0) {
        return true;
    }
    const bool is_child = strchr(path + strlen(nearest) + 1, '/') == NULL;
    return is_child && is_same_outside(nearest, entry) &&
           (context & (MENTION_ENOENT | MENTION_RUN)) == 0 && (context & MENTION_IN_OUTPUT) != 0 &&
           !findings->found_no_program;
}

static void check_missing(struct findings *findings, const char *path, unsigned context)
{
    char *nearest = memory_copy_text(path);
    struct view_entry entry = {0};
    while (!view_look(findings->top, nearest, false, &entry) && nearest[1] != '\0') {
        char *const parent = path_parent(nearest);
        free(nearest);
        nearest = parent;
    }
    const bool is_plainly_missing = is_in_root(findings, path) && access(path, F_OK) != 0;
    if (is_cover(findings, nearest, &entry)) {
        add(findings, FINDING_HIDDEN, nearest);
    } else if ((is_plainly_missing || !check_outside(findings, path, context)) &&
               entry.is_read_only && S_ISDIR(entry.status.st_mode) &&
               was_to_be_made(findings, path, nearest, &entry, context)) {
        add_read_only(findings, nearest);
    }
    free(nearest);
}

static void check_path(struct findings *findings, const struct mention *mention)
{
    char *const path = make_absolute(findings, mention->text);
    struct view_entry entry;
    /* Each command has its own of these, which the view lacks. */
    if (path_beneath("/proc", path) != NULL || path_beneath("/dev/shm", path) != NULL ||
        path_beneath("/dev/pts", path) != NULL || path_beneath("/dev/fd", path) != NULL ||
        text_starts_with(path, "/dev/std") || path[1] == '\0') {
        free(path);
        return;
    }
    if (is_in_root(findings, path)) {
        check_repository(findings, path);
    }
    if (view_look(findings->top, path, false, &entry) && is_cover(findings, path, &entry)) {
        add(findings, FINDING_HIDDEN, path);
    } else if (view_look(findings->top, path, true, &entry)) {
        check_present(findings, path, mention->context, &entry);
    } else {
        check_missing(findings, path, mention->context);
    }
    free(path);
}

static bool find_inside(const struct findings *findings, const char *name, struct view_entry *entry)
{
    char *const folders = memory_copy_text(findings->own_path);
    bool found = false;
    for (char *rest = folders; !found && rest != NULL;) {
        char *const path = text_format("%s/%s", strsep(&rest, ":"), name);
        found = view_look(findings->top, path, true, entry) && S_ISREG(entry->status.st_mode);
        free(path);
    }
    free(folders);
    return found;
}

static void check_program(struct findings *findings, const struct mention *mention)
{
    struct view_entry entry;
    if (find_inside(findings, mention->text, &entry)) {
        if ((mention->context & MENTION_RUN) != 0 && (entry.status.st_mode & S_ISUID) != 0 &&
            geteuid() != 0) {
            add(findings, FINDING_SET_USER_ID, mention->text);
        }
        return;
    }
    char *path = path_search(findings->own_path, mention->text);
    path = path != NULL ? path : path_search(findings->user_path, mention->text);
    if (path != NULL && path[0] == '/' && is_inside(findings, path)) {
        add(findings, FINDING_PROGRAM_OFF_PATH, path);
    } else if (path != NULL && path[0] == '/') {
        char *const folder = path_parent(path);
        keep(findings, with_cure(FINDING_PROGRAM_ABSENT, path, ACCESS_READ, folder));
        free(folder);
    }
    free(path);
}

/* A pipe or a later command can hide a failure. But a command that succeeds also prints many paths
 * that it never used, and tries caches all over the system. */
static bool shows_failure(const struct findings *findings, const struct mention *mention)
{
    const unsigned errors = MENTION_ENOENT | MENTION_EROFS | MENTION_EBUSY | MENTION_EXDEV;
    const char *const suffix = strrchr(mention->text, '.');
    char *const beside = path_parent(findings->root);
    const bool shows = (mention->context & errors) != 0 ||
                       ((mention->context & MENTION_ATTEMPTED) != 0 &&
                        path_beneath(beside, mention->text) != NULL) ||
                       ((mention->context & MENTION_IN_OUTPUT) != 0 &&
                        ((mention->context & MENTION_RUN) != 0 ||
                         (suffix != NULL && strcmp(suffix, ".git") == 0)));
    free(beside);
    return shows;
}

void findings_gather(struct findings *findings)
{
    for (size_t index = 0; index < findings->closed_ports.count && findings->count < FINDINGS_MAX;
         index++) {
        if (system_listens_on(findings->closed_ports.items[index])) {
            char *const target = text_format("localhost:%u", findings->closed_ports.items[index]);
            keep(findings, with_cure(FINDING_HOST_PORT, target, ACCESS_HOST, target));
            free(target);
        }
    }
    for (size_t index = 0; index < findings->mentions.count && findings->count < FINDINGS_MAX;
         index++) {
        const struct mention *const mention = &findings->mentions.items[index];
        if (findings->has_succeeded && !shows_failure(findings, mention)) {
            continue;
        }
        const unsigned as_program =
            MENTION_RUN | MENTION_ENOENT | (findings->found_no_program ? MENTION_IN_OUTPUT : 0);
        if (strchr(mention->text, '/') == NULL && (mention->context & as_program) != 0) {
            check_program(findings, mention);
        }
        check_path(findings, mention);
    }
}

void findings_free(struct findings *findings)
{
    while (findings->count > 0) {
        free_finding(&findings->items[--findings->count]);
    }
    mentions_free(&findings->mentions);
    free(findings->root);
    free(findings->cwd);
    free(findings->own_path);
    free(findings->user_path);
}
