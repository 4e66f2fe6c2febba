#include "host/layers/user_settings/outer_workspace.h"

#include "host/base/text/pattern.h"
#include "host/base/text/quote.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { PATTERNS_MAX = 64, MEMBERS_MAX = 1024 };

static const struct {
    const char *name;
    const char *sign;
    const char *users;
    bool is_npms;
} manifests[] = {
    {"package.json", "\"workspaces\"", "npm|yarn|bun", true},
    {"pnpm-workspace.yaml", "packages", "pnpm", false},
    {"Cargo.toml", "[workspace", "cargo", false},
    {"go.work", "use", "go", false},
    {"pyproject.toml", "[tool.uv.workspace]", "uv", false},
};

static json_t *load_package(const char *folder)
{
    char *const path = text_format("%s/package.json", folder);
    struct buffer text = {0};
    io_read_file(AT_FDCWD, path, 0, CARRIED_BYTES_MAX, &text);
    json_t *const package =
        json_loads(buffer_text(&text) + strcspn(buffer_text(&text), "{"), 0, NULL);
    buffer_free(&text);
    free(path);
    return package;
}

static void refuse_if_needed(const json_t *own, const char *member, struct buffer *npmrc)
{
    static const char *const lists[] = {"dependencies", "devDependencies", "optionalDependencies",
                                        "peerDependencies"};
    json_t *const package = load_package(member);
    const char *const name = json_string_value(json_object_get(package, "name"));
    bool is_needed = false;
    for (size_t index = 0; name != NULL && index < COUNT_OF(lists); index++) {
        is_needed |= json_object_get(json_object_get(own, lists[index]), name) != NULL;
    }
    if (is_needed) {
        const bool is_scoped = pattern_text_matches("^@[a-z0-9._~-]+/", name, false);
        buffer_printf(npmrc, "%.*s%sregistry=in-the-workspace-above-the-root:\n",
                      is_scoped ? (int)strcspn(name, "/") : 0, name, is_scoped ? ":" : "");
    }
    json_decref(package);
}

static void refuse_members(struct carried *carried, const char *folder, struct buffer *npmrc)
{
    char *const manifest = text_format("%s/package.json", carried->root);
    carried_look(carried, manifest);
    json_t *const own = load_package(carried->root);
    json_t *const top = load_package(folder);
    const json_t *const listed = json_object_get(top, "workspaces");
    const json_t *const patterns =
        json_is_object(listed) ? json_object_get(listed, "packages") : listed;
    for (size_t index = 0; index < size_min(json_array_size(patterns), PATTERNS_MAX); index++) {
        const char *const pattern = json_string_value(json_array_get(patterns, index));
        struct buffer whole = {0};
        quote_for_glob(&whole, folder);
        buffer_printf(&whole, "/%s", pattern != NULL ? pattern : "");
        glob_t members = {0};
        const size_t count = glob(whole.data, 0, NULL, &members) == 0 ? members.gl_pathc : 0;
        for (size_t member = 0; member < size_min(count, MEMBERS_MAX); member++) {
            refuse_if_needed(own, members.gl_pathv[member], npmrc);
        }
        globfree(&members);
        buffer_free(&whole);
    }
    json_decref(top);
    json_decref(own);
    free(manifest);
}

void outer_workspace_check(struct carried *carried, const char *folder, struct buffer *npmrc)
{
    for (size_t index = 0; index < COUNT_OF(manifests); index++) {
        char *const path = text_format("%s/%s", folder, manifests[index].name);
        struct buffer text = {0};
        if (!path_beneath_any(&carried->readable, path) && carried_look(carried, path) &&
            io_read_file(AT_FDCWD, path, 0, CARRIED_BYTES_MAX, &text) &&
            strstr(buffer_text(&text), manifests[index].sign) != NULL) {
            strings_take(
                &carried->workspaces,
                text_format("the workspace of %s is outside the project. Its lock file and "
                            "its other packages are absent in the sandbox, so versions can "
                            "differ, and a package that needs those fails. To use them, "
                            "have the user run `sonbal init` in %s",
                            path, folder));
            strings_add(&carried->workspace_users, manifests[index].users);
            if (manifests[index].is_npms) {
                refuse_members(carried, folder, npmrc);
            }
        }
        buffer_free(&text);
        free(path);
    }
}
