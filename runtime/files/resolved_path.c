#include "runtime/files/resolved_path.h"

#include "runtime/base/io.h"
#include "runtime/base/name.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"
#include "runtime/system/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct walk {
    struct resolved_path *resolved;
    int root;
    const char *root_path;
    struct buffer ahead; /* What is left of the path. */
    unsigned links;
    bool wants_folder;
    struct file_answer *answer;
};

static bool fail_with(int error)
{
    errno = error;
    return false;
}

static bool enter(struct resolved_path *resolved, int from, const char *path, size_t found)
{
    const int folder = system_open_beneath(from, path, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
    if (folder >= 0) {
        io_close(&resolved->folder);
        resolved->folder = folder;
        resolved->found = found;
    }
    return folder >= 0;
}

/* Goes back to the folder whose path is the first `length` bytes. */
static bool retreat(struct walk *walk, size_t length)
{
    buffer_cut(&walk->resolved->path, length);
    return enter(walk->resolved, walk->root, resolved_path_text(walk->resolved), length);
}

static bool follow(struct walk *walk, const char *target)
{
    if (strcmp(target, SECRET_COVER_TARGET) == 0) {
        walk->answer->verdict = FILE_VERDICT_SECRET;
        walk->answer->through_link = walk->links > 0;
        return fail_with(EXDEV);
    }
    const bool absolute = target[0] == '/';
    const char *const inside = absolute ? path_beneath(walk->root_path, target) : target;
    if (inside == NULL || ++walk->links > PATH_LINKS_MAX) {
        return fail_with(inside == NULL ? EXDEV : ELOOP);
    }
    struct buffer ahead = {0};
    buffer_printf(&ahead, "%s%s", inside, buffer_text(&walk->ahead));
    buffer_free(&walk->ahead);
    walk->ahead = ahead;
    return !absolute || retreat(walk, 0);
}

static bool step(struct walk *walk, const char *name)
{
    struct resolved_path *const resolved = walk->resolved;
    const bool exists = resolved->found == resolved->path.length;
    if (strcmp(name, ".") == 0 || name[0] == '\0') {
        return exists || walk->ahead.length > 0 || walk->wants_folder || fail_with(EISDIR);
    }
    if (strcmp(name, "..") == 0) {
        const char *const slash = strrchr(buffer_text(&resolved->path), '/');
        return exists && slash != NULL ? retreat(walk, (size_t)(slash - resolved->path.data))
                                       : fail_with(exists ? EXDEV : ENOENT);
    }
    char target[PATH_MAX] = "";
    if (exists && readlinkat(resolved->folder, name, target, sizeof target - 1) > 0) {
        return follow(walk, target);
    }
    /* A link that is taken for a file would be judged by its own name only. */
    if (exists && errno != EINVAL && errno != ENOENT) {
        return false;
    }
    buffer_printf(&resolved->path, "/%s", name);
    if (strlen(name) > NAME_MAX || resolved->path.length > PATH_MAX) {
        return fail_with(ENAMETOOLONG);
    }
    return !exists || enter(resolved, resolved->folder, name, resolved->path.length) ||
           errno == ENOENT || (errno == ENOTDIR && walk->ahead.length == 0);
}

static bool is_missing(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 &&
           (errno == ENOENT || errno == ENAMETOOLONG);
}

/* Looks for an entry that differs from `name` only in its Unicode form, and puts it in the answer.
 * Returns false if there is one, or if the folder could not be searched for a passing reason. */
static bool lacks_equivalent(const struct walk *walk, const char *name)
{
    DIR *const folder = io_open_listing(walk->resolved->folder, ".", 0);
    if (folder == NULL) {
        return errno == EACCES;
    }
    const struct dirent *entry = NULL;
    while ((entry = io_next_entry(folder)) != NULL) {
        if (!name_is_ascii(bytes_of_text(entry->d_name)) &&
            name_is_equivalent(name, entry->d_name)) {
            snprintf(walk->answer->name, sizeof walk->answer->name, "%s", entry->d_name);
            errno = EEXIST;
            break;
        }
    }
    const int error = errno;
    closedir(folder);
    return error == 0 || fail_with(error);
}

/* Takes a step for a name that may not be spelled as it is stored. The literal name comes first. */
static bool step_by_spelling(struct walk *walk, const char *name)
{
    const struct resolved_path *const resolved = walk->resolved;
    const bool is_home = resolved->path.length == 0 && strcmp(name, "~") == 0;
    const bool is_ascii = name_is_ascii(bytes_of_text(name));
    if ((is_ascii && !is_home && strchr(name, '\\') == NULL) ||
        resolved->found < resolved->path.length || !is_missing(resolved->folder, name)) {
        return step(walk, name);
    }
    /* With no entry of that name, "~" means the home folder. Making such an entry would set a trap
     * for whoever removes it with a shell. */
    if (is_home) {
        return fail_with(EXDEV);
    }
    struct buffer stored = {0};
    const bool stepped = name_unescape(&stored, name) && !is_missing(resolved->folder, stored.data)
                             ? step(walk, stored.data)
                             : (is_ascii || lacks_equivalent(walk, name)) && step(walk, name);
    buffer_free(&stored);
    return stepped;
}

static bool walk_path(struct resolved_path *resolved, const struct file_call *call, int root,
                      struct file_answer *answer)
{
    struct walk walk = {
        .resolved = resolved,
        .root = root,
        .root_path = call->root->path,
        .wants_folder = call->request->operation == FILE_LIST,
        .answer = answer,
    };
    bool going = call->arguments[0][0] != '/' ? retreat(&walk, 0) : fail_with(EXDEV);
    buffer_append_text(&walk.ahead, call->arguments[0]);
    while (going && walk.ahead.length > 0) {
        const size_t slashes = strspn(walk.ahead.data, "/");
        const size_t length = strcspn(walk.ahead.data + slashes, "/");
        char *const name = text_format("%.*s", (int)length, walk.ahead.data + slashes);
        buffer_drop(&walk.ahead, slashes + length);
        going = step_by_spelling(&walk, name);
        free(name);
    }
    buffer_free(&walk.ahead);
    return going &&
           (walk.wants_folder || resolved->found < resolved->path.length || fail_with(EISDIR));
}

bool resolved_path_find(struct resolved_path *resolved, const struct file_call *call, int root,
                        struct file_answer *answer)
{
    *resolved = (struct resolved_path){.folder = -1};
    if (!walk_path(resolved, call, root, answer)) {
        file_fail(answer);
        answer->status = answer->name[0] != '\0' ? FILE_OTHER_SPELLING : answer->status;
        if (answer->verdict == FILE_VERDICT_SECRET && call->request->has_rules) {
            answer->status = FILE_AGAINST_RULES;
        }
        return false;
    }
    if (call->request->has_rules && call->request->operation != FILE_LIST) {
        char *const *const rules = call->arguments + 1;
        const bool writing = call->request->operation != FILE_READ;
        answer->verdict = file_rules_judge(rules, call->arguments[0], writing);
        if (answer->verdict == FILE_VERDICT_ALLOWED) {
            answer->verdict = file_rules_judge(rules, resolved->path.data, writing);
            answer->through_link = answer->verdict != FILE_VERDICT_ALLOWED;
        }
        /* A secret is refused in the same way whether or not it exists. */
        if (secret_kind_of_path(resolved_path_text(resolved)) == SECRET_WHOLE &&
            is_missing(resolved->folder, resolved_path_rest(resolved))) {
            answer->verdict = FILE_VERDICT_SECRET;
        }
        answer->status = answer->verdict == FILE_VERDICT_ALLOWED ? FILE_OK : FILE_AGAINST_RULES;
    }
    return answer->status == FILE_OK;
}

const char *resolved_path_text(const struct resolved_path *resolved)
{
    return resolved->path.length > 0 ? resolved->path.data + 1 : ".";
}

const char *resolved_path_rest(const struct resolved_path *resolved)
{
    return resolved->path.data + resolved->found + 1;
}

bool resolved_path_reach(struct resolved_path *resolved, bool may_create)
{
    bool made =
        may_create || strchr(resolved_path_rest(resolved), '/') == NULL || fail_with(ENOENT);
    for (const char *slash = NULL;
         made && (slash = strchr(resolved_path_rest(resolved), '/')) != NULL;) {
        char *const name = text_format("%.*s", (int)(slash - resolved_path_rest(resolved)),
                                       resolved_path_rest(resolved));
        made = (mkdirat(resolved->folder, name, 0777) == 0 || errno == EEXIST) &&
               enter(resolved, resolved->folder, name, (size_t)(slash - resolved->path.data));
        free(name);
    }
    return made;
}

void resolved_path_free(struct resolved_path *resolved)
{
    buffer_free(&resolved->path);
    io_close(&resolved->folder);
}
