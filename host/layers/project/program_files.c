#include "host/layers/project/program_files.h"

#include "host/base/config/folders.h"
#include "host/base/text/pattern.h"
#include "host/layers/sandbox/sensitive.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/places.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEPS_MAX = 32, SCRIPT_BYTES_MAX = 16 * 1024 };

struct search {
    const struct carried *user;
    struct strings *needs;
    unsigned steps;
};

bool program_files_add(const struct carried *user, const char *path, struct strings *needs)
{
    if (place_is_system(path) || path_beneath_any(needs, path)) {
        return true;
    }
    char *const real = realpath(path, NULL);
    char *const problem = real != NULL ? sensitive_check_opening(real, false) : NULL;
    const bool is_safe = real != NULL && problem == NULL && text_is_valid(bytes_of_text(path)) &&
                         path_beneath(real, user->root) == NULL && !carried_is_exposed(user, path);
    if (is_safe) {
        strings_add(needs, path);
    }
    free(problem);
    free(real);
    return is_safe;
}

/* Whether the folder above a bin folder is one program's installation, as opposed to a place such
 * as ~/.local, ~/go or a checkout, where the user keeps other things too. */
static bool is_installation(const char *prefix)
{
    static const char *const signs[] = {"lib", "libexec", "pkg/tool", "pyvenv.cfg"};
    bool has_sign = strpbrk(path_last_name(prefix), "0123456789") != NULL;
    for (size_t index = 0; index < COUNT_OF(signs); index++) {
        has_sign = has_sign || path_has_entry(prefix, signs[index]);
    }
    return has_sign && !path_has_entry(prefix, ".git") &&
           strcmp(path_last_name(prefix), ".local") != 0;
}

static void follow(struct search *search, const char *spelled);

static void add_installation(struct search *search, const char *folder, const char *path)
{
    char *const prefix = path_parent(folder);
    const char *const modules = strstr(path, "/node_modules/");
    char *const packages =
        modules != NULL ? text_format("%.*s/node_modules", (int)(modules - path), path) : NULL;
    const bool is_new = !place_is_system(path) && !path_beneath_any(search->needs, path);
    if (packages != NULL && program_files_add(search->user, packages, search->needs)) {
        /* A package needs those beside it. */
    } else if (strcmp(path_last_name(folder), "bin") != 0 || !is_installation(prefix) ||
               !program_files_add(search->user, prefix, search->needs)) {
        program_files_add(search->user, path, search->needs);
    } else if (is_new && path_has_entry(prefix, "pyvenv.cfg")) {
        char *const python = text_format("%s/python", folder);
        follow(search, python);
        free(python);
    }
    free(packages);
    free(prefix);
}

/* Follows the first word of `line` that is a path, which may start with the home folder or with the
 * script's own. */
static void follow_words(struct search *search, const char *folder, char *line)
{
    static const char *const starts[] = {"~/", "$HOME/", "${HOME}/", "$basedir/", "$(dirname $0)/"};
    char *end = line;
    for (const char *letter = line; *letter != '\0'; letter++) {
        *end = *letter;
        end += strchr("\"'", *letter) == NULL;
    }
    *end = '\0';
    for (const char *word = line; *word != '\0'; word += strspn(word, " \t")) {
        const char *base = word[0] == '/' ? "" : NULL;
        for (size_t index = 0; base == NULL && index < COUNT_OF(starts); index++) {
            if (text_starts_with(word, starts[index])) {
                base = index < 3 ? folders()->home : folder;
                word += strlen(starts[index]) - 1;
            }
        }
        const int length = (int)strcspn(word, " \t");
        char *const path = base != NULL ? text_format("%s%.*s", base, length, word) : NULL;
        /* Its other arguments may be anything, such as a file of keys. */
        if (path != NULL && (access(path, X_OK) == 0 ||
                             pattern_word_matches(bytes_of_text("*.js|*.[cm]js|*.jar"), path))) {
            follow(search, path);
        }
        free(path);
        word += length;
    }
}

static void follow_script(struct search *search, const char *folder, const char *path)
{
    struct buffer text = {0};
    if (io_read_file(AT_FDCWD, path, 0, SCRIPT_BYTES_MAX, &text) &&
        text_starts_with(buffer_text(&text), "#!")) {
        char *rest = text.data + strlen("#!");
        follow_words(search, folder, strsep(&rest, "\r\n"));
        for (char *line = NULL; (line = strsep(&rest, "\r\n")) != NULL;) {
            if (strstr(line, "exec ") != NULL || strstr(line, "\"$@\"") != NULL) {
                follow_words(search, folder, line);
            }
        }
    }
    buffer_free(&text);
}

static void follow(struct search *search, const char *spelled)
{
    struct stat status;
    if (search->steps++ >= STEPS_MAX || carried_is_exposed(search->user, spelled) ||
        stat(spelled, &status) != 0 || !S_ISREG(status.st_mode)) {
        return;
    }
    char *const parent = path_parent(spelled);
    char *const folder = path_resolve_partly(parent);
    char *const path = text_format("%s/%s", folder, path_last_name(spelled));
    char target[PATH_MAX] = "";
    add_installation(search, folder, path);
    /* Naming the link makes the sandbox show the links to folders that are on its way. */
    if (strcmp(parent, folder) != 0 && strstr(spelled, "/../") == NULL && search->steps > 1) {
        program_files_add(search->user, spelled, search->needs);
    }
    if (readlink(path, target, sizeof target - 1) > 0) {
        char *const next =
            target[0] == '/' ? memory_copy_text(target) : text_format("%s/%s", folder, target);
        follow(search, next);
        free(next);
    } else if (strcmp(path_last_name(path), "rustup") == 0) {
        char *const toolchains = shell_folder(&search->user->variables, "RUSTUP_HOME", ".rustup");
        program_files_add(search->user, toolchains, search->needs);
        free(toolchains);
    } else {
        follow_script(search, folder, path);
    }
    free(path);
    free(folder);
    free(parent);
}

void program_files_follow(const struct carried *user, const char *path, struct strings *needs)
{
    follow(&(struct search){user, needs, 0}, path);
}
