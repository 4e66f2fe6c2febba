#include "host/layers/project/environment.h"

#include "host/base/config/settings.h"
#include "host/layers/project/installer.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <string.h>

/* A toolchain that no rule opens is absent from the sandbox, so its place in PATH does no harm. If
 * the operator's own PATH names one of its versions, that stands. */
static void append_toolchains(struct buffer *path, const char *root, const char *configured)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain toolchain = toolchain_find(kind, root);
        const char *const folder =
            toolchain.folders.count > 0 ? toolchain.folders.items[0] : toolchain.programs;
        if (toolchain.programs != NULL && strstr(configured, folder) == NULL) {
            buffer_printf(path, "%s:", toolchain.programs);
        }
        toolchain_free(&toolchain);
    }
}

/* These come last, since such a folder holds much else. */
static void append_installers(struct buffer *path, const char *root)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain installer = installer_find(kind, root);
        if (installer.programs != NULL) {
            buffer_printf(path, ":%s", installer.programs);
        }
        toolchain_free(&installer);
    }
}

bool environment_check_root(const char *root)
{
    struct kinds kinds = {0};
    if (strchr(root, ':') != NULL && !kinds_detect(root, &kinds)) {
        return false;
    }
    const bool needs_path = kinds.has[KIND_PYTHON] || kinds.has[KIND_NODE];
    if (needs_path) {
        log_error("%s has a colon, so PATH cannot name the project's own programs; rename it",
                  root);
    }
    return !needs_path;
}

struct strings environment_of_project(const char *root)
{
    const char *const configured = environment_value(settings()->environment.items, "PATH");
    struct strings variables = {0};
    struct buffer path = {0};
    if (strchr(root, ':') == NULL) {
        buffer_printf(&path, "%s/" ENVIRONMENT_VENV "/bin:%s/node_modules/.bin:", root, root);
    }
    append_toolchains(&path, root, configured);
    buffer_append_text(&path, configured);
    append_installers(&path, root);
    strings_take(&variables, text_format("PATH=%s", buffer_text(&path)));
    /* uv ignores VIRTUAL_ENV in a project, and would remake the user's own .venv. */
    if (kind_has_file(root, "uv.lock")) {
        strings_take(&variables, text_format("UV_PROJECT_ENVIRONMENT=%s/" ENVIRONMENT_VENV, root));
    }
    if (kind_has_file(root, ENVIRONMENT_VENV "/pyvenv.cfg")) {
        strings_take(&variables, text_format("VIRTUAL_ENV=%s/" ENVIRONMENT_VENV, root));
    }
    buffer_free(&path);
    return variables;
}
