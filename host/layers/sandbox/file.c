#include "host/layers/sandbox/file.h"

#include "host/base/config/folders.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { UNKNOWN_KEYS_MAX = 16 };

/* Returns the absolute path that `text` spells, or NULL after a fault. */
static char *read_absolute(struct document *document, struct place place, const char *text)
{
    char *const path = folders_expand(text);
    if (path[0] == '/') {
        return path;
    }
    document_reject(document, place, "\"%.80s\" is a relative path; start it with / or ~/", text);
    free(path);
    return NULL;
}

static void read_workspaces(struct section_reader *reader, json_t *table, struct sandbox_file *file)
{
    static const char *const keys[] = {"networkAccess", "unlistedHosts", "publishPorts",
                                       "rules",         "secrets",       NULL};
    struct document *const document = reader->document;
    if (json_object_size(table) > FILE_WORKSPACES_MAX) {
        document_reject(document, (struct place){document->root, "workspaces", 0},
                        "there are more than %d workspaces; name their parents",
                        FILE_WORKSPACES_MAX);
        return;
    }
    file->workspaces = memory_zeroed((json_object_size(table) + 1) * sizeof *file->workspaces);
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (table, key, entry) {
        struct section *const section = &file->workspaces[file->workspace_count++];
        section->root = read_absolute(document, (struct place){table, key, 0}, key);
        if (section->root == NULL || !document_object(document, table, key, &entry) ||
            !document_check_keys(document, entry, keys) || !section_read(reader, entry, section)) {
            return;
        }
        /* A folder that is made later will be known by its real path too. */
        char *const real = path_resolve_partly(section->root);
        section->missing = access(real, F_OK) != 0;
        free(section->root);
        section->root = real;
        if (section->missing && (strpbrk(key, "*?") != NULL || key[strlen(key) - 1] == ' ' ||
                                 section_find_foreign_syntax(key) != NULL)) {
            document_reject(document, (struct place){table, key, 0},
                            "no folder is named \"%.80s\", and a workspace is not a pattern; give "
                            "one folder's exact path, which covers the projects in it",
                            key);
            return;
        }
    }
}

/* No fault quotes the URL, which can hold a password. */
static void read_upstream(struct document *document, struct upstream *upstream)
{
    json_t *const top = document->root;
    const char *url = NULL;
    const char *problem = document_text(document, top, "upstreamProxy", &url) && url != NULL
                              ? upstream_set_url(upstream, url)
                              : NULL;
    if (problem != NULL) {
        document_reject(document, (struct place){top, "upstreamProxy", 0},
                        "\"upstreamProxy\" is wrong: %s", problem);
    }
    struct strings entries = {0};
    const char *const list = json_string_value(json_object_get(top, "upstreamNoProxy"));
    if (list != NULL) {
        upstream_split_bypasses(list, &entries);
    } else {
        document_texts(document, top, "upstreamNoProxy", &entries);
    }
    for (size_t index = 0; problem == NULL && index < entries.count; index++) {
        problem = upstream_add_bypass(upstream, entries.items[index]);
        if (problem != NULL) {
            document_reject(document, (struct place){top, "upstreamNoProxy", 0},
                            "\"%.80s\" cannot be in \"upstreamNoProxy\": %s", entries.items[index],
                            problem);
        }
    }
    strings_free(&entries);
}

static bool looks_like_rule(const json_t *value)
{
    return json_object_get(value, "capability") != NULL && json_object_get(value, "match") != NULL;
}

/* Other programs' keys, and a later Sonbal's, are ignored. One that seems meant for this Sonbal is
 * an error, because ignoring it would drop policy. */
static void check_unknown_keys(struct document *document, struct strings *warnings)
{
    static const char *const keys[] = {"enabled",
                                       "networkAccess",
                                       "unlistedHosts",
                                       "mcpSandboxing",
                                       "rules",
                                       "workspaces",
                                       "secrets",
                                       "ifUnavailable",
                                       "upstreamProxy",
                                       "upstreamNoProxy",
                                       "bubblewrap",
                                       "publishPorts",
                                       NULL};
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (document->root, key, value) {
        const struct place place = {document->root, key, 0};
        const char *const meant = document_similar_key(key, keys);
        if (meant != NULL && strcmp(meant, key) == 0) {
            continue;
        }
        if (meant != NULL) {
            document_reject(document, place, "unknown key \"%.80s\"; write \"%s\", or remove it",
                            key, meant);
        } else if (looks_like_rule(value) || looks_like_rule(json_array_get(value, 0)) ||
                   looks_like_rule(json_array_get(json_object_get(value, "rules"), 0)) ||
                   (strncasecmp(key, "deny", strlen("deny")) == 0 && json_is_array(value)) ||
                   (strcmp(key, "match") == 0 && looks_like_rule(document->root))) {
            document_reject(document, place,
                            "rules under \"%.80s\" would be ignored; list them in \"rules\"", key);
        } else if (warnings->count < UNKNOWN_KEYS_MAX) {
            char *const source = document_locate(document, place);
            strings_take(warnings, text_format("%s: the unknown key \"%.80s\" is ignored; check "
                                               "its spelling in docs/sandbox-policy.md",
                                               source, key));
            free(source);
        }
    }
}

static void release(struct reload_value *value)
{
    struct sandbox_file *const file = CONTAINER_OF(value, struct sandbox_file, value);
    for (size_t index = 0; index < file->workspace_count; index++) {
        section_free(&file->workspaces[index]);
    }
    section_free(&file->top);
    strings_free(&file->warnings);
    free(file->workspaces);
    free(file->bubblewrap);
    upstream_free(&file->upstream);
    free(file->path);
    free(file);
}

struct reload_value *sandbox_file_parse(struct document *document)
{
    struct sandbox_file *const file = memory_zeroed(sizeof *file);
    struct section_reader reader = {.document = document};
    json_t *const top = document->root;
    json_t *workspaces = NULL;
    const char *bubblewrap = NULL;
    size_t fallback = 0;
    file->value.release = release;
    file->path = memory_copy_text(document->path);
    file->mentions_mcp = json_object_get(top, "mcpSandboxing") != NULL;
    check_unknown_keys(document, &file->warnings);
    if (!json_is_boolean(json_object_get(top, "enabled"))) {
        const bool present = json_object_get(top, "enabled") != NULL;
        document_reject(document, present ? (struct place){top, "enabled", 0} : (struct place){0},
                        "\"enabled\" must be there, as true or false; write \"enabled\": true");
    } else if (document_boolean(document, top, "enabled", &file->enabled) &&
               document_boolean(document, top, "mcpSandboxing", &file->mcp_sandboxing) &&
               section_read_choice(document, top, "ifUnavailable",
                                   (const char *[]){"refuse", "run", NULL}, &fallback) &&
               document_text(document, top, "bubblewrap", &bubblewrap) &&
               document_object(document, top, "workspaces", &workspaces) &&
               section_read(&reader, top, &file->top)) {
        read_workspaces(&reader, workspaces, file);
    }
    read_upstream(document, &file->upstream);
    if (bubblewrap != NULL) {
        file->bubblewrap =
            read_absolute(document, (struct place){top, "bubblewrap", 0}, bubblewrap);
    }
    if (document->problem != NULL) {
        release(&file->value);
        return NULL;
    }
    file->run_if_unavailable = fallback == 1;
    return &file->value;
}
