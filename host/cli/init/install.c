#include "host/cli/init/install.h"

#include "host/cli/init/transcript.h"
#include "host/core/work/foreground.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/layer.h"
#include "host/layers/project/lock.h"
#include "host/layers/sandbox/hints.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_MS = 60 * 60 * 1000, STEP_FILES_MAX = 2 };

/* What is done for a kind that has no lock file. Each script is fixed text. What it needs of the
 * project, it reads for itself in the sandbox. */
struct step {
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

/* Its scripts name its path, so one that was moved with the project is made anew. */
static const char venv_script[] =
    "v=" ENVIRONMENT_VENV "\n"
    "[ -x $v/bin/python ] && grep -qsF \"$PWD/$v/bin/\" $v/bin/pip && exit\n"
    "rm -rf $v\n"
    "python3 -m venv $v";

static const char ignore_modules_script[] =
    "[ ! -d node_modules ] || echo '*' >node_modules/.gitignore";

static const struct step steps[KIND_COUNT] = {
    [KIND_PYTHON] = {"Installing the Python packages",
                     {NULL},
                     "exec " ENVIRONMENT_VENV "/bin/python -I - <<'END'\n" PYTHON_PACKAGES "END"},
    [KIND_NODE] = {"Installing the Node packages",
                   {"package.json"},
                   "npm install --no-save --no-audit --no-fund --no-update-notifier "
                   "--loglevel=http"},
    [KIND_RUST] = {"Fetching the Rust crates", {"Cargo.toml"}, "cargo fetch"},
    [KIND_GO] = {"Fetching the Go modules", {"go.mod", "go.work"}, "go mod download -x"},
    [KIND_MAVEN] = {"Fetching the Maven dependencies",
                    {"pom.xml"},
                    "[ -x mvnw ] && maven=./mvnw || maven=mvn\n"
                    "$maven --batch-mode dependency:go-offline"},
    [KIND_GRADLE] = {"Fetching the Gradle dependencies",
                     {NULL},
                     "[ -x gradlew ] && gradle=./gradlew || gradle=gradle\n"
                     "$gradle --no-daemon --console=plain dependencies"},
};

static bool applies(const struct step *step, const char *root)
{
    bool found = step->files[0] == NULL;
    for (size_t index = 0; index < STEP_FILES_MAX && step->files[index] != NULL; index++) {
        found = found || kind_has_file(root, step->files[index]);
    }
    return found;
}

/* Returns 0, 1 or 128 + the signal that interrupted it, as do the functions below. The title may be
 * NULL. The environment is found again each time, since a step can make part of it. */
static int run_script(struct workspace *workspace, const char *title, const char *script,
                      int *exact_status)
{
    const char *const root = workspace->root.path;
    const char *const command[] = {"/bin/sh", "-ec", script, NULL};
    const struct policy *const policy = sandbox_inspect(root).policy;
    if (policy != NULL && !project_find_environment(root, policy)) {
        return EXIT_FAILURE;
    }
    struct work *const work = foreground_create("init", command, STEP_MS);
    hints_prepare(work);
    const int status = transcript_run(work, workspace, title);
    const bool interrupted = work->cancelled;
    work_release(work);
    *exact_status = status;
    return status == 0 || interrupted ? status : EXIT_FAILURE;
}

static int run_step(struct workspace *workspace, const char *title, const char *script)
{
    int exact_status = 0;
    const int status = run_script(workspace, title, script, &exact_status);
    if (status == EXIT_FAILURE) {
        log_error("that step failed with status %d; mend what it reports and run `sonbal init` "
                  "again, or skip installing with --no-install",
                  exact_status);
    }
    return status;
}

/* No other tool stands in for a lock file's own, since it would choose other versions. */
static int check_tool(struct workspace *workspace, const struct lock *lock)
{
    const char *const tool = lock->format->tool;
    if (lock->format->script == NULL) {
        log_error("nothing was installed from %s, because `sonbal init` does not run %s; have the "
                  "client run it, and skip installing with --no-install",
                  lock->name, tool);
        return EXIT_FAILURE;
    }
    int exact_status = 0;
    char *const script = text_format("command -v %s >/dev/null", tool);
    const int status = run_script(workspace, NULL, script, &exact_status);
    if (status == EXIT_FAILURE) {
        log_error("nothing was installed from %s, because there is no %s on PATH in the sandbox; "
                  "install %s, and run `sonbal init --yes` in a shell that finds it",
                  lock->name, tool, tool);
    }
    free(script);
    return status;
}

static int check_above(enum kind kind, const char *root)
{
    char *const path = lock_find_above(kind, root);
    const bool found = path != NULL;
    if (found) {
        log_error("nothing was installed, because %s may pin this folder's packages and is outside "
                  "the sandbox; run `sonbal init` there, or give this folder its own lock file",
                  path);
    }
    free(path);
    return found ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int install_kind(struct workspace *workspace, enum kind kind)
{
    const char *const root = workspace->root.path;
    const struct lock lock = lock_find(kind, root);
    const struct lock_format *const format = lock.format;
    if (lock.error != 0) {
        log_error("%s: cannot look for a lock file: %s; run `sonbal init` again", root,
                  strerror(lock.error));
        return EXIT_FAILURE;
    }
    int status = format != NULL ? check_tool(workspace, &lock) : check_above(kind, root);
    if (status == EXIT_SUCCESS && (format != NULL ? format->needs_venv : kind == KIND_PYTHON)) {
        status =
            run_step(workspace, "Making the virtual environment in " ENVIRONMENT_VENV, venv_script);
    }
    if (status == EXIT_SUCCESS) {
        char *const title = format != NULL ? text_format("%s that %s pins, with %s",
                                                         steps[kind].title, lock.name, format->tool)
                                           : memory_copy_text(steps[kind].title);
        status = run_step(workspace, title, format != NULL ? format->script : steps[kind].script);
        free(title);
    }
    if (status == EXIT_SUCCESS && kind == KIND_NODE) {
        status = run_step(workspace, NULL, ignore_modules_script);
    }
    free(lock.name);
    return status;
}

int install_project(struct workspace *workspace, struct kinds kinds)
{
    const char *const root = workspace->root.path;
    /* The package services are opened only where no file has chosen a mode. */
    const struct policy *const policy = sandbox_inspect(root).policy;
    const bool is_default = policy != NULL && policy->network_source == NULL;
    char *const blocker = policy != NULL && !is_default && policy->network == NETWORK_BLOCKED
                              ? memory_copy_text(policy->network_source)
                              : NULL;
    int status = EXIT_SUCCESS;
    sandbox_demand((struct sandbox_demands){.always = true, .dependencies = is_default});
    for (enum kind kind = 0; kind < KIND_COUNT && status <= EXIT_FAILURE; kind++) {
        if (kinds.has[kind] && steps[kind].script != NULL && applies(&steps[kind], root)) {
            const int outcome = install_kind(workspace, kind);
            status = outcome != EXIT_SUCCESS ? outcome : status;
        }
    }
    transcript_finish();
    if (status == EXIT_FAILURE && blocker != NULL) {
        log_info("%s: installing kept to your %s; if it needs the network, allow its hosts or "
                 "choose %s",
                 blocker, network_access_names[NETWORK_BLOCKED],
                 network_access_names[NETWORK_DEPENDENCIES]);
    }
    sandbox_demand((struct sandbox_demands){.always = true});
    free(blocker);
    return status;
}
