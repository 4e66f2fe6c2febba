#include "host/cli/init/rules_preset.h"

#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/project/rules.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define EARLIER_SUFFIX ".before"

enum { SHOWN_ITEMS_MAX = 12 };

/* The items of one list, each followed by a comma. With no `common`, the list is left alone. */
struct preset_list {
    const char *common;
    const char *by_kind[KIND_COUNT];
    const char *generic; /* For a project of no kind. */
};

struct preset {
    bool has_shell;
    const char *summary;
    struct preset_list lists[RULES_LIST_COUNT];
};

static const struct preset shell_preset = {
    .has_shell = true,
    .summary = "Commands are bash lines, and any program can start in the sandbox.",
    .lists = {[RULES_ALLOWED] = {.common = "*,"},
              [RULES_BLOCKED_ARGS] = {.common = ""},
              [RULES_EXTENSIONS] = {.common = ""},
              [RULES_NAMES] = {.common = ".*,"}},
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long list is one literal over several lines.
static const struct preset strict_preset = {
    .summary = "Only a few commands, the build, the tests and read-only git can start.",
    .lists =
        {
            [RULES_ALLOWED] =
                {.common = "ls,cat,head,tail,wc,grep,diff,pwd,echo,mkdir,sonbal tools,"
                           "git status,git diff,git log,git show,git blame,git ls-files,",
                 .by_kind =
                     {[KIND_PYTHON] = "pytest,python -m pytest,python3 -m pytest,python -m "
                                      "unittest,python3 -m unittest,",
                      [KIND_NODE] =
                          "npm test,npm run test,npm run build,node --test,pnpm test,yarn test,",
                      [KIND_C] = "make,cmake,ctest,meson setup,meson compile,meson test,ninja,",
                      [KIND_RUST] = "cargo build,cargo check,cargo test,",
                      [KIND_GO] = "go build,go vet,go test,",
                      [KIND_MAVEN] = "mvn compile,mvn test,mvn verify,./mvnw compile,./mvnw "
                                     "test,./mvnw verify,",
                      [KIND_GRADLE] = "gradle build,gradle test,./gradlew build,./gradlew test,"},
                 .generic = "make,"},
            [RULES_BLOCKED_ARGS] = {.common = "-c,-e,--eval,"},
            [RULES_EXTENSIONS] =
                {.common = ".md,.rst,.txt,.csv,.json,.toml,.yaml,.yml,.png,.jpg,.jpeg,.gif,.webp,",
                 .by_kind = {[KIND_PYTHON] = ".py,.pyi,.cfg,.ini,",
                             [KIND_NODE] =
                                 ".js,.mjs,.cjs,.jsx,.ts,.mts,.cts,.tsx,.vue,.svelte,.html,.css,",
                             [KIND_C] = ".c,.h,.cc,.cpp,.hh,.hpp,.cmake,.mk,.build,.ac,.am,.in,",
                             [KIND_RUST] = ".rs,",
                             [KIND_GO] = ".go,.mod,.sum,",
                             [KIND_MAVEN] = ".java,.kt,.xml,.properties,",
                             [KIND_GRADLE] = ".java,.kt,.kts,.groovy,.gradle,.xml,.properties,"}},
            [RULES_NAMES] = {.common = "Makefile,README,LICENSE,.gitignore,"},
        },
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static void add_items(struct strings *list, const char *items)
{
    for (size_t length = 0; items != NULL && *items != '\0'; items += length + 1) {
        length = strcspn(items, ",");
        char *const item = text_format("%.*s", (int)length, items);
        strings_add_once(list, item);
        free(item);
    }
}

/* Adds a line that names the items of `list` which `other` lacks, if there are any. */
static void note_difference(struct strings *changes, const struct rules_key *key, const char *verb,
                            const struct strings *list, const struct strings *other)
{
    struct buffer items = {0};
    size_t count = 0;
    for (size_t index = 0; index < list->count; index++) {
        if (!strings_contain(other, list->items[index]) && count++ < SHOWN_ITEMS_MAX) {
            buffer_printf(&items, "%s\"%s\"", count > 1 ? ", " : "", list->items[index]);
        }
    }
    if (count > SHOWN_ITEMS_MAX) {
        buffer_printf(&items, " and %zu more", count - SHOWN_ITEMS_MAX);
    }
    if (count > 0) {
        strings_take(changes,
                     text_format("%s.%s: %s %s", key->section, key->name, verb, items.data));
    }
    buffer_free(&items);
}

static void set_value(json_t *root, const struct rules_key *key, json_t *value)
{
    if (!json_is_object(json_object_get(root, key->section))) {
        json_object_set_new(root, key->section, json_object());
    }
    json_object_set_new(json_object_get(root, key->section), key->name, value);
}

/* Changes `root`, which holds `rules`, and adds a line for each change. */
static void change_rules(json_t *root, const struct rules *rules, const struct preset *preset,
                         struct kinds kinds, struct strings *changes)
{
    set_value(root, &rules_shell_key, json_boolean(preset->has_shell));
    if (rules->has_shell != preset->has_shell) {
        strings_take(changes,
                     text_format("commands.shell: now %s", preset->has_shell ? "true" : "false"));
    }
    for (size_t list = 0; list < RULES_LIST_COUNT; list++) {
        if (preset->lists[list].common == NULL) {
            continue;
        }
        const struct rules_key *const key = &rules_list_keys[list];
        struct strings items = {0};
        add_items(&items, preset->lists[list].common);
        const size_t common_count = items.count;
        for (size_t kind = 0; kind < KIND_COUNT; kind++) {
            add_items(&items, kinds.has[kind] ? preset->lists[list].by_kind[kind] : NULL);
        }
        add_items(&items, items.count == common_count ? preset->lists[list].generic : NULL);
        set_value(root, key, value_of_texts(&items));
        note_difference(changes, key, "added", &items, &rules->lists[list]);
        note_difference(changes, key, "removed", &rules->lists[list], &items);
        strings_free(&items);
    }
}

/* The lists that a preset replaces may be the user's own work, so the earlier file is kept. */
static bool save(const struct reload_file *file, const json_t *root, bool is_new)
{
    char *const earlier = text_format("%s" EARLIER_SUFFIX, file->path);
    char *const text = value_as_file(root, 2);
    struct stat status;
    const bool saved = stat(file->path, &status) == 0 &&
                       (is_new || locked_file_replace(earlier, buffer_bytes(&file->text),
                                                      status.st_mode & 0777)) &&
                       locked_file_replace(file->path, bytes_of_text(text), status.st_mode & 0777);
    if (!saved) {
        log_error("%s: cannot change it: %s; make room there or correct the permissions, and run "
                  "`sonbal init` again",
                  file->path, strerror(errno));
    }
    free(earlier);
    free(text);
    return saved;
}

static void report(const struct preset *preset, const struct strings *changes, bool is_new)
{
    if (!is_new && changes->count == 0) {
        terminal_say(TONE_PLAIN, "Nothing changed: " RULES_FILE " already has these rules.");
    } else if (!is_new) {
        terminal_say(TONE_STRONG, "Changed " RULES_FILE ":");
        for (size_t index = 0; index < changes->count; index++) {
            terminal_say(TONE_PLAIN, "  %s", changes->items[index]);
        }
        terminal_say(TONE_PLAIN, "The earlier file is now " RULES_FILE EARLIER_SUFFIX
                                 ". Restart your client, so that its model is told.");
    }
    terminal_say(TONE_PLAIN, "%s", preset->summary);
}

static const struct preset *choose(const struct invocation *invocation, bool is_new)
{
    if (invocation_value(invocation, "strict") != NULL) {
        return &strict_preset;
    }
    if (invocation_value(invocation, "shell") != NULL) {
        return &shell_preset;
    }
    if (!is_new) {
        return NULL;
    }
    if (invocation_value(invocation, "yes") == NULL && terminal_is_attended()) {
        terminal_say(TONE_PLAIN, "A model works best with a shell: pipes, wildcards and any "
                                 "program. The sandbox and undo still protect you.");
        if (terminal_confirm("Give it a shell?")) {
            return &shell_preset;
        }
    }
    terminal_say(TONE_PLAIN, "Commands are held to a list; `sonbal init --shell` lifts that.");
    return NULL;
}

bool rules_preset_apply(const struct setup *setup, bool is_new)
{
    const struct preset *const preset = choose(setup->invocation, is_new);
    if (preset == NULL) {
        return true;
    }
    char *problem = NULL;
    struct reload_file *const file = rules_open(setup->root, &problem);
    if (file == NULL) {
        return project_check(problem);
    }
    struct document document;
    struct strings changes = {0};
    bool applied = document_parse(&document, file->path, buffer_bytes(&file->text));
    if (applied) {
        change_rules(document.root, rules_in(file), preset, setup->kinds, &changes);
        applied = changes.count == 0 || save(file, document.root, is_new);
    } else {
        log_error("%s", document.problem);
    }
    if (applied) {
        report(preset, &changes, is_new);
    }
    strings_free(&changes);
    document_free(&document);
    reload_close(file);
    return applied;
}
