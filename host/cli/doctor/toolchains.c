/* Finds programs that the user has and that commands would not find, or would find another of. */
#include "host/cli/doctor/checks.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const programs[] = {
    "node",  "npm", "pnpm", "yarn", "bun",    "deno",   "python3", "uv",    "poetry", "cargo",
    "rustc", "go",  "java", "mvn",  "gradle", "dotnet", "ruby",    "cmake", "make",   "cc",
};

/* Where version managers install, for when doctor is not run from the user's own shell. */
static const char *const usual_folders[] = {
    "~/.local/bin", "~/.cargo/bin", "~/.pyenv/shims", "~/.nvm/versions/node/*/bin", "~/.volta/bin",
    "~/.bun/bin",   "~/.deno/bin",  "~/go/bin",       "/usr/local/go/bin",
};

static const char *shell_path(void)
{
    const char *const path = getenv("PATH");
    return path != NULL ? path : "/bin";
}

/* The user's PATH, and then those. */
static char *user_folders(void)
{
    struct buffer folders = {0};
    buffer_append_text(&folders, shell_path());
    for (size_t index = 0; index < COUNT_OF(usual_folders); index++) {
        char *const pattern = folders_expand(usual_folders[index]);
        glob_t found = {0};
        if (glob(pattern, 0, NULL, &found) == 0) {
            buffer_printf(&folders, ":%s", found.gl_pathv[found.gl_pathc - 1]);
        }
        globfree(&found);
        free(pattern);
    }
    return folders.data;
}

/* Adds each folder of a PATH once; if there is a list of `wanted` ones, only those. */
static void add_folders(struct strings *folders, const char *path, const struct strings *wanted)
{
    char *const copy = memory_copy_text(path);
    char *rest = copy;
    for (const char *folder = NULL; (folder = strsep(&rest, ":")) != NULL;) {
        if (!strings_contain(folders, folder) &&
            (wanted == NULL || strings_contain(wanted, folder))) {
            strings_add(folders, folder);
        }
    }
    free(copy);
}

/* The user's folders keep their order, so that each program is the one that the shell runs. */
static char *path_cure(struct strings *wanted, const char *theirs, const char *ours)
{
    struct strings folders = {0};
    add_folders(wanted, ours, NULL);
    add_folders(&folders, theirs, wanted);
    add_folders(&folders, ours, NULL);
    json_t *const list = value_of_texts(&folders);
    struct buffer cure = {0};
    buffer_printf(&cure, "in %s, set \"path\": ", settings()->document.path);
    value_append(&cure, list);
    json_decref(list);
    strings_free(&folders);
    return cure.data;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return strcmp(one, other) == 0 ||
           (stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
            first.st_ino == second.st_ino);
}

void check_toolchains(struct diagnosis *diagnosis)
{
    if (!diagnosis->core_open) {
        return;
    }
    const char *const ours = environment_value(settings()->environment.items, "PATH");
    char *const theirs = user_folders();
    struct buffer missed = {0};
    struct strings folders = {0};
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        char *const reached = path_search(ours, programs[index]);
        if (reached == NULL && !error_is_out_of_reach(errno)) {
            diagnosis_report(diagnosis, "toolchains", SONBAL_CHECK_WARNING,
                             "check the disks that hold Sonbal's PATH", "cannot look for %s: %s",
                             programs[index], strerror(errno));
            continue;
        }
        char *const found = path_search(reached == NULL ? theirs : shell_path(), programs[index]);
        if (found != NULL && found[0] == '/') {
            const bool same = reached != NULL && is_same_file(reached, found);
            *strrchr(found, '/') = '\0';
            strings_add(&folders, found);
            if (!same) {
                buffer_printf(&missed, "%s%s (%s%s%s)", missed.length > 0 ? ", " : "",
                              programs[index], found, reached != NULL ? "; commands get " : "",
                              reached != NULL ? reached : "");
            }
        }
        free(reached);
        free(found);
    }
    if (missed.length > 0) {
        char *const cure = path_cure(&folders, theirs, ours);
        diagnosis_report(diagnosis, "toolchains", SONBAL_CHECK_WARNING, cure,
                         "Sonbal's PATH misses %s", missed.data);
        free(cure);
    } else {
        diagnosis_report(diagnosis, "toolchains", SONBAL_CHECK_OK, NULL,
                         "Sonbal's PATH (%s) misses none that this user has", ours);
    }
    strings_free(&folders);
    buffer_free(&missed);
    free(theirs);
}
