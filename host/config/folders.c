#include "host/config/folders.h"

#include "runtime/base/buffer.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/shared.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct folders found;

/* A variable that is empty counts as unset. */
static const char *variable(const char *name)
{
    const char *const value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static const char *absolute_variable(const char *name)
{
    const char *const value = variable(name);
    return value != NULL && value[0] == '/' ? value : NULL;
}

static void find_user(void)
{
    const struct passwd *const entry = getpwuid(geteuid());
    const char *const home = absolute_variable("HOME");
    found.user = entry != NULL ? memory_copy_text(entry->pw_name)
                               : text_format("%lu", (unsigned long)geteuid());
    found.home = memory_copy_text(home != NULL ? home : entry != NULL ? entry->pw_dir : "/");
}

static char *personal_folder(const char *xdg_name, const char *under_home)
{
    const char *const base = absolute_variable(xdg_name);
    return base != NULL ? text_format("%s/sonbal", base)
                        : text_format("%s/%s/sonbal", found.home, under_home);
}

static char *resolve_from(const char *folder, const char *name)
{
    char *const expanded = folders_expand(name);
    char *const path =
        expanded[0] == '/' ? memory_copy_text(expanded) : text_format("%s/%s", folder, expanded);
    free(expanded);
    return path;
}

char *folders_resolve(const char *name)
{
    return resolve_from(found.working, name);
}

char *folders_resolve_setting(const char *name)
{
    return resolve_from(found.config, name);
}

/* A mistyped name must not quietly drop the operator's policy. */
static bool find_config(const char *named)
{
    struct stat status;
    if (named == NULL) {
        found.config = personal_folder("XDG_CONFIG_HOME", ".config");
        if (lstat(found.config, &status) == 0) {
            return true;
        }
        if (!shared_is_out_of_reach(errno)) {
            log_error("%s: cannot tell whether this configuration folder is there: %s; try again, "
                      "or name one with --config-dir",
                      found.config, strerror(errno));
            return false;
        }
        free(found.config);
        found.config = memory_copy_text(system_config_dir);
        return true;
    }
    found.config = folders_resolve(named);
    const int error = stat(found.config, &status) != 0 ? errno
                      : S_ISDIR(status.st_mode)        ? 0
                                                       : ENOTDIR;
    if (error != 0) {
        log_error("%s: cannot use the configuration folder: %s; make it, or correct --config-dir "
                  "or SONBAL_CONFIG_DIR",
                  found.config, strerror(error));
    }
    return error == 0;
}

bool folders_open(const char *config_flag, const char *state_flag)
{
    find_user();
    found.working = getcwd(NULL, 0);
    if (found.working == NULL) {
        /* It was removed. This makes each relative path fail as not found. */
        found.working = memory_copy_text("/nonexistent");
    }
    const char *const state = state_flag != NULL ? state_flag : variable("SONBAL_STATE_DIR");
    found.state =
        state != NULL ? folders_resolve(state) : personal_folder("XDG_STATE_HOME", ".local/state");
    return find_config(config_flag != NULL ? config_flag : variable("SONBAL_CONFIG_DIR"));
}

const struct folders *folders(void)
{
    return &found;
}

static bool is_absent(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

void folders_prefer_personal(void)
{
    char *const personal = personal_folder("XDG_CONFIG_HOME", ".config");
    if (is_absent(found.config) && is_absent(personal)) {
        free(found.config);
        found.config = memory_copy_text(personal);
    }
    free(personal);
}

bool folders_config_is_unusual(void)
{
    char *const personal = text_format("%s/.config/sonbal", found.home);
    struct stat ours;
    struct stat usual;
    bool unusual = false;
    if (stat(found.config, &ours) == 0) {
        unusual = (stat(personal, &usual) != 0 && stat(system_config_dir, &usual) != 0) ||
                  ours.st_dev != usual.st_dev || ours.st_ino != usual.st_ino;
    } else if (!shared_is_out_of_reach(errno)) {
        unusual =
            strcmp(found.config, personal) != 0 && strcmp(found.config, system_config_dir) != 0;
    }
    free(personal);
    return unusual;
}

bool folders_make_state(void)
{
    if (io_make_folders(found.state, 0700)) {
        return true;
    }
    log_error("%s: cannot make the state folder: %s; name another with --state-dir", found.state,
              strerror(errno));
    return false;
}

char *folders_config_file(const char *name)
{
    return text_format("%s/%s.json", found.config, name);
}

char *folders_expand(const char *text)
{
    const bool at_home = text[0] == '~' && (text[1] == '\0' || text[1] == '/');
    return at_home ? text_format("%s%s", found.home, text + 1) : memory_copy_text(text);
}
