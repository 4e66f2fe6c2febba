/* Checks the configuration, the state folder and the connectors. */
#include "host/cli/doctor/checks.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/cli/arguments/connector_flags.h"
#include "host/core/connectors/credential.h"
#include "host/core/server/core.h"
#include "host/core/server/watchdog.h"
#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONNECTOR_MS = 60 * 1000 };

/* A connector's reports carry no pointer of ours. */
static struct diagnosis *current;

/* The first file of a name is used whole, which can surprise the author of a later one. */
static void check_overridden(struct diagnosis *diagnosis, const char *name)
{
    char *const used = folders_config_file(name);
    for (size_t index = 0; index < folders()->searched.count; index++) {
        char *const path = text_format("%s/%s.json", folders()->searched.items[index], name);
        if (strcmp(path, used) != 0 && access(path, F_OK) == 0) {
            diagnosis_report(diagnosis, "overridden file", SONBAL_CHECK_WARNING,
                             "copy the settings that you want from it",
                             "%s is not read, because %s comes first", path, used);
        }
        free(path);
    }
    free(used);
}

void check_configuration(struct diagnosis *diagnosis)
{
    char *const problem = core_open();
    const struct document *const file = &settings()->document;
    diagnosis->core_open = problem == NULL;
    if (problem != NULL) {
        diagnosis_report_problem(diagnosis, "configuration", problem);
    } else {
        diagnosis_report(diagnosis, "configuration", SONBAL_CHECK_OK, NULL, "%s %s", file->path,
                         file->found ? "is valid" : "is absent, so the defaults apply");
    }
    const struct strings *const roots = &settings()->allowed_roots;
    for (size_t index = 0; problem == NULL && index < roots->count; index++) {
        if (access(roots->items[index], F_OK) != 0) {
            diagnosis_report(diagnosis, "allowed_roots", SONBAL_CHECK_WARNING,
                             "correct it in sonbal.json, or make the folder", "%s: %s",
                             roots->items[index], strerror(errno));
        }
    }
    free(problem);
    check_overridden(diagnosis, "sonbal");
    check_overridden(diagnosis, "sandbox");
    if (geteuid() == 0) {
        diagnosis_report(diagnosis, "user", SONBAL_CHECK_WARNING,
                         "run Sonbal as a user who can reach only what a client should",
                         "commands would run as root");
    }
}

void check_config_is_found(struct diagnosis *diagnosis)
{
    /* A named folder stands alone in the search unless it is one of the usual ones. */
    if (folders()->searched.count == 1 && strcmp(folders()->config, system_config_dir) != 0) {
        diagnosis_report(diagnosis, "client", SONBAL_CHECK_WARNING,
                         "name that folder with --config-dir in the client's settings",
                         "only SONBAL_CONFIG_DIR leads to %s, and a client that drops it, as Codex "
                         "does, cannot use that policy",
                         folders()->config);
    }
}

/* Writes a block, since permissions say nothing of a full disk or a quota. Returns 0 or errno. */
static int try_writing(const char *folder)
{
    static const char block[4096];
    char *const path = text_format("%s/.sonbal-doctor-XXXXXX", folder);
    int file = mkostemp(path, O_CLOEXEC);
    const bool written = file >= 0 && unlink(path) == 0 &&
                         io_write_all(file, block, sizeof block) && fsync(file) == 0;
    const int error = written ? 0 : errno;
    io_close(&file);
    free(path);
    return error;
}

void check_state_folder(struct diagnosis *diagnosis)
{
    char *const copy = memory_copy_text(folders()->state);
    char *nearest = copy;
    while (access(nearest, F_OK) != 0 && errno == ENOENT && strlen(nearest) > 1) {
        nearest = dirname(nearest);
    }
    const int error = try_writing(nearest);
    const bool is_full = error == ENOSPC || error == EDQUOT;
    if (error == 0) {
        diagnosis_report(diagnosis, "state folder", SONBAL_CHECK_OK, NULL, "%s can be written",
                         folders()->state);
    } else {
        diagnosis_report(diagnosis, "state folder",
                         is_full ? SONBAL_CHECK_FAILED : SONBAL_CHECK_WARNING,
                         is_full ? "free some space there, or name another folder with --state-dir"
                                 : "name a folder that this user can write with --state-dir",
                         "%s cannot be written: %s", folders()->state, strerror(error));
    }
    free(copy);
}

static void on_report(const struct connector *connector, const char *step,
                      enum sonbal_verdict verdict, const char *detail, const char *cure)
{
    char *const name = text_format("%s %s", connector->library.descriptor.name, step);
    if (verdict == SONBAL_CHECK_FAILED && cure == NULL) {
        diagnosis_report_problem(current, name, detail);
    } else {
        diagnosis_report(current, name, verdict, cure, "%s", detail);
    }
    free(name);
}

static void diagnose_connector(struct diagnosis *diagnosis, struct connector *connector)
{
    diagnosis_report(
        diagnosis, "connector", SONBAL_CHECK_OK, NULL, "%s loads%s", connector->library.path,
        connector->library.descriptor.diagnose != NULL ? "" : ", and has no checks of its own");
    current = diagnosis;
    watchdog_open("sonbal: a connector's diagnosis did not finish in 60 s; the step after the last "
                  "one shown hangs\n");
    watchdog_arm(CONNECTOR_MS);
    connector_diagnose(connector);
    watchdog_disarm();
}

void check_connectors(struct diagnosis *diagnosis, const struct invocation *invocation,
                      const struct strings *wanted)
{
    static const struct connector_observer observer = {.on_report = on_report};
    struct connector *connectors[CONNECTORS_MAX];
    size_t count = 0;
    for (size_t index = 0; index < wanted->count; index++) {
        char *problem = NULL;
        connectors[count] = connector_load(wanted->items[index], &observer, &problem);
        if (problem != NULL) {
            diagnosis_report_problem(diagnosis, "connector", problem);
        } else {
            connector_flags_apply(invocation, connectors[count++]);
        }
        free(problem);
    }
    /* A key may be meant for a connector that did not load, so then no other gets it. */
    char *const problem =
        count == wanted->count ? credential_assign(connectors, count, false) : NULL;
    if (problem != NULL) {
        diagnosis_report_problem(diagnosis, "credential", problem);
    }
    for (size_t index = 0; problem == NULL && index < count; index++) {
        diagnose_connector(diagnosis, connectors[index]);
    }
    free(problem);
}
