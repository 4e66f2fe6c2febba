#include "host/layers/project/toolchain.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/text/pattern.h"
#include "host/base/text/quote.h"
#include "host/layers/project/lock.h"
#include "host/layers/project/program_files.h"
#include "host/layers/project/versions.h"
#include "host/layers/sandbox/mount_rules.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/secret_lines.h"
#include "runtime/sandbox/places.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DATA ".local/share"

enum { PROGRAMS_MAX = 64, SETTINGS_BYTES_MAX = 64 * 1024 };

/* In a folder that is no manager's, only these are followed, and those that take the place of one
 * of the system's. The user's other programs there stay closed. */
static const char *const build_programs[] = {
    "node",   "npm",     "npx",     "corepack",   "pnpm",   "yarn",   "bun",     "deno",
    "python", "python3", "pip",     "pip3",       "uv",     "uvx",    "poetry",  "pdm",
    "pipenv", "hatch",   "tox",     "nox",        "ruff",   "cargo",  "rustc",   "rustup",
    "go",     "gofmt",   "java",    "javac",      "mvn",    "gradle", "kotlinc", "scala",
    "sbt",    "dotnet",  "ruby",    "gem",        "bundle", "php",    "perl",    "lua",
    "zig",    "swift",   "ghc",     "cabal",      "stack",  "erl",    "elixir",  "dart",
    "julia",  "ocaml",   "dune",    "Rscript",    "cc",     "c++",    "gcc",     "g++",
    "clang",  "clang++", "make",    "cmake",      "ctest",  "meson",  "ninja",   "bazel",
    "just",   "protoc",  "git-lfs", "pkg-config",
};

/* A client's PATH may lack a manager that the user's shell sets up. These stores, from the home
 * folder, then serve a project that asks for one of their versions, and with a kind, any project of
 * that kind. */
static const struct {
    const char *pattern;
    enum kind kind;
} usual_stores[] = {
    {DATA "/mise/installs/*", KIND_COUNT},    {".asdf/installs/*", KIND_COUNT},
    {".pyenv/versions", KIND_PYTHON},         {".nvm/versions/node", KIND_NODE},
    {".config/nvm/versions/node", KIND_NODE}, {DATA "/fnm/node-versions", KIND_COUNT},
    {".volta/tools/image/node", KIND_COUNT},  {".*env/versions", KIND_COUNT},
    {".sdkman/candidates/*", KIND_COUNT},     {DATA "/uv/python", KIND_COUNT},
};

/* Where a lock file's tool installs itself, from the home folder. */
static const char *const installer_folders[] = {".local/bin", ".cargo/bin", ".bun/bin",
                                                ".local/share/pnpm"};

/* How a store was come to. */
enum way { WAY_FOLDER, WAY_SHIMS, WAY_UNLISTED, WAY_UNLISTED_FOR_KIND };

struct finder {
    struct carried user;
    struct toolchains found;
    char *config;
    const char *configured; /* The PATH of sonbal.json, or NULL if it sets none. */
    struct strings taken;   /* The programs that an earlier folder has. */
    struct strings own;     /* Those of them that are not the system's. */
    struct strings stores;
};

static bool has_program(const char *folder, const char *name)
{
    char *const path = path_search(folder, name);
    free(path);
    return path != NULL;
}

/* What the operator chose in sonbal.json stands, unless it is only the system's program. */
static bool is_configured(const struct finder *finder, const char *name)
{
    char *const path = finder->configured != NULL ? path_search(finder->configured, name) : NULL;
    char *const usual = path_search(SYSTEM_PATH, name);
    const bool chosen = path != NULL && (usual == NULL || strcmp(path, usual) != 0);
    free(usual);
    free(path);
    return chosen;
}

static struct toolchain *insert(struct finder *finder, size_t place, const char *folder)
{
    struct toolchains *const found = &finder->found;
    found->items = memory_resize(found->items, (found->count + 1) * sizeof *found->items);
    memmove(found->items + place + 1, found->items + place,
            (found->count++ - place) * sizeof *found->items);
    found->items[place] = (struct toolchain){.folder = folder ? memory_copy_text(folder) : NULL};
    return &found->items[place];
}

static void take_program(struct finder *finder, struct toolchain *toolchain, const char *name)
{
    if (strings_contain(&finder->taken, name) || !has_program(toolchain->folder, name)) {
        return;
    }
    char *const path = text_format("%s/%s", toolchain->folder, name);
    char *const real = path_resolve_partly(path);
    strings_add(&finder->taken, name);
    program_files_follow(&finder->user, path, &toolchain->needs);
    if (!place_is_system(real) && path_beneath(finder->user.root, path) == NULL) {
        strings_add(&finder->own, name);
    }
    if (!place_is_system(real) && toolchain->needs.count > 0 && !is_configured(finder, name)) {
        strings_add(&toolchain->programs, name);
    }
    free(real);
    free(path);
}

static void take_build_programs(struct finder *finder, struct toolchain *toolchain)
{
    for (size_t index = 0; index < COUNT_OF(build_programs); index++) {
        take_program(finder, toolchain, build_programs[index]);
    }
}

/* A script that is part of no installation. pip's only import a package, and all set sys.argv. */
static bool is_own_script(const struct finder *finder, const char *path)
{
    char *const real = path_resolve_partly(path);
    struct buffer text = {0};
    struct strings needs = {0};
    program_files_follow(&finder->user, real, &needs);
    const bool is_own =
        (strings_contain(&needs, real) || !path_beneath_any(&needs, real)) &&
        !place_is_system(real) && io_read_file(AT_FDCWD, real, 0, SETTINGS_BYTES_MAX, &text) &&
        text_starts_with(buffer_text(&text), "#!") && strstr(text.data, "sys.argv[0] = ") == NULL;
    strings_free(&needs);
    buffer_free(&text);
    free(real);
    return is_own;
}

/* Without these, the system's program of the same name would run, and nothing would say so. */
static void take_replacements(struct finder *finder, struct toolchain *toolchain,
                              const char *spelled)
{
    struct strings names = {0};
    if (path_beneath(folders()->home, spelled) != NULL &&
        !path_beneath_any(&toolchain->needs, toolchain->folder)) {
        locked_file_list(toolchain->folder, &names);
    }
    for (size_t index = 0;
         index < names.count && toolchain->programs.count + toolchain->scripts.count < PROGRAMS_MAX;
         index++) {
        const char *const name = names.items[index];
        char *const first = has_program(SYSTEM_PATH, name)
                                ? path_search(shell_value(&finder->user.variables, "PATH"), name)
                                : NULL;
        const bool replaces = first != NULL && path_beneath(spelled, first) != NULL &&
                              !strings_contain(&finder->taken, name) &&
                              !is_configured(finder, name);
        if (replaces && is_own_script(finder, first)) {
            strings_add(&toolchain->scripts, name);
            strings_add(&finder->taken, name);
        } else if (replaces) {
            take_program(finder, toolchain, name);
        }
        free(first);
    }
    strings_free(&names);
}

/* A manager's store is opened whole, so that the project can change its version. uv's is not,
 * because uv inside installs other versions beside that one. */
static void open_version(struct finder *finder, struct toolchain *toolchain, const char *store,
                         const char *version)
{
    char *const folder = text_format("%s/%s", store, version);
    struct version_place place = versions_locate(folder);
    const bool is_whole = place.is_managers && strstr(store, "/uv/python") == NULL;
    program_files_add(&finder->user, is_whole ? store : folder, &toolchain->needs);
    version_place_free(&place);
    free(folder);
}

static char *choose_version(struct finder *finder, const char *store, const char *current,
                            enum way way, char **fault)
{
    struct version_choice choice =
        versions_choose(store, current, finder->user.root, finder->config);
    /* Without a version of their own, shims hand over to the next program on PATH. */
    const bool takes_any = way == WAY_SHIMS
                               ? strstr(store, "/installs/") != NULL && !choice.has_defaults
                               : way != WAY_UNLISTED;
    char *version = NULL;
    if (choice.version != NULL && (way != WAY_UNLISTED || choice.is_projects)) {
        version = memory_copy_text(choice.version);
    } else if (takes_any && !choice.wants_system) {
        version = versions_newest(store);
    }
    if (choice.missing != NULL && way == WAY_SHIMS && choice.shims_heed_it) {
        *fault = text_format("%s, which is not installed in %s", choice.missing, store);
        strings_take(&finder->found.warnings, text_format("%s; install it", *fault));
        version = version != NULL ? version : versions_newest(store);
    } else if (choice.missing != NULL && version != NULL) {
        strings_take(&finder->found.warnings,
                     text_format("%s, which is not installed, so commands get %s; install it in %s",
                                 choice.missing, version, store));
    }
    version_choice_free(&choice);
    return version;
}

/* `listed` is the store's folder on PATH, or NULL. */
static void add_store(struct finder *finder, const char *store, const char *listed, enum way way)
{
    struct version_place place = versions_locate(listed != NULL ? listed : "");
    const char *const current = place.version;
    const char *const main_program = versions_main_program(store);
    const bool is_unlisted = way == WAY_UNLISTED || way == WAY_UNLISTED_FOR_KIND;
    if (strings_contain(&finder->stores, store) ||
        (main_program && is_configured(finder, main_program))) {
        version_place_free(&place);
        return;
    }
    const bool is_displaced =
        is_unlisted && main_program && strings_contain(&finder->own, main_program);
    char *fault = NULL;
    char *const version =
        choose_version(finder, store, current, is_displaced ? WAY_UNLISTED : way, &fault);
    const bool is_listed = version != NULL && current != NULL && strcmp(version, current) == 0;
    version_place_free(&place);
    strings_add(&finder->stores, store);
    /* uv finds its own Python without PATH. */
    if (version == NULL || (is_displaced && strstr(store, "/uv/python") == NULL)) {
        free(version);
        free(fault);
        return;
    }
    char *const spelled = is_listed ? memory_copy_text(listed) : versions_programs(store, version);
    char *const folder = path_resolve_partly(spelled);
    struct toolchain *const toolchain =
        insert(finder, is_unlisted ? 0 : finder->found.count, is_displaced ? NULL : folder);
    toolchain->fault = fault;
    open_version(finder, toolchain, store, version);
    struct strings names = {0};
    if (!is_unlisted) {
        take_build_programs(finder, toolchain);
        locked_file_list(folder, &names);
    } else if (main_program != NULL) {
        strings_add(&finder->own, main_program);
    }
    for (size_t index = 0; index < size_min(names.count, PROGRAMS_MAX); index++) {
        take_program(finder, toolchain, names.items[index]);
    }
    strings_free(&names);
    free(folder);
    free(spelled);
    free(version);
}

/* Adds each store that fits `pattern` in `folder`. Returns whether there is one. */
static bool add_stores(struct finder *finder, const char *folder, const char *pattern, enum way way)
{
    struct buffer escaped = {0};
    quote_for_glob(&escaped, folder);
    buffer_printf(&escaped, "/%s", pattern);
    glob_t stores = {0};
    const bool found = glob(escaped.data, 0, NULL, &stores) == 0;
    for (size_t index = 0; found && index < stores.gl_pathc; index++) {
        add_store(finder, stores.gl_pathv[index], NULL, way);
    }
    globfree(&stores);
    buffer_free(&escaped);
    return found;
}

/* Shims need their manager, with its settings and its logins. So they are replaced by the folders
 * that they would lead to. */
static bool add_shims(struct finder *finder, const char *folder)
{
    char *const manager = path_parent(folder);
    const bool has_stores = strcmp(path_last_name(folder), "shims") == 0
                                ? add_stores(finder, manager, "installs/*", WAY_SHIMS) ||
                                      add_stores(finder, manager, "versions", WAY_SHIMS)
                                : path_has_entry(folder, "volta-shim") &&
                                      add_stores(finder, manager, "tools/image/node", WAY_SHIMS);
    free(manager);
    return has_stores;
}

/* rustup picks the version itself. The rest of ~/.cargo holds the user's registry token. */
static void open_if_rustups(struct finder *finder, struct toolchain *toolchain)
{
    char *const cargo = shell_folder(&finder->user.variables, "CARGO_HOME", ".cargo");
    char *const rustup = shell_folder(&finder->user.variables, "RUSTUP_HOME", ".rustup");
    char *const real = path_resolve_partly(cargo);
    const char *const rest = path_beneath(real, toolchain->folder);
    if (rest != NULL && strcmp(rest, "bin") == 0 &&
        program_files_add(&finder->user, rustup, &toolchain->needs)) {
        program_files_add(&finder->user, toolchain->folder, &toolchain->needs);
    }
    free(real);
    free(rustup);
    free(cargo);
}

/* sudo and su can leave the PATH of another account. */
static bool is_anothers(const char *folder)
{
    return path_beneath(folders()->home, folder) == NULL &&
           pattern_word_matches(bytes_of_text("/root/*|/home/*"), folder) &&
           path_beneath("/home/linuxbrew", folder) == NULL;
}

static void add_folder(struct finder *finder, const char *spelled)
{
    const bool is_exposed = carried_is_exposed(&finder->user, spelled);
    char *const real = path_resolve_partly(spelled);
    const bool is_system = place_is_system(spelled) && place_is_system(real);
    const char *const folder = is_exposed || is_system ? spelled : real;
    struct version_place place = versions_locate(is_exposed ? "" : real);
    if ((is_system && finder->configured != NULL) || (!is_exposed && is_anothers(spelled))) {
        /* It is left out. */
    } else if (place.store != NULL && !strings_contain(&finder->stores, place.store) &&
               (place.is_managers || (!is_system && versions_main_program(place.store) != NULL))) {
        add_store(finder, place.store, real, WAY_FOLDER);
    } else if (is_exposed || !add_shims(finder, folder)) {
        struct toolchain *const toolchain = insert(finder, finder->found.count, folder);
        open_if_rustups(finder, toolchain);
        take_build_programs(finder, toolchain);
        if (!is_exposed) {
            take_replacements(finder, toolchain, spelled);
        }
    }
    version_place_free(&place);
    free(real);
}

static void add_installer(struct finder *finder, enum kind kind)
{
    const struct lock lock = lock_find(kind, finder->user.root);
    for (size_t index = 0; lock.format != NULL && index < COUNT_OF(installer_folders); index++) {
        char *const folder = text_format("%s/%s", folders()->home, installer_folders[index]);
        if (!strings_contain(&finder->taken, lock.format->tool) &&
            has_program(folder, lock.format->tool)) {
            struct toolchain *const toolchain = insert(finder, finder->found.count, folder);
            take_program(finder, toolchain, lock.format->tool);
            strings_free(&toolchain->programs);
        }
        free(folder);
    }
    free(lock.name);
}

static void add_unlisted(struct finder *finder, struct kinds kinds)
{
    char *const data = shell_folder(&finder->user.variables, "XDG_DATA_HOME", DATA);
    for (size_t index = 0; index < COUNT_OF(usual_stores); index++) {
        const enum kind kind = usual_stores[index].kind;
        const char *const pattern = usual_stores[index].pattern;
        const char *const in_data =
            text_starts_with(pattern, DATA "/") ? pattern + sizeof DATA : NULL;
        add_stores(finder, in_data != NULL ? data : folders()->home,
                   in_data != NULL ? in_data : pattern,
                   kind != KIND_COUNT && kinds.has[kind] ? WAY_UNLISTED_FOR_KIND : WAY_UNLISTED);
    }
    free(data);
    char *const cargo = text_format("%s/.cargo/bin", folders()->home);
    if (kinds.has[KIND_RUST] && !strings_contain(&finder->own, "cargo") && !io_is_missing(cargo)) {
        char *const real = path_resolve_partly(cargo);
        open_if_rustups(finder, insert(finder, 0, real));
        free(real);
    }
    free(cargo);
    /* Go's own installer puts it where every sandbox can read, but off the usual PATH. */
    if (!strings_contain(&finder->own, "go") && has_program("/usr/local/go/bin", "go")) {
        insert(finder, finder->found.count, "/usr/local/go/bin");
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        add_installer(finder, kind);
    }
}

/* The project's own virtual environment is a link to a Python. That is opened only if it is one of
 * the versions in a store that was found without the project's help. */
static void add_python_of_project(struct finder *finder)
{
    char *const python = versions_python_of_project(finder->user.root);
    struct version_place place = versions_locate(python != NULL ? python : "");
    struct strings names = {0};
    if (place.is_managers && strings_contain(&finder->stores, place.store) &&
        locked_file_list(place.store, &names) && strings_contain(&names, place.version)) {
        open_version(finder, insert(finder, finder->found.count, NULL), place.store, place.version);
    }
    strings_free(&names);
    version_place_free(&place);
    free(python);
}

/* The system's Python looks in what `pip install --user` has filled before its own packages. */
static void add_user_packages(struct finder *finder)
{
    char *const folder = text_format("%s/.local/lib", folders()->home);
    struct strings names = {0};
    locked_file_list(folder, &names);
    for (size_t index = 0; index < names.count; index++) {
        char *const packages = text_format("%s/%s/site-packages", folder, names.items[index]);
        if (text_starts_with(names.items[index], "python") && !io_is_missing(packages)) {
            program_files_add(&finder->user, packages,
                              &insert(finder, finder->found.count, NULL)->needs);
        }
        free(packages);
    }
    strings_free(&names);
    free(folder);
}

/* Maven and Gradle go by JAVA_HOME, which a manager sets for the version that it chose. */
static void add_variables(struct finder *finder)
{
    struct strings *const variables = &finder->found.variables;
    for (size_t index = 0; index < finder->user.variables.count; index++) {
        if (shell_variable_is_passed(finder->user.variables.items[index])) {
            strings_add(variables, finder->user.variables.items[index]);
        }
    }
    const char *const java_home = shell_value(variables, "JAVA_HOME");
    char *const real = java_home[0] == '/' ? path_resolve_partly(java_home) : NULL;
    struct version_place place = versions_locate(real != NULL ? real : "");
    struct version_choice choice = {0};
    if (place.is_managers) {
        choice = versions_choose(place.store, place.version, finder->user.root, finder->config);
    }
    char *const chosen =
        choice.is_projects ? text_format("%s/%s", place.store, choice.version) : NULL;
    if (real != NULL && !is_anothers(real)) {
        char *const java = text_format("%s/bin/java", chosen != NULL ? chosen : real);
        environment_set(variables, "JAVA_HOME", chosen != NULL ? chosen : real);
        program_files_follow(&finder->user, java,
                             &insert(finder, finder->found.count, NULL)->needs);
        free(java);
    }
    free(chosen);
    version_choice_free(&choice);
    version_place_free(&place);
    free(real);
}

/* An installation can have settings of its own, and a login in them. */
static void find_logins(struct toolchains *found, const char *need)
{
    static const char *const files[] = {"etc/npmrc", ".condarc", "pip.conf"};
    struct strings versions = {0};
    locked_file_list(need, &versions);
    strings_add(&versions, "");
    for (size_t index = 0; index < versions.count * COUNT_OF(files); index++) {
        const char *const version = versions.items[index / COUNT_OF(files)];
        char *const path = text_format("%s/%s%s%s", need, version, version[0] != '\0' ? "/" : "",
                                       files[index % COUNT_OF(files)]);
        struct buffer text = {0};
        struct buffer kept = {0};
        if (io_read_file(AT_FDCWD, path, 0, SETTINGS_BYTES_MAX, &text) &&
            secret_lines_remove(buffer_bytes(&text), &kept)) {
            strings_add_once(&found->logins, path);
        }
        buffer_free(&kept);
        buffer_free(&text);
        free(path);
    }
    strings_free(&versions);
}

struct toolchains toolchains_find(const char *root, struct kinds kinds, const struct policy *policy)
{
    const json_t *const document = settings()->document.root;
    const bool has_path = json_object_get(document, "path") != NULL ||
                          json_object_get(json_object_get(document, "environment"), "PATH") != NULL;
    struct finder finder = {
        .user = carried_prepare(root, policy),
        .configured = has_path ? environment_value(settings()->environment.items, "PATH") : NULL,
    };
    finder.user.variables = shell_variables(root);
    mount_rules_find_git_settings(finder.user.variables.items);
    finder.config = shell_folder(&finder.user.variables, "XDG_CONFIG_HOME", ".config");
    struct strings path = shell_split_path(shell_value(&finder.user.variables, "PATH"));
    for (size_t index = 0; index < path.count; index++) {
        add_folder(&finder, path.items[index]);
    }
    add_unlisted(&finder, kinds);
    add_python_of_project(&finder);
    add_user_packages(&finder);
    add_variables(&finder);
    for (size_t index = 0; index < finder.found.count; index++) {
        const struct strings *const needs = &finder.found.items[index].needs;
        for (size_t need = 0; need < needs->count; need++) {
            find_logins(&finder.found, needs->items[need]);
        }
    }
    strings_free(&path);
    strings_free(&finder.taken);
    strings_free(&finder.own);
    strings_free(&finder.stores);
    free(finder.config);
    carried_free(&finder.user);
    return finder.found;
}

bool toolchain_has_rule(const struct policy *policy, const char *path)
{
    char *const real = path_resolve_partly(path);
    bool found = false;
    for (size_t index = 0; !found && index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability == CAPABILITY_READ ||
            (rule->capability == CAPABILITY_WRITE && rule->allow)) {
            char *const opened = path_resolve_partly(rule->match);
            found = policy_rule_covers(rule, path) || path_beneath(opened, real) != NULL;
            free(opened);
        }
    }
    free(real);
    return found;
}

char *toolchain_script_cure(const struct toolchain *toolchain, const struct policy *policy,
                            const char *name)
{
    char *const path = text_format("%s/%s", toolchain->folder, name);
    char *const cure =
        toolchain_has_rule(policy, path)
            ? NULL
            : text_format("the user's shell runs the script %s for %s, and it is outside the "
                          "sandbox; write the path of the system's program, or have the user "
                          "open the script with `sonbal allow --read`, or deny reading it",
                          path, name);
    free(path);
    return cure;
}

void toolchains_free(struct toolchains *toolchains)
{
    for (size_t index = 0; index < toolchains->count; index++) {
        free(toolchains->items[index].folder);
        free(toolchains->items[index].fault);
        strings_free(&toolchains->items[index].programs);
        strings_free(&toolchains->items[index].scripts);
        strings_free(&toolchains->items[index].needs);
    }
    free(toolchains->items);
    strings_free(&toolchains->logins);
    strings_free(&toolchains->warnings);
    strings_free(&toolchains->variables);
}
