#include "host/cli/service/key.h"

#include "host/core/connectors/credential.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FOLDER_MODE = 0700, FILE_MODE = 0600 };

static const char *folder_path(void)
{
    const char *const named = getenv("SONBAL_CREDENTIAL_DIR");
    return named != NULL && named[0] != '\0' ? named : system_credential_dir;
}

static char *file_path(void)
{
    return text_format("%s/credential", folder_path());
}

static bool is_private(const char *path, const struct stat *status, unsigned mode)
{
    if (status->st_uid != 0) {
        log_error("%s: the key must be root's alone, but user %lu owns this; run `chown root %s`",
                  path, (unsigned long)status->st_uid, path);
        return false;
    }
    if ((status->st_mode & 077) != 0) {
        log_error("%s: the key must be root's alone, but this has mode %04o; run `chmod %04o %s`",
                  path, status->st_mode & 07777U, mode, path);
        return false;
    }
    return true;
}

static bool report_missing(const char *path, const char *cause)
{
    log_error("%s: no key is stored (%s); as root, run `sonbal credential set`", path, cause);
    return false;
}

static bool check_folder(void)
{
    struct stat status;
    return stat(folder_path(), &status) != 0 ? report_missing(folder_path(), strerror(errno))
                                             : is_private(folder_path(), &status, FOLDER_MODE);
}

static bool check_file(const char *path, const struct stat *status)
{
    return !S_ISREG(status->st_mode) ? report_missing(path, "it is not a regular file")
           : status->st_size == 0    ? report_missing(path, "the file is empty")
                                     : is_private(path, status, FILE_MODE);
}

bool key_check_stored(void)
{
    char *const path = file_path();
    struct stat status;
    const bool good =
        check_folder() && (stat(path, &status) != 0 ? report_missing(path, strerror(errno))
                                                    : check_file(path, &status));
    free(path);
    return good;
}

bool key_check_inherited(void)
{
    char *const path = file_path();
    struct stat status;
    const bool good = check_folder() && (fstat(CREDENTIAL_DESCRIPTOR, &status) != 0
                                             ? report_missing(path, "descriptor 3 is not open")
                                             : check_file(path, &status));
    free(path);
    return good;
}

bool key_check_descriptor(const char *path, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? check_file(path, &status)
                                           : report_missing(path, strerror(errno));
}

static bool replace_file(const char *path, struct bytes key)
{
    const bool replaced = locked_file_replace(path, key, FILE_MODE);
    if (!replaced) {
        log_error("%s: cannot store the key: %s; any earlier key is still in place", path,
                  strerror(errno));
    }
    return replaced;
}

bool key_store(struct bytes key)
{
    if (mkdir(folder_path(), FOLDER_MODE) != 0 && errno != EEXIST) {
        log_error("%s: cannot make the key's folder: %s; make its parent writable by root",
                  folder_path(), strerror(errno));
        return false;
    }
    char *const path = file_path();
    const bool stored = check_folder() && replace_file(path, key);
    if (stored) {
        log_info("stored the key in %s; a running service reads it when it is restarted", path);
    }
    free(path);
    return stored;
}
