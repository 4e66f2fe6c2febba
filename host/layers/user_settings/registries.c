#include "host/layers/user_settings/registries.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/pattern.h"
#include "host/layers/user_settings/logins.h"
#include "host/layers/user_settings/maven.h"
#include "host/layers/user_settings/outer_workspace.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/places.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NODE_USERS "npm|npx|pnpm|yarn|bun"
#define PYTHON_USERS "pip|pip3|uv|poetry|pdm|pipenv|tox|twine"
#define PNPM_RC ".config/pnpm/rc"
#define PNPM_YAML ".config/pnpm/config.yaml"

/* Keys are as struct entry spells them. npm and pnpm take - or _ in a name, and pnpm neither. */
static const char npm_keys[] =
    "registry|@*:registry|registries|scope|replace*registry*host|omit*lockfile*registry*resolved|"
    "strict*ssl|cafile|save|save*exact|save*prefix|package*lock|lockfile|lockfile*version|"
    "legacy*peer*deps|strict*peer*dep*|auto*install*peers|engine*strict|ignore*scripts|"
    "install*strategy|install*links|node*linker|shamefully*hoist|*hoist*pattern|resolution*mode|"
    "min*release*age|min*release*age*exclude|before|tag|omit|include|offline|prefer*offline|audit|"
    "fund|update*notifier|nodedir|init*author*|init*license|init*version|package*import*method|"
    "store*dir|virtual*store*dir|enable*global*virtual*store";

static const char pip_keys[] =
    "*.index[-_]url|*.extra[-_]index[-_]url|*.no[-_]index|*.find[-_]links|*.trusted[-_]host|*.cert|"
    "*.pre|*.only[-_]binary|*.no[-_]binary|*.prefer[-_]binary|*.require[-_]hashes|"
    "*.require[-_]virtualenv|*.break[-_]system[-_]packages|*.constraint";

static const char cargo_keys[] =
    "registries|registries.*|registry.default|source|source.*|net.offline|net.git-fetch-with-cli|"
    "build.rustflags|build.target|target.*.rustflags|target.*.linker|profile.*";

struct format {
    const char *name;     /* From the home folder, unless a variable moves it. */
    const char *variable; /* Optional. It names the file, or with `base`, that folder. */
    const char *base;
    enum syntax syntax;
    const char *keys;  /* What is carried. NULL for a file that holds only logins. */
    const char *users; /* The programs that read it. */
};

#define UNDER_CONFIG(name) ".config/" name, "XDG_CONFIG_HOME", ".config"
#define UNDER_CARGO(name) ".cargo/" name, "CARGO_HOME", ".cargo"

static const struct format formats[] = {
    {".npmrc", "NPM_CONFIG_USERCONFIG", NULL, SYNTAX_LINES, npm_keys, NODE_USERS},
    {UNDER_CONFIG("pnpm/rc"), SYNTAX_LINES, npm_keys, "pnpm"},
    {UNDER_CONFIG("pnpm/auth.ini"), SYNTAX_LINES, npm_keys, "pnpm"},
    {UNDER_CONFIG("pnpm/config.yaml"), SYNTAX_YAML, npm_keys, "pnpm"},
    {".yarnrc", NULL, NULL, SYNTAX_LINES, npm_keys, "yarn"},
    {".yarnrc.yml", NULL, NULL, SYNTAX_YAML,
     "npmregistryserver|npmscopes|unsafehttpwhitelist|nodelinker|enablescripts|enablestrictssl|"
     "defaultsemverrangeprefix|npmminimalagegate",
     "yarn"},
    {".bunfig.toml", NULL, NULL, SYNTAX_TOML,
     "install.registry|install.registry.url|install.scopes|install.scopes.*|install.exact|"
     "install.linker|install.minimumreleaseage",
     "bun"},
    {UNDER_CONFIG("pip/pip.conf"), SYNTAX_INI, pip_keys, PYTHON_USERS},
    {".pip/pip.conf", NULL, NULL, SYNTAX_INI, pip_keys, PYTHON_USERS},
    {UNDER_CONFIG("uv/uv.toml"), SYNTAX_TOML,
     "index|index.*|*index-url|*index-strategy|*no-index|*find-links|*exclude-newer|*resolution|"
     "*prerelease|allow-insecure-host|native-tls|offline",
     "uv"},
    {UNDER_CONFIG("pdm/config.toml"), SYNTAX_TOML, "pypi.*url|pypi.*type|pypi.*verify_ssl", "pdm"},
    {UNDER_CONFIG("pypoetry/auth.toml"), SYNTAX_OPAQUE, NULL, "poetry"},
    {".pypirc", NULL, NULL, SYNTAX_OPAQUE, NULL, "twine"},
    {".netrc", NULL, NULL, SYNTAX_OPAQUE, NULL, PYTHON_USERS "|go"},
    {".condarc", "CONDARC", NULL, SYNTAX_YAML,
     "channels|*_channels|custom_multichannels|channel_alias|channel_priority",
     "conda|mamba|micromamba"},
    {UNDER_CARGO("config.toml"), SYNTAX_TOML, cargo_keys, "cargo"},
    {UNDER_CARGO("config"), SYNTAX_TOML, cargo_keys, "cargo"},
    {UNDER_CARGO("credentials.toml"), SYNTAX_OPAQUE, NULL, "cargo"},
    {UNDER_CONFIG("go/env"), SYNTAX_LINES,
     "goproxy|goprivate|gonoproxy|gosumdb|gonosumdb|goinsecure|govcs|gotoolchain|go111module|"
     "goflags|goos|goarch|cgo_enabled",
     "go"},
    {".gemrc", NULL, NULL, SYNTAX_YAML, "sources", "gem|bundle"},
    {".bundle/config", NULL, NULL, SYNTAX_YAML, "bundle_mirror__*", "bundle"},
    {".gradle/gradle.properties", "GRADLE_USER_HOME", ".gradle", SYNTAX_LINES, "",
     "gradle|gradlew"},
};

/* One file while it is filtered. */
struct filter {
    const struct format *format;
    struct strings logins;
    struct buffer kept;
};

static bool starts_login(const char *text, const char *stops)
{
    char *const key = entries_key(text, stops);
    const bool is_login = text[entries_span(text, stops)] != '\0' && logins_include_key(key);
    free(key);
    return is_login;
}

/* Removes such members as `token = "..."` from the tables that are written in braces. */
static bool remove_members(char *text)
{
    bool removed = false;
    for (char *mark = text + entries_span(text, "{"); *mark != '\0';) {
        char *const end = mark + 1 + entries_span(mark + 1, ",{}");
        char *const member = text_format("%.*s", (int)(end - mark - 1), mark + 1);
        if (*mark != '}' && *end != '{' && starts_login(member, "=:")) {
            const size_t keep = *mark == '{';
            const char *const rest = end + (keep && *end == ',');
            memmove(mark + keep, rest, strlen(rest) + 1);
            removed = true;
        } else {
            mark = end;
        }
        free(member);
    }
    return removed;
}

/* Appends a YAML entry without the logins that are nested in it. */
static bool append_yaml(struct buffer *kept, char *text)
{
    bool removed = false;
    size_t login_indent = SIZE_MAX;
    size_t open_indent = SIZE_MAX; /* Of the last line, if it is a key that has no value yet. */
    for (const char *line = NULL; (line = strsep(&text, "\n")) != NULL;) {
        const size_t indent = strspn(line, " \t");
        if (indent > login_indent) {
            continue;
        }
        const bool is_key = line[0] != '\0' && line[strlen(line) - 1] == ':';
        const bool is_login = indent > 0 && line[indent] != '-' && starts_login(line, ":");
        login_indent = is_login ? indent : SIZE_MAX;
        removed = removed || is_login;
        if (is_login) {
            continue;
        }
        if (removed && open_indent != SIZE_MAX && indent <= open_indent && line[indent] != '-') {
            buffer_cut(kept, kept->length - 1);
            buffer_append_text(kept, " {}\n");
        }
        buffer_printf(kept, "%s%s", line, line[0] != '\0' ? "\n" : "");
        open_indent = is_key ? indent : SIZE_MAX;
    }
    return removed;
}

/* npm spells a registry's login //HOST/PATH/:_authToken. */
static void name_login(struct filter *filter, const char *key)
{
    const char *const host = text_starts_with(key, "//") ? key + 2 : NULL;
    strings_take(&filter->logins, host != NULL ? text_format("%.*s", (int)strcspn(host, "/"), host)
                                               : logins_remove_from_urls(key, NULL));
}

/* Returns whether the setting is carried, which leaves its text in `kept`. */
static bool filter_setting(struct filter *filter, const struct entry *entry, struct buffer *kept)
{
    const bool is_login = logins_include_key(entry->key);
    const bool is_kept = !is_login && entry->key[0] != '\0' &&
                         pattern_word_matches(bytes_of_text(filter->format->keys), entry->key);
    char *const text = logins_remove_from_urls(entry->text, is_kept ? &filter->logins : NULL);
    bool had_login = remove_members(text);
    if (filter->format->syntax == SYNTAX_YAML) {
        had_login = append_yaml(kept, text) || had_login;
    } else {
        buffer_append_text(kept, text);
    }
    if (is_login || had_login) {
        name_login(filter, entry->key);
    }
    free(text);
    return is_kept;
}

static void filter_text(struct filter *filter, char *text)
{
    /* RubyGems starts its keys with a colon. */
    char *const symbol = filter->format->syntax == SYNTAX_YAML ? strstr(text, ":sources:") : NULL;
    if (symbol != NULL) {
        memmove(symbol, symbol + 1, strlen(symbol));
    }
    struct entries entries = entries_split(text, filter->format->syntax);
    const char *header = "";
    for (const struct entry *entry = entries.items; entry < entries.items + entries.count;
         entry++) {
        struct buffer kept = {0};
        if (entry->key == NULL) {
            header = entry->text;
        } else if (filter_setting(filter, entry, &kept)) {
            buffer_printf(&filter->kept, "%s%s%s", header, symbol != NULL ? ":" : "", kept.data);
            header = "";
        }
        buffer_free(&kept);
    }
    entries_free(&entries);
}

static struct carried_file *find_file(const struct carried *carried, const char *name)
{
    for (size_t index = 0; index < carried->file_count; index++) {
        if (strcmp(carried->files[index].name, name) == 0) {
            return &carried->files[index];
        }
    }
    return NULL;
}

/* Takes the text. Its settings override those that the file `name` has so far. */
static void add_settings(struct carried *carried, const char *name, char *text, enum syntax syntax)
{
    struct carried_file *const earlier = find_file(carried, name);
    if (earlier != NULL) {
        char *const both = entries_merge("", text, earlier->text, syntax);
        free(earlier->text);
        earlier->text = both;
    } else if (text[0] != '\0') {
        carried_add_file(carried, name, memory_copy_text(text), syntax);
    }
    free(text);
}

static void carry_from(struct carried *carried, const struct format *format, const char *source)
{
    struct filter filter = {.format = format};
    char *const text = format->keys != NULL ? carried_read(carried, source) : NULL;
    if (text != NULL) {
        filter_text(&filter, text);
        add_settings(carried, format->name, buffer_finish(&filter.kept), format->syntax);
    } else if (format->keys == NULL && carried_look(carried, source)) {
        strings_add(&filter.logins, "all");
    }
    for (size_t index = 0; index < filter.logins.count; index++) {
        carried_add_login(carried, filter.logins.items[index], source, format->users);
    }
    strings_free(&filter.logins);
    free(text);
}

static const struct format *format_named(const char *name)
{
    const struct format *format = formats;
    while (strcmp(format->name, name) != 0) {
        format++;
    }
    return format;
}

static void carry_usual(struct carried *carried, const struct format *format)
{
    const char *const moved = format->base != NULL ? format->base : format->name;
    char *const start = shell_folder(&carried->variables, format->variable, moved);
    char *const source = text_format("%s%s", start, format->name + strlen(moved));
    carry_from(carried, format, source);
    free(source);
    free(start);
}

/* npm also reads etc/npmrc beside the folder that holds node, and that file may be hidden. */
static void carry_global_npmrc(struct carried *carried)
{
    char *const node = path_search(shell_value(&carried->variables, "PATH"), "node");
    if (node != NULL && node[0] == '/' && !place_is_system(node)) {
        char *const programs = path_parent(node);
        char *const source = text_format("%s/../etc/npmrc", programs);
        carry_from(carried, format_named(".npmrc"), source);
        free(source);
        free(programs);
    }
    free(node);
}

/* With a monorepo's subfolder as the root, these programs also read the folders above it, which the
 * sandbox does not show. The nearest file wins. npm does so only in a workspace. */
static void carry_from_above(struct carried *carried)
{
    static const char *const names[] = {".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml"};
    const char *const root = carried->root;
    struct buffer refusals = {0};
    for (const char *end = root; (end = strchr(end + 1, '/')) != NULL;) {
        char *const folder = text_format("%.*s", (int)(end - root), root);
        for (size_t index = 0;
             path_beneath(folder, folders()->home) == NULL && index < COUNT_OF(names); index++) {
            char *const source = text_format("%s/%s", folder, names[index]);
            if (index > 0 || path_has_entry(folder, "package.json") ||
                path_has_entry(folder, "pnpm-workspace.yaml")) {
                carry_from(carried, format_named(names[index]), source);
            }
            free(source);
        }
        if (path_beneath(folder, folders()->home) == NULL) {
            outer_workspace_check(carried, folder, &refusals);
        }
        free(folder);
    }
    add_settings(carried, ".npmrc", buffer_finish(&refusals), SYNTAX_LINES);
}

/* These variables name a file that is read besides the usual one, or in its place. */
static void carry_named_files(struct carried *carried)
{
    static const char *const named[][2] = {{"PIP_CONFIG_FILE", ".config/pip/pip.conf"},
                                           {"UV_CONFIG_FILE", ".config/uv/uv.toml"},
                                           {"GOENV", ".config/go/env"}};
    for (size_t index = 0; index < COUNT_OF(named); index++) {
        const char *const source = shell_value(&carried->variables, named[index][0]);
        if (source[0] == '/') {
            carry_from(carried, format_named(named[index][1]), source);
        }
    }
}

static void name_logins_in_variables(struct carried *carried)
{
    for (size_t index = 0; index < carried->variables.count; index++) {
        const char *const variable = carried->variables.items[index];
        char *const name = text_format("$%.*s", (int)strcspn(variable, "="), variable);
        struct strings hosts = {0};
        const char *const value = getenv(name + 1);
        free(logins_remove_from_urls(value != NULL ? value : "", &hosts));
        for (size_t host = 0; host < hosts.count; host++) {
            carried_add_login(carried, hosts.items[host], name,
                              NODE_USERS "|" PYTHON_USERS "|cargo|go");
        }
        strings_free(&hosts);
        free(name);
    }
}

/* The store that the user's settings or variables name, or NULL. The caller frees it. */
static char *find_chosen_store(const struct carried *carried)
{
    static const char *const files[] = {PNPM_YAML, PNPM_RC, ".npmrc"};
    char *store = NULL;
    for (size_t index = 0; index < carried->variables.count && store == NULL; index++) {
        const char *const variable = carried->variables.items[index];
        const char *const name = strcasestr(variable, "npm_config_store_dir=");
        store = name != NULL && name - variable <= 1 ? folders_expand(strchr(name, '=') + 1) : NULL;
    }
    for (size_t index = 0; index < COUNT_OF(files) && store == NULL; index++) {
        const struct carried_file *const file = find_file(carried, files[index]);
        struct entries entries = entries_split(file ? file->text : "", file ? file->syntax : 0);
        for (size_t place = 0; place < entries.count; place++) {
            const struct entry *const each = &entries.items[place];
            if (each->key != NULL && pattern_word_matches(bytes_of_text("store*dir"), each->key)) {
                char *value = each->text + strcspn(each->text, "=:");
                value += strspn(value, "=: \t\"'");
                value[strcspn(value, "\"'\n")] = '\0';
                free(store);
                store = folders_expand(value);
            }
        }
        entries_free(&entries);
    }
    return store;
}

/* pnpm's own choice: its data folder if files can be linked from there into the project, and
 * otherwise the topmost folder on the project's file system that the user can write. */
static char *find_default_store(const struct carried *carried)
{
    char *const data = shell_folder(&carried->variables, "XDG_DATA_HOME", ".local/share");
    const char *const own = shell_value(&carried->variables, "PNPM_HOME");
    char *store = own[0] == '/' ? text_format("%s/store", own) : text_format("%s/pnpm/store", data);
    char *folder = memory_copy_text(store);
    struct stat project = {0};
    struct stat found = {0};
    while (stat(folder, &found) != 0 && strrchr(folder, '/') != NULL) {
        *strrchr(folder, '/') = '\0';
    }
    if (stat(carried->root, &project) == 0 && project.st_dev != found.st_dev) {
        free(store);
        store = NULL;
        for (const char *end = carried->root; store == NULL && end != NULL;
             end = strchr(end + 1, '/')) {
            free(folder);
            folder = text_format("%.*s/", (int)(end - carried->root), carried->root);
            if (stat(folder, &found) == 0 && found.st_dev == project.st_dev &&
                access(folder, W_OK) == 0) {
                store = text_format("%s.pnpm-store", folder);
            }
        }
    }
    free(folder);
    free(data);
    return store;
}

/* pnpm records its store's path in node_modules, and refuses to go on with another. Left alone, it
 * would choose another inside, where no file can be linked into the project. So commands get a
 * private store at the path of the user's. */
static void pin_pnpm_store(struct carried *carried)
{
    char *const chosen = find_chosen_store(carried);
    char *const store = chosen != NULL ? chosen : find_default_store(carried);
    if (store != NULL && store[0] == '/') {
        char *const quoted = value_dump(value_of_text(store));
        add_settings(carried, PNPM_RC, text_format("store-dir=%s\n", quoted), SYNTAX_LINES);
        add_settings(carried, PNPM_YAML, text_format("storeDir: %s\n", quoted), SYNTAX_YAML);
        free(quoted);
        if (path_beneath(folders()->home, store) == NULL &&
            path_beneath(carried->root, store) == NULL && !carried_is_exposed(carried, store)) {
            carried->pnpm_store = path_resolve_partly(store);
        }
    }
    free(store);
}

void registries_carry(struct carried *carried)
{
    carry_global_npmrc(carried);
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        carry_usual(carried, &formats[index]);
    }
    carry_from_above(carried);
    carry_named_files(carried);
    name_logins_in_variables(carried);
    pin_pnpm_store(carried);
    maven_carry(carried);
    gradle_carry(carried);
}
