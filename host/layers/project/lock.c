#include "host/layers/project/lock.h"

#include "host/base/config/document.h"
#include "host/base/json/value.h"
#include "host/layers/project/environment.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/files/helper.h"
#include "runtime/files/operation.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* uv makes the environment itself, with the Python that the project asks for. Its scripts name its
 * path, so one that was moved with the project is made anew. */
static const char uv_script[] = "v=" ENVIRONMENT_VENV "\n"
                                "grep -qsF \"$PWD/$v\" $v/bin/activate || rm -rf $v\n"
                                "unset VIRTUAL_ENV\n"
                                "set --\n"
                                "for option in --extra --group; do\n"
                                "  for name in dev test tests; do\n"
                                "    if uv export --frozen $option $name >/dev/null 2>&1; then set "
                                "-- \"$@\" $option $name; fi\n"
                                "  done\n"
                                "done\n"
                                "uv sync --frozen --inexact \"$@\"";

static const char pylock_script[] =
    "set -- pylock.*.toml\n"
    "[ ! -f pylock.toml ] || set -- pylock.toml\n"
    "[ $# = 1 ] || { echo \"Choose one of $*, and link pylock.toml to it.\" >&2; exit 1; }\n"
    "uv pip install --python " ENVIRONMENT_VENV " -r \"$1\"";

static const char requirements_script[] =
    "set -- requirements.lock\n"
    "[ ! -f requirements-dev.lock ] || set -- requirements-dev.lock\n"
    "python3 -I -m pip --disable-pip-version-check --no-input install --no-deps -r \"$1\"";

/* Yarn 1 cannot read a later Yarn's lock file, and would choose versions anew. */
static const char yarn_script[] =
    "grep -q '^__metadata:' yarn.lock || exec yarn install --frozen-lockfile\n"
    "case $(yarn --version) in\n"
    "  [01].*) echo 'yarn.lock needs Yarn 2 or later, and this is Yarn 1.' >&2; exit 1 ;;\n"
    "esac\n"
    "yarn install --immutable";

/* `npm ci` starts by deleting node_modules, which it cannot restore if the registry is out of
 * reach. `npm install` keeps to a lock file that agrees with package.json, as `npm ls` checks. */
static const char npm_script[] =
    "quiet='--no-audit --no-fund --no-update-notifier --loglevel=http --package-lock=true'\n"
    "[ -d node_modules ] || exec npm ci $quiet\n"
    "npm ls --package-lock-only --package-lock=true --no-update-notifier >/dev/null\n"
    "npm install --no-save $quiet";

/* `go mod download` may add to go.mod and go.sum, so it gets copies. A workspace allows none. */
static const char go_script[] = "[ ! -f go.work ] || exec go mod download -x\n"
                                "copy=$(mktemp -d)\n"
                                "cp go.mod go.sum \"$copy\"\n"
                                "go mod download -x -modfile=\"$copy/go.mod\"";

/* Within a kind, an earlier format wins. */
static const struct lock_format formats[] = {
    {KIND_PYTHON, false, "uv.lock", "uv", uv_script},
    {KIND_PYTHON, true, "poetry.lock", "poetry",
     "POETRY_VIRTUALENVS_CREATE=false poetry install --no-interaction"},
    {KIND_PYTHON, true, "pdm.lock", "pdm",
     "PDM_CHECK_UPDATE=false PDM_PYTHON=\"$VIRTUAL_ENV/bin/python\" pdm sync"},
    {KIND_PYTHON, true, "Pipfile.lock", "pipenv", "PIPENV_DONT_LOAD_ENV=1 pipenv sync --dev"},
    {KIND_PYTHON, true, "pylock.toml", "uv", pylock_script},
    {KIND_PYTHON, true, "pylock.*.toml", "uv", pylock_script},
    {KIND_PYTHON, true, "requirements.lock", "python3", requirements_script},
    {KIND_PYTHON, false, "pixi.lock", "pixi", NULL},
    {KIND_PYTHON, false, "conda-lock.yml", "conda-lock", NULL},
    {KIND_NODE, false, "pnpm-lock.yaml", "pnpm", "CI=1 pnpm install --frozen-lockfile"},
    {KIND_NODE, false, "bun.lock", "bun", "bun install --frozen-lockfile"},
    {KIND_NODE, false, "bun.lockb", "bun", "bun install --frozen-lockfile"},
    {KIND_NODE, false, "yarn.lock", "yarn", yarn_script},
    {KIND_NODE, false, "npm-shrinkwrap.json", "npm", npm_script},
    {KIND_NODE, false, "package-lock.json", "npm", npm_script},
    {KIND_NODE, false, "deno.lock", "deno", NULL},
    {KIND_RUST, false, "Cargo.lock", "cargo", "cargo fetch --locked"},
    {KIND_GO, false, "go.sum", "go", go_script},
};

/* The tool in package.json's "packageManager", or an empty text. The caller frees it. A command can
 * make the file a link to anything, and this runs outside the sandbox. */
static char *read_package_manager(const char *folder)
{
    struct buffer text = {0};
    struct document document;
    file_read_in(folder, "package.json", DOCUMENT_BYTES_MAX, &text);
    document_parse(&document, "package.json", buffer_bytes(&text));
    const char *const named = value_member(document.root, "packageManager", "");
    char *const tool = text_format("%.*s", (int)strcspn(named, "@"), named);
    document_free(&document);
    buffer_free(&text);
    return tool;
}

struct lock lock_find(enum kind kind, const char *folder)
{
    struct strings names = {0};
    if (!locked_file_list(folder, &names)) {
        const int error = errno;
        strings_free(&names);
        return (struct lock){.error = error};
    }
    char *const named = kind == KIND_NODE ? read_package_manager(folder) : memory_copy_text("");
    struct lock lock = {0};
    for (const struct lock_format *format = formats; format < formats + COUNT_OF(formats);
         format++) {
        for (size_t index = 0; format->kind == kind && index < names.count; index++) {
            const bool is_better = lock.format == NULL || (strcmp(format->tool, named) == 0 &&
                                                           strcmp(lock.format->tool, named) != 0);
            if (is_better && fnmatch(format->pattern, names.items[index], 0) == 0) {
                free(lock.name);
                lock = (struct lock){format, memory_copy_text(names.items[index]), 0};
            }
        }
    }
    free(named);
    strings_free(&names);
    return lock;
}

char *lock_find_above(enum kind kind, const char *root)
{
    char *const top = path_nearest_with(root, ".git");
    char *const folder = memory_copy_text(root);
    char *path = NULL;
    /* Each Go module has its own sums. */
    while (kind != KIND_GO && top != NULL && path == NULL && strlen(folder) > strlen(top)) {
        *strrchr(folder, '/') = '\0';
        const struct lock lock = lock_find(kind, folder);
        path = lock.name != NULL ? text_format("%s/%s", folder, lock.name) : NULL;
        free(lock.name);
    }
    free(folder);
    free(top);
    return path;
}
