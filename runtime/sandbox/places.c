#include "runtime/sandbox/places.h"

#include "runtime/base/path.h"

#include <stddef.h>

/* Of /var, which holds services' data and sockets, only what programs need in order to run. */
const char *const system_folders[] = {
    "/usr",  "/etc",       "/opt",       "/sys",          "/bin",
    "/sbin", "/lib",       "/lib32",     "/lib64",        "/libx32",
    "/snap", "/nix/store", "/gnu/store", "/var/lib/dpkg", "/var/lib/ca-certificates",
    NULL,
};

bool place_is_reserved(const char *path)
{
    return path_beneath(path, SANDBOX_FOLDER) != NULL ||
           path_beneath(SANDBOX_FOLDER, path) != NULL || path_beneath("/proc", path) != NULL ||
           (path_beneath("/dev", path) != NULL && path_beneath("/dev/shm", path) == NULL);
}

bool place_is_system(const char *path)
{
    bool found = false;
    for (const char *const *folder = system_folders; !found && *folder != NULL; folder++) {
        found = path_beneath(*folder, path) != NULL;
    }
    return found;
}

bool place_holds_system(const char *path)
{
    bool holds = path_beneath(path, "/usr/bin") != NULL || path_beneath("/sys", path) != NULL ||
                 path_beneath(path, "/usr/local/bin") != NULL ||
                 path_beneath(path, "/usr/lib") != NULL;
    for (const char *const *folder = system_folders; *folder != NULL; folder++) {
        holds = holds || path_beneath(path, *folder) != NULL;
    }
    return holds;
}
