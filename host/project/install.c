#include "host/project/install.h"

#include "host/commands/terminal.h"
#include "host/config/settings.h"
#include "host/project/environment.h"
#include "host/sandbox/hints.h"
#include "host/sandbox/sandbox.h"
#include "host/work/foreground.h"
#include "runtime/base/log.h"

#include <stdlib.h>

enum { STEP_MS = 60 * 60 * 1000, STEP_FILES_MAX = 4 };

/* Each script is fixed text. What it needs of the project, it reads for itself in the sandbox. */
struct step {
    enum kind kind;
    const char *title;
    const char *files[STEP_FILES_MAX]; /* It applies if any is there, or if there are none. */
    const char *script;
};

/* A project with no way to be built, as many applications are, gets only what it depends on. */
#define PYTHON_PACKAGES                                                                            \
    "import glob, os, re, sys\n"                                                                   \
    "if sys.version_info >= (3, 11): import tomllib\n"                                             \
    "else: from pip._vendor import tomli as tomllib\n"                                             \
    "def read(name):\n"                                                                            \
    "    there = os.path.isfile(name)\n"                                                           \
    "    return open(name, encoding='utf-8-sig', errors='replace').read() if there else ''\n"      \
    "pyproject = tomllib.loads(read('pyproject.toml'))\n"                                          \
    "project = pyproject.get('project', {})\n"                                                     \
    "optional = project.get('optional-dependencies', {})\n"                                        \
    "groups = pyproject.get('dependency-groups', {})\n"                                            \
    "legacy = read('setup.py') + read('setup.cfg')\n"                                              \
    "names = 'dev', 'test', 'tests'\n"                                                             \
    "wanted = []\n"                                                                                \
    "for file in sorted(glob.glob('*requirements*.txt') + glob.glob('requirements/*.txt')):\n"     \
    "    if set(re.split('[-_/]', file[:-4])) <= {'requirements', *names}:\n"                      \
    "        wanted += ['-r', file]\n"                                                             \
    "wanted += [item for name in names for item in groups.get(name, []) if type(item) is str]\n"   \
    "extras = [name for name in names\n"                                                           \
    "          if name in optional or re.search(rf'\\b{name}.? *[=:]', legacy)]\n"                 \
    "if 'build-system' in pyproject or read('setup.py') or (project and os.path.isdir('src')):\n"  \
    "    wanted += ['-e', '.[%s]' % ','.join(extras) if extras else '.']\n"                        \
    "else:\n"                                                                                      \
    "    wanted += project.get('dependencies', [])\n"                                              \
    "    wanted += [item for name in extras for item in optional.get(name, [])]\n"                 \
    "if wanted:\n"                                                                                 \
    "    pip = ['-I', '-m', 'pip', '--disable-pip-version-check', '--no-input', 'install']\n"      \
    "    os.execv(sys.executable, [sys.executable, *pip, *wanted])\n"                              \
    "print('The project lists none.')\n"

static const struct step steps[] = {
    {KIND_PYTHON,
     "Making the virtual environment in " ENVIRONMENT_VENV,
     {NULL},
     "v=" ENVIRONMENT_VENV "\n"
     /* Its scripts name its path, so one that was moved with the project is made anew. */
     "[ -x $v/bin/python ] && grep -qsF \"$PWD/$v/bin/\" $v/bin/pip && exit\n"
     "rm -rf $v\n"
     "python3 -m venv $v"},
    {KIND_PYTHON,
     "Installing the Python packages",
     {NULL},
     "exec " ENVIRONMENT_VENV "/bin/python -I - <<'END'\n" PYTHON_PACKAGES "END"},
    {KIND_NODE,
     "Installing the Node packages",
     {"package.json"},
     "if [ -f pnpm-lock.yaml ] && command -v pnpm >/dev/null; then\n"
     "  CI=1 pnpm install --frozen-lockfile\n"
     "elif [ -f yarn.lock ] && command -v yarn >/dev/null; then\n"
     "  yarn install --frozen-lockfile\n"
     "else\n"
     "  for lock in pnpm-lock.yaml yarn.lock; do\n"
     "    [ ! -f $lock ] || echo \"There is no ${lock%%[-.]*} on PATH, so npm stands in.\" >&2\n"
     "  done\n"
     "  npm install --no-save --no-audit --no-fund --no-update-notifier --loglevel=http\n"
     "fi\n"
     "[ ! -d node_modules ] || echo '*' >node_modules/.gitignore"},
    {KIND_RUST, "Fetching the Rust crates", {"Cargo.toml"}, "cargo fetch"},
    {KIND_GO, "Fetching the Go modules", {"go.mod", "go.work"}, "go mod download -x"},
};

static bool applies(const struct step *step, const char *root)
{
    bool found = step->files[0] == NULL;
    for (size_t index = 0; index < STEP_FILES_MAX && step->files[index] != NULL; index++) {
        found = found || kind_has_file(root, step->files[index]);
    }
    return found;
}

static int run_step(const struct step *step, struct workspace *workspace)
{
    const char *const command[] = {"/bin/sh", "-ec", step->script, NULL};
    struct work *const work = foreground_create("init", command, STEP_MS);
    struct strings variables = environment_of_project(workspace->root.path);
    environment_apply(&work->environment, &variables);
    hints_prepare(work);
    terminal_say(TONE_STRONG, "%s", step->title);
    const int status = foreground_run(work, workspace, FOREGROUND_TEXT);
    const bool interrupted = work->cancelled;
    if (status != 0 && !interrupted) {
        log_error("that step failed with status %d; mend what it reports and run `sonbal init` "
                  "again, or skip installing with --no-install",
                  status);
    }
    strings_free(&variables);
    work_release(work);
    return status == 0 || interrupted ? status : EXIT_FAILURE;
}

int install_project(struct workspace *workspace, struct kinds kinds)
{
    int status = EXIT_SUCCESS;
    sandbox_demand((struct sandbox_demands){.always = true, .dependencies = true});
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++) {
        if (status <= EXIT_FAILURE && kinds.has[step->kind] &&
            applies(step, workspace->root.path)) {
            const int outcome = run_step(step, workspace);
            kinds.has[step->kind] = outcome == EXIT_SUCCESS;
            status = outcome != EXIT_SUCCESS ? outcome : status;
        }
    }
    sandbox_demand((struct sandbox_demands){.always = true});
    return status;
}
