#include "runtime/base/path.h"

#include "runtime/base/locked_file.h"
#include "runtime/base/name.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_beneath(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/') {
        length--;
    }
    if (strncmp(folder, path, length) != 0 || (path[length] != '/' && path[length] != '\0')) {
        return NULL;
    }
    const char *const rest = path + length + strspn(path + length, "/");
    return *rest != '\0' ? rest : ".";
}

bool path_beneath_any(const struct strings *folders, const char *path)
{
    bool found = false;
    for (size_t index = 0; !found && index < folders->count; index++) {
        found = path_beneath(folders->items[index], path) != NULL;
    }
    return found;
}

bool path_has_entry(const char *folder, const char *name)
{
    char *const path = text_format("%s/%s", folder, name);
    const bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

char *path_join_plainly(const char *folder, const char *rest)
{
    char *const spelled = text_format("%s/%s", folder, rest);
    struct buffer path = {0};
    for (char *left = spelled; left != NULL;) {
        const char *const name = strsep(&left, "/");
        if (strcmp(name, "..") == 0 && path.length > 0) {
            buffer_cut(&path, (size_t)(strrchr(path.data, '/') - path.data));
        } else if (name[0] != '\0' && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            buffer_append_text(&path, "/");
            buffer_append_text(&path, name);
        }
    }
    free(spelled);
    buffer_append_text(&path, path.length == 0 ? "/" : "");
    return buffer_finish(&path);
}

char *path_parent(const char *path)
{
    const int length = (int)(strrchr(path, '/') - path);
    return text_format("%.*s", length > 0 ? length : 1, path);
}

const char *path_last_name(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool bytes_fit(const char *pattern, const char *name)
{
    if (strpbrk(pattern, "*?") == NULL) {
        return strcmp(pattern, name) == 0;
    }
    struct buffer literal = {0};
    for (const char *letter = pattern; *letter != '\0'; letter++) {
        buffer_append_text(&literal, *letter == '[' || *letter == '\\' ? "\\" : "");
        buffer_append(&literal, letter, 1);
    }
    const bool fits = fnmatch(literal.data, name, 0) == 0 || fnmatch(pattern, name, 0) == 0;
    buffer_free(&literal);
    return fits;
}

/* Leaves one byte of each character of a decomposed name, and none of an accent, since fnmatch's ?
 * matches one byte in the C locale. */
static void narrow_characters(char *name)
{
    char *end = name;
    for (const unsigned char *next = (const unsigned char *)name; *next != '\0'; next++) {
        const bool continues = (*next & 0xC0) == 0x80;
        const bool is_accent = *next == 0xCC || (*next == 0xCD && next[1] < 0xB0);
        if (!continues && !is_accent) {
            *end++ = (char)*next;
        }
    }
    *end = '\0';
}

bool path_name_fits(const char *pattern, const char *name)
{
    if (bytes_fit(pattern, name)) {
        return true;
    }
    if (name_is_ascii(bytes_of_text(name))) {
        return false;
    }
    char *const wanted = name_decompose(pattern);
    char *const stored = name_decompose(name);
    bool fits = bytes_fit(wanted, stored);
    /* A pattern without a wildcard must not fit a name that merely adds an accent to it. */
    if (!fits && strchr(pattern, '?') != NULL) {
        narrow_characters(wanted);
        narrow_characters(stored);
        fits = bytes_fit(wanted, stored);
    }
    free(wanted);
    free(stored);
    return fits;
}

bool path_name_fits_others(const char *pattern)
{
    return strpbrk(pattern, "*?") != NULL || !name_is_ascii(bytes_of_text(pattern));
}

char *path_resolve_partly(const char *path)
{
    char *const start = memory_copy_text(path);
    char *real = NULL;
    /* realpath makes a system call for each name, so a missing path is ruled out with one. */
    while (start[0] == '/' &&
           (access(start, F_OK) != 0 || (real = realpath(start, NULL)) == NULL)) {
        *strrchr(start, '/') = '\0';
    }
    const char *const rest = path + strlen(start);
    const bool at_top = real == NULL || (strcmp(real, "/") == 0 && rest[0] != '\0');
    char *const resolved = text_format("%s%s", at_top ? "" : real, rest);
    free(real);
    free(start);
    return resolved;
}

char *path_search(const char *folders, const char *name)
{
    int error = ENOENT;
    while (*folders != '\0') {
        const size_t length = strcspn(folders, ":");
        char *const path = text_format("%.*s/%s", (int)length, folders, name);
        struct stat status;
        /* An empty entry would mean the working folder, which is never searched. */
        const bool is_there = length > 0 && stat(path, &status) == 0;
        if (is_there && S_ISREG(status.st_mode)) {
            if (access(path, X_OK) == 0) {
                return path;
            }
            error = errno;
        } else if (length > 0 && !is_there && !error_is_out_of_reach(errno)) {
            error = errno;
        }
        free(path);
        folders += length + (folders[length] == ':');
    }
    errno = error;
    return NULL;
}

char *path_nearest_with(const char *folder, const char *name)
{
    char *const above = memory_copy_text(folder);
    int error = 0;
    for (; above[0] != '\0' && error == 0; *strrchr(above, '/') = '\0') {
        if (path_has_entry(above, name)) {
            return above;
        }
        error = error_is_out_of_reach(errno) ? 0 : errno;
    }
    free(above);
    errno = error;
    return NULL;
}

const char *environment_value(char *const *environment, const char *name)
{
    const size_t length = strlen(name);
    for (; environment != NULL && *environment != NULL; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=') {
            return *environment + length + 1;
        }
    }
    return NULL;
}

/* Takes the next name other than "." off `*rest`. The caller frees it; NULL at the end. */
static char *take_name(const char **rest)
{
    size_t length = 0;
    do {
        *rest += length + strspn(*rest + length, "/");
        length = strcspn(*rest, "/");
    } while (length == 1 && **rest == '.');
    *rest += length;
    return length > 0 ? text_format("%.*s", (int)length, *rest - length) : NULL;
}

bool path_pattern_covers(const char *pattern, const char *path)
{
    /* After a mismatch, the latest `**` takes one more name. */
    const char *pattern_after_stars = NULL;
    const char *path_after_stars = NULL;
    while (true) {
        char *const wanted = take_name(&pattern);
        const bool is_stars = wanted != NULL && strcmp(wanted, "**") == 0;
        char *const name = wanted != NULL && !is_stars ? take_name(&path) : NULL;
        const bool fits = name != NULL && path_name_fits(wanted, name);
        const bool is_decided = wanted == NULL || (!is_stars && name == NULL) ||
                                (!is_stars && !fits && pattern_after_stars == NULL);
        const bool covers = wanted == NULL;
        free(wanted);
        free(name);
        if (is_decided) {
            return covers;
        }
        if (is_stars) {
            pattern_after_stars = pattern;
            path_after_stars = path;
        } else if (!fits) {
            free(take_name(&path_after_stars));
            pattern = pattern_after_stars;
            path = path_after_stars;
        }
    }
}
