#include "host/layers/project/versions.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/pattern.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/helper.h"
#include "runtime/files/operation.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WISH_BYTES = 128, ALIAS_HOPS_MAX = 4, STORE_DEPTH_MAX = 3 };

struct language {
    const char *program;
    const char *names;    /* What managers call it, as a pattern. */
    const char *files[2]; /* Each holds only a version. */
};

static const struct language languages[] = {
    {"node", "node|nodejs", {".nvmrc", ".node-version"}},
    {"python3", "python", {".python-version"}},
    {"ruby", "ruby", {".ruby-version"}},
    {"java", "java", {".java-version"}},
    {"go", "go|golang", {".go-version"}},
};

/* Each has a tool's name and then its version on one line. The first of a folder counts. */
static const char *const tool_files[] = {
    "mise.local.toml",
    ".mise.local.toml",
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
    ".tool-versions",
    ".sdkmanrc",
};

struct wish {
    char text[WISH_BYTES];
    const char *file;
    bool names_tool;
};

static bool fits(const char *patterns, const char *word)
{
    return pattern_word_matches(bytes_of_text(patterns), word);
}

static bool looks_like_version(const char *name)
{
    return isdigit((unsigned char)name[name[0] == 'v']) != 0;
}

static bool is_managers(const char *store)
{
    char *const parent = path_parent(store);
    const bool is_named = fits("versions|node-versions|.rubies|.jdks", path_last_name(store)) ||
                          fits("*/installs|*/candidates|*/tools/image", parent) ||
                          fits("*/versions/node|*/uv/python", store);
    free(parent);
    return is_named;
}

struct version_place versions_locate(const char *folder)
{
    struct version_place place = {0};
    char *const store = memory_copy_text(folder);
    for (int depth = 0; depth < STORE_DEPTH_MAX && !place.is_managers; depth++) {
        char *const slash = strrchr(store, '/');
        if (slash == NULL || slash == store) {
            break;
        }
        *slash = '\0';
        if (is_managers(store) || (place.store == NULL && looks_like_version(slash + 1))) {
            version_place_free(&place);
            place = (struct version_place){memory_copy_text(store), memory_copy_text(slash + 1),
                                           is_managers(store)};
        }
    }
    free(store);
    return place;
}

void version_place_free(struct version_place *place)
{
    free(place->store);
    free(place->version);
    *place = (struct version_place){0};
}

char *versions_programs(const char *store, const char *version)
{
    static const char *const places[] = {"installation/bin", "go/bin", "bin"};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        char *const folder = text_format("%s/%s/%s", store, version, places[index]);
        if (!io_is_missing(folder)) {
            return folder;
        }
        free(folder);
    }
    /* A manager may keep the one folder that a release's archive has at its top. */
    char *const top = text_format("%s/%s", store, version);
    struct strings names = {0};
    locked_file_list(top, &names);
    char *const inner = text_format("%s/%s", top, names.count == 1 ? names.items[0] : "");
    char *const folder =
        names.count != 1 || !path_has_entry(inner, ".")
            ? memory_copy_text(top)
            : text_format("%s%s", inner, path_has_entry(inner, "bin") ? "/bin" : "");
    free(inner);
    strings_free(&names);
    free(top);
    return folder;
}

static bool has_program(const char *store, const char *version, const char *program)
{
    char *const folder = versions_programs(store, version);
    const bool found = path_has_entry(folder, program);
    free(folder);
    return found;
}

static const struct language *language_of(const char *store)
{
    const struct language *found = NULL;
    struct strings names = {0};
    locked_file_list(store, &names);
    for (const struct language *each = languages; each < languages + COUNT_OF(languages); each++) {
        found = fits(each->names, path_last_name(store)) ? each : found;
        for (size_t index = 0; found == NULL && index < names.count; index++) {
            found = has_program(store, names.items[index], each->program) ? each : NULL;
        }
    }
    strings_free(&names);
    return found;
}

const char *versions_main_program(const char *store)
{
    const struct language *const language = language_of(store);
    return language != NULL ? language->program : NULL;
}

/* A project's file is read through no link that leaves its folder. The caller frees the text. */
static char *read_text(const char *folder, const char *name, bool is_users)
{
    struct buffer text = {0};
    char *const path = text_format("%s/%s", folder, name);
    if (is_users) {
        io_read_file(AT_FDCWD, path, 0, DOCUMENT_BYTES_MAX, &text);
    } else {
        file_read_in(folder, name, DOCUMENT_BYTES_MAX, &text);
    }
    free(path);
    return buffer_finish(&text);
}

#define SPACE "\xEF\xBB\xBF \t\r\n"

static struct wish wish_at(const char *word)
{
    struct wish wish = {"", NULL, false};
    memcpy(wish.text, word, size_min(strcspn(word, " \t\r\n#\"',]}"), sizeof wish.text - 1));
    return wish;
}

/* The first word outside comments. */
static struct wish read_plain(const char *folder, const char *name, bool is_users)
{
    char *const text = read_text(folder, name, is_users);
    const char *word = text + strspn(text, SPACE);
    while (*word == '#') {
        word += strcspn(word, "\r\n");
        word += strspn(word, SPACE);
    }
    struct wish wish = wish_at(word);
    wish.file = name;
    free(text);
    return wish;
}

/* Reads `node 22`, `node = "22"`, `node = ["22", "20"]` and `node = { version = "22" }`. */
static struct wish read_keyed(const char *folder, const char *name, bool is_users, const char *tool)
{
    static const char between[] = " \t=\"'[{";
    char *const text = read_text(folder, name, is_users);
    struct wish wish = {"", NULL, false};
    char *rest = text;
    for (char *line = NULL; wish.text[0] == '\0' && (line = strsep(&rest, "\r\n")) != NULL;) {
        line += strspn(line, SPACE "\"'");
        const char *const key = strsep(&line, between);
        if (line != NULL && fits(tool, key)) {
            const char *const version = strchr(line, '{') != NULL ? strstr(line, "version") : NULL;
            const char *const value = version != NULL ? version + strlen("version") : line;
            wish = wish_at(value + strspn(value, between));
        }
    }
    free(text);
    wish.file = name;
    wish.names_tool = true;
    return wish;
}

/* Volta keeps a version in JSON, as the member `inner` of the member `outer`. */
static struct wish read_volta(const char *folder, const char *name, const char *outer,
                              const char *inner)
{
    char *const text = read_text(folder, name, false);
    struct document document;
    document_parse(&document, name, bytes_of_text(text));
    struct wish wish = wish_at(value_member(json_object_get(document.root, outer), inner, ""));
    wish.file = name;
    document_free(&document);
    free(text);
    return wish;
}

struct tool {
    const char *store;
    const char *names;
    const struct language *language; /* NULL for another tool. */
};

static struct wish read_folder(const struct tool *tool, const char *folder)
{
    struct wish wish = {"", NULL, false};
    if (fits("*/tools/image/node", tool->store)) {
        wish = read_volta(folder, "package.json", "volta", "node");
    }
    for (size_t index = 0; wish.text[0] == '\0' && index < COUNT_OF(tool_files); index++) {
        wish = read_keyed(folder, tool_files[index], false, tool->names);
    }
    for (size_t index = 0; wish.text[0] == '\0' && tool->language != NULL && index < 2; index++) {
        const char *const name = tool->language->files[index];
        wish = name != NULL ? read_plain(folder, name, false) : wish;
    }
    return wish;
}

char *versions_python_of_project(const char *root)
{
    static const char *const environments[] = {".venv", "venv"};
    for (size_t index = 0; index < COUNT_OF(environments); index++) {
        char *const settings = text_format("%s/pyvenv.cfg", environments[index]);
        char *const text = read_text(root, settings, false);
        char *const python = text_format("%s/%s/bin/python", root, environments[index]);
        const char *const home = strstr(text, "home = /");
        char target[PATH_MAX] = "";
        char *folder = NULL;
        if (readlink(python, target, sizeof target - 1) > 0 && target[0] == '/') {
            folder = path_parent(target);
        } else if (home != NULL) {
            const char *const start = strchr(home, '/');
            folder = text_format("%.*s", (int)strcspn(start, "\r\n"), start);
        }
        free(python);
        free(text);
        free(settings);
        if (folder != NULL) {
            return folder;
        }
    }
    return NULL;
}

/* Managers look in the working folder, and then in each above it. */
static struct wish read_projects(const struct tool *tool, const char *root)
{
    struct wish wish = {"", NULL, false};
    char *const folder = memory_copy_text(root);
    for (;
         wish.text[0] == '\0' && folder[0] != '\0' && path_beneath(folder, folders()->home) == NULL;
         *strrchr(folder, '/') = '\0') {
        wish = read_folder(tool, folder);
    }
    free(folder);
    char *const python = wish.text[0] == '\0' ? versions_python_of_project(root) : NULL;
    struct version_place place = versions_locate(python != NULL ? python : "");
    if (place.store != NULL && strcmp(place.store, tool->store) == 0) {
        wish = wish_at(place.version);
        wish.file = "the project's virtual environment";
    }
    version_place_free(&place);
    free(python);
    return wish;
}

static struct wish read_users(const struct tool *tool, const char *config, bool *has_defaults)
{
    const char *const store = tool->store;
    const char *const home = folders()->home;
    char *const mise = text_format("%s/mise", config);
    struct wish wish;
    if (fits("*/installs/*", store)) {
        *has_defaults =
            path_has_entry(mise, "config.toml") || path_has_entry(home, ".tool-versions");
        wish = read_keyed(home, ".tool-versions", true, tool->names);
        wish = wish.text[0] != '\0' ? wish : read_keyed(mise, "config.toml", true, tool->names);
    } else if (fits("*/tools/image/node", store)) {
        char *const folder = text_format("%s/../../user", store);
        wish = read_volta(folder, "platform.json", "node", "runtime");
        free(folder);
    } else {
        wish =
            read_plain(store, fits("*/node", store) ? "../../alias/default" : "../version", true);
    }
    free(mise);
    return wish;
}

/* nvm keeps a file for each other name of a version. */
static struct wish follow_aliases(const char *store, struct wish wish)
{
    for (int hop = 0; fits("*/versions/node", store) && hop < ALIAS_HOPS_MAX; hop++) {
        char *const name = text_format("../../alias/%s", wish.text);
        const struct wish next =
            strstr(wish.text, "..") == NULL ? read_plain(store, name, true) : wish;
        if (next.text[0] != '\0') {
            memcpy(wish.text, next.text, sizeof wish.text);
        }
        free(name);
    }
    return wish;
}

/* "20" is satisfied by v20.11.1 and by cpython-20.1-linux, and not by v200.0.0. */
static bool satisfies(const char *version, const char *wish)
{
    if (wish[0] == '\0' || strcmp(wish, "latest") == 0) {
        return looks_like_version(version);
    }
    if (looks_like_version(wish)) {
        version += strcspn(version, "0123456789");
        wish += wish[0] == 'v';
    }
    return text_starts_with(version, wish) && strchr(".-+", version[strlen(wish)]) != NULL;
}

/* A folder that no manager is known to keep may hold anything, so a version there must have the
 * tool's program. */
static char *find_newest(const struct tool *tool, const char *wish)
{
    struct strings names = {0};
    locked_file_list(tool->store, &names);
    const char *best = NULL;
    for (size_t index = 0; index < names.count; index++) {
        const char *const name = names.items[index];
        if (satisfies(name, wish) && (best == NULL || strverscmp(name, best) > 0) &&
            (is_managers(tool->store) ||
             (tool->language != NULL && looks_like_version(name) &&
              has_program(tool->store, name, tool->language->program)))) {
            best = name;
        }
    }
    char *const newest = strings_contain(&names, wish) && is_managers(tool->store)
                             ? memory_copy_text(wish)
                         : best != NULL ? memory_copy_text(best)
                                        : NULL;
    strings_free(&names);
    return newest;
}

static struct tool tool_of(const char *store)
{
    const struct language *const language = language_of(store);
    return (struct tool){store, language != NULL ? language->names : path_last_name(store),
                         language};
}

char *versions_newest(const char *store)
{
    const struct tool tool = tool_of(store);
    return find_newest(&tool, "");
}

struct version_choice versions_choose(const char *store, const char *current, const char *root,
                                      const char *config)
{
    const struct tool tool = tool_of(store);
    const struct wish asked = read_projects(&tool, root);
    const struct wish wish = follow_aliases(store, asked);
    const bool has_current = current != NULL && path_has_entry(store, current);
    struct version_choice choice = {.wants_system = strcmp(wish.text, "system") == 0};
    if (wish.text[0] != '\0' && !choice.wants_system) {
        choice.version = has_current && satisfies(current, wish.text)
                             ? memory_copy_text(current)
                             : find_newest(&tool, wish.text);
        choice.is_projects = choice.version != NULL;
    }
    if (choice.version != NULL || choice.wants_system) {
        return choice;
    }
    if (looks_like_version(wish.text)) {
        choice.missing = text_format("%s asks for %s", asked.file, asked.text);
        choice.shims_heed_it = asked.names_tool == fits("*/installs/*", store);
    }
    const struct wish usual =
        follow_aliases(store, read_users(&tool, config, &choice.has_defaults));
    choice.wants_system = !has_current && strcmp(usual.text, "system") == 0;
    choice.version = has_current             ? memory_copy_text(current)
                     : usual.text[0] != '\0' ? find_newest(&tool, usual.text)
                                             : NULL;
    return choice;
}

void version_choice_free(struct version_choice *choice)
{
    free(choice->version);
    free(choice->missing);
    *choice = (struct version_choice){0};
}
