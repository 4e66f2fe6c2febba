#include "runtime/sandbox/attempts.h"

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/secrets.h"
#include "runtime/sandbox/view.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { ATTEMPTS_MAX = 8 };

static void send_once(struct init *init, enum attempt_kind kind, const char *path)
{
    char *const line = text_format("%c%s\n", (char)kind, path);
    const uint64_t hash = text_hash(TEXT_HASH_START, line);
    if (init->attempt_count < ATTEMPTS_MAX && hash != init->last_attempt &&
        strchr(path, '\n') == NULL && strlen(line) < ENDING_DETAIL_BYTES) {
        init->attempt_count++;
        init->last_attempt = hash;
        send(init->control, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    free(line);
}

static bool is_closed(const struct layout *layout, const char *path)
{
    const struct mount *const mount = layout_covering(layout, path);
    const bool is_open = mount != NULL && (mount->kind == MOUNT_WRITE ||
                                           (mount->kind == MOUNT_PRIVATE && !mount->is_sealed));
    /* Python and `git status` try to save these wherever they read, and do as well without. */
    return (!is_open || secrets_hide(path)) && path_beneath("/dev", path) == NULL &&
           path_beneath("/proc", path) == NULL && strstr(path, "/__pycache__/") == NULL &&
           strcmp(path_last_name(path), "index.lock") != 0;
}

static bool is_pinned(const struct mount_tree *tree, const char *root, const char *path)
{
    static const char *const views[] = {SANDBOX_PINS "/root", SANDBOX_PINS "/git"};
    const char *const rest = path_beneath(root, path);
    bool pinned = false;
    for (size_t index = 0; rest != NULL && !pinned && index < COUNT_OF(views); index++) {
        char *const pin = text_format("%s/%s", views[index], rest);
        struct view_entry entry;
        pinned = view_look(tree->top, pin, false, &entry) && entry.is_mount_point &&
                 S_ISDIR(entry.status.st_mode);
        free(pin);
    }
    return pinned;
}

void attempts_note(struct init *init, const struct trapped_write *write, const char *root,
                   const char *path)
{
    if (write->pid == init->pid || init->attempt_count == ATTEMPTS_MAX) {
        return;
    }
    if (is_closed(&init->tree->layout, path)) {
        send_once(init, ATTEMPT_WRITE, path);
    }
    char *const old = write->kind == WRITE_RENAME ? write_trap_spell_old(write) : NULL;
    if (old != NULL && is_closed(&init->tree->layout, old)) {
        send_once(init, ATTEMPT_WRITE, old);
    } else if (old != NULL && is_pinned(init->tree, root, old)) {
        send_once(init, ATTEMPT_MOVE, old);
    }
    free(old);
}

void attempts_collect(int control, struct ending *ending)
{
    char line[ENDING_DETAIL_BYTES];
    size_t used = 0;
    for (ssize_t length = 0; (length = recv(control, line, sizeof line, MSG_DONTWAIT)) > 0;) {
        if ((size_t)length < sizeof ending->attempts - used) {
            memcpy(ending->attempts + used, line, (size_t)length);
            used += (size_t)length;
        }
    }
    ending->attempts[used] = '\0';
}
