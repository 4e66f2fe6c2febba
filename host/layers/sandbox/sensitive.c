#include "host/layers/sandbox/sensitive.h"

#include "host/base/config/folders.h"
#include "host/base/config/secret_paths.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/places.h"
#include "runtime/system/system.h"

#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* All are real, as far as they existed at the start. */
static struct {
    struct strings homes;
    struct strings own;    /* Sonbal's folders. */
    struct strings logins; /* Where this user's really are. */
} known;

/* Keys and logins, and the settings that a host tool obeys, as they lie in a home. */
static const char *const logins[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".terraform.d",
    ".pulumi",
    ".fly",
    ".config/gh",
    ".config/gcloud",
    ".config/doctl",
    ".config/glab-cli",
    ".config/helm",
    ".config/op",
    ".local/share/gh",
};

/* More logins in a home. They lie among toolchains and caches, which people do open, so they count
 * only where they exist. */
static const char *const scattered_logins[] = {
    ".netrc",
    ".git-credentials",
    ".config/git/credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".local/share/keyrings",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".config/composer/auth.json",
    ".config/containers/auth.json",
    ".config/rclone",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".mozilla",
    ".config/chromium",
    ".config/google-chrome",
};

/* What the user's shell, git or desktop session runs unasked, as it lies in a home. */
static const char *const startup_files[] = {
    ".profile",
    ".bash_profile",
    ".bash_login",
    ".bashrc",
    ".bash_aliases",
    ".bash_logout",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".xprofile",
    ".xsessionrc",
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".config/autostart",
    ".config/environment.d",
    ".config/systemd",
    ".local/share/systemd",
};

static void add_login(const char *folder, const char *name)
{
    if (folder != NULL && folder[0] == '/') {
        char *const path = text_format("%s%s%s", folder, name[0] != '\0' ? "/" : "", name);
        strings_take(&known.logins, path_resolve_partly(path));
        free(path);
    }
}

/* People link these into a folder of dotfiles, or move them with a variable. */
static void find_logins(void)
{
    for (size_t index = 0; index < COUNT_OF(logins); index++) {
        add_login(folders()->home, logins[index]);
    }
    add_login(folders()->home, ".config/gh/config.yml");
    add_login(folders()->home, ".config/gh/hosts.yml");
    add_login(getenv("XDG_CONFIG_HOME"), "gh");
    add_login(getenv("XDG_DATA_HOME"), "gh");
    add_login(getenv("GH_CONFIG_DIR"), "");
}

void sensitive_open(void)
{
    const struct passwd *const account = getpwuid(geteuid());
    strings_take(&known.homes, path_resolve_partly(folders()->home));
    if (account != NULL) {
        strings_take(&known.homes, path_resolve_partly(account->pw_dir));
    }
    strings_take(&known.homes, path_resolve_partly("/root"));
    strings_take(&known.homes, path_resolve_partly("/home"));
    for (size_t index = 0; index < folders()->all_config.count; index++) {
        strings_take(&known.own, path_resolve_partly(folders()->all_config.items[index]));
    }
    for (size_t index = 0; index < folders()->all_state.count; index++) {
        strings_take(&known.own, path_resolve_partly(folders()->all_state.items[index]));
    }
    find_logins();
}

static bool has_name(const char *path, const char *name)
{
    char *const whole = text_format("%s/", path);
    char *const part = text_format("/%s/", name);
    const bool found = strstr(whole, part) != NULL;
    free(part);
    free(whole);
    return found;
}

/* The first of `places` that `path` holds or lies in, or NULL. */
static const char *find_overlap(const char *path, const struct strings *places)
{
    for (size_t index = 0; index < places->count; index++) {
        const char *const place = places->items[index];
        if (path_beneath(path, place) != NULL || path_beneath(place, path) != NULL) {
            return place;
        }
    }
    return NULL;
}

static bool holds_home(const char *path)
{
    const char *const user = path_beneath(known.homes.items[known.homes.count - 1], path);
    bool holds = user != NULL && strchr(user, '/') == NULL;
    for (size_t index = 0; index < known.homes.count; index++) {
        holds |= path_beneath(path, known.homes.items[index]) != NULL;
    }
    return holds;
}

static const char *find_fault(const char *root)
{
    if (place_is_reserved(root) || place_holds_system(root) || strcmp(root, "/tmp") == 0 ||
        strcmp(root, "/var/tmp") == 0) {
        return "it is or holds a system folder";
    }
    bool settings = false;
    for (size_t index = 0; index < known.homes.count; index++) {
        const char *const rest = path_beneath(known.homes.items[index], root);
        settings |= rest != NULL && (strcmp(rest, ".config") == 0 || strcmp(rest, ".local") == 0 ||
                                     strcmp(rest, ".local/share") == 0);
    }
    if (holds_home(root)) {
        return "it is or holds a home folder";
    }
    if (find_overlap(root, &known.own) != NULL) {
        return "it holds, or lies in, Sonbal's own configuration or state";
    }
    for (size_t index = 0; index < COUNT_OF(logins); index++) {
        settings |= has_name(root, logins[index]);
    }
    if (settings || find_overlap(root, &known.logins) != NULL) {
        return "it is or holds a place for keys and logins";
    }
    return has_name(root, ".sonbal") || has_name(root, ".git")
               ? "it lies in a .sonbal or .git folder, which commands may not change"
               : NULL;
}

char *sensitive_check_root(const char *root)
{
    const char *const fault = find_fault(root);
    return fault != NULL
               ? text_format("%s cannot be a sandbox's root, because %s; choose a project's folder",
                             root, fault)
               : NULL;
}

static void add_if_present(struct strings *places, const char *folder, const char *name)
{
    char *const path = text_format("%s/%s", folder != NULL ? folder : "", name);
    char *const real = folder != NULL ? realpath(path, NULL) : NULL;
    strings_add_once(places, real);
    free(real);
    free(path);
}

/* A place for logins that the real `path` holds or lies in, which the caller frees; or NULL. */
static char *find_login(const char *path)
{
    struct strings places = {0};
    strings_extend(&places, &known.logins);
    for (size_t index = 0; index < COUNT_OF(scattered_logins); index++) {
        add_if_present(&places, folders()->home, scattered_logins[index]);
    }
    /* The path may be, or lie in, a copy of a home. */
    for (size_t index = 0; index < COUNT_OF(logins); index++) {
        add_if_present(&places, path, logins[index]);
        strings_add_once(&places, has_name(path, logins[index]) ? path : NULL);
    }
    const char *const agent = getenv("SSH_AUTH_SOCK");
    if (agent != NULL && agent[0] == '/') {
        add_if_present(&places, "", agent);
    }
    add_if_present(&places, getenv("XDG_RUNTIME_DIR"), "bus");
    add_if_present(&places, getenv("XDG_RUNTIME_DIR"), "keyring");
    add_if_present(&places, getenv("XDG_RUNTIME_DIR"), "gnupg");
    const char *const place = find_overlap(path, &places);
    char *const found = place != NULL ? memory_copy_text(place) : NULL;
    strings_free(&places);
    return found;
}

/* Returns NULL, or why commands that could write the real `path` could run code outside. */
static char *check_writing(const char *path)
{
    struct strings places = {0};
    char *const program = system_executable_path();
    strings_add_once(&places, program);
    if (program != NULL) {
        const char *const prefix = dirname(dirname(program));
        add_if_present(&places, prefix, HELPER_FOLDER);
        add_if_present(&places, prefix, CONNECTOR_FOLDER);
    }
    for (size_t index = 0; index < COUNT_OF(startup_files); index++) {
        char *const file = text_format("%s/%s", folders()->home, startup_files[index]);
        strings_take(&places, path_resolve_partly(file));
        free(file);
    }
    const char *const place = find_overlap(path, &places);
    char *const problem =
        place != NULL ? text_format("commands could then change %s, which runs outside the sandbox "
                                    "as the user; name a path without it, or do this outside",
                                    place)
                      : NULL;
    strings_free(&places);
    free(program);
    return problem;
}

char *sensitive_check_opening(const char *path, bool for_writing)
{
    const char *fault = NULL;
    if (place_is_reserved(path) || strcmp(path, "/tmp") == 0 || strcmp(path, "/var/tmp") == 0) {
        fault = "each sandbox has that for itself; name only the folders that commands need";
    } else if (holds_home(path)) {
        fault = "it is or holds a home folder, with its keys and logins; name only the folders "
                "that commands need";
    } else if (path_beneath_any(&known.own, path) || path_beneath_any(secret_paths(), path)) {
        fault = "Sonbal's own configuration, state and keys are always hidden; name another path";
    } else if (for_writing && place_holds_system(path)) {
        fault = "it is or holds a system folder, which may only be read; name another path";
    } else if (for_writing && (has_name(path, ".sonbal") || has_name(path, ".git"))) {
        fault = "it lies in a .sonbal or .git folder, whose settings act outside the sandbox; "
                "name another path";
    }
    if (fault != NULL) {
        return memory_copy_text(fault);
    }
    char *const login = find_login(path);
    char *const problem =
        login != NULL
            ? text_format("that would open %s, a place for keys and logins; name a "
                          "folder without it, or grant the program with `sonbal tools add`",
                          login)
        : for_writing ? check_writing(path)
                      : NULL;
    free(login);
    return problem;
}

bool sensitive_holds_secrets(const char *path)
{
    return path_beneath_any(&known.own, path) || path_beneath_any(secret_paths(), path) ||
           path_beneath_any(&known.logins, path);
}
