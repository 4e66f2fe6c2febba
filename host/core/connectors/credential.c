#include "host/core/connectors/credential.h"

#include "host/base/config/folders.h"
#include "host/base/config/secret_paths.h"
#include "net/key_file.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static int descriptor = -1;
static char *file;
static bool refused;

/* Closes the descriptor, and logs why, if it is a file that other users have access to. */
static bool check_privacy(const char *source)
{
    struct stat status;
    const char *const problem =
        fstat(descriptor, &status) == 0 ? net_key_file_problem(&status) : "cannot be examined";
    if (problem != NULL) {
        log_error("%s: this key file %s, so no connector gets it; %s", source, problem,
                  net_key_file_cure);
        credential_close();
        refused = true;
    }
    return problem == NULL;
}

void credential_notice(void)
{
    descriptor =
        fcntl(CREDENTIAL_DESCRIPTOR, F_SETFD, FD_CLOEXEC) == 0 ? CREDENTIAL_DESCRIPTOR : -1;
}

bool credential_open(const char *path)
{
    credential_close();
    file = folders_expand(path);
    descriptor = open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) {
        /* The path is not shown, because a key that is given here by mistake must not be logged. */
        log_error("cannot open --credential-file: %s; give the path of a file that holds the key",
                  strerror(errno));
        return false;
    }
    if (!check_privacy(file)) {
        return false;
    }
    log_warning("%s: a command outside the sandbox can read this file, as it can any that this "
                "user can; to prevent that, pass the key on descriptor 3 from a root-only file",
                file);
    return true;
}

const char *credential_source(void)
{
    return file != NULL ? file : "descriptor 3";
}

/* Descriptor 3 is checked only now, because until a connector asks for it, it may be any file that
 * the parent process left open. */
int credential_take(void)
{
    if (descriptor < 0 || !check_privacy(credential_source())) {
        return -1;
    }
    const int taken = descriptor;
    descriptor = -1;
    char *const name = text_format("/dev/fd/%d", taken);
    char *const path = realpath(name, NULL);
    if (path != NULL) {
        secret_paths_add(path);
    }
    free(path);
    free(name);
    return taken;
}

bool credential_was_refused(void)
{
    return refused;
}

void credential_close(void)
{
    io_close(&descriptor);
}
