#include "host/core/connectors/library.h"

#include "host/base/config/folders.h"
#include "runtime/base/buffer.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_LENGTH_MAX = 32 };

char *library_folder(void)
{
    char *const executable = system_executable_path();
    if (executable == NULL) {
        log_error("cannot find this program's own file, and so its connectors: %s; start it again",
                  strerror(errno));
        /* Another installation's connectors must not stand in. */
        return memory_copy_text("/nonexistent");
    }
    char *const folder = text_format("%s/" CONNECTOR_FOLDER, dirname(dirname(executable)));
    free(executable);
    return folder;
}

static bool name_is_valid(const char *name)
{
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    return length > 0 && length <= NAME_LENGTH_MAX && name[length] == '\0';
}

char *library_path(const char *wanted)
{
    const size_t length = strlen(wanted);
    const bool is_path =
        strchr(wanted, '/') != NULL || (length > 3 && strcmp(wanted + length - 3, ".so") == 0);
    char *const folder = is_path ? NULL : library_folder();
    char *const path = is_path ? folders_resolve(wanted) : text_format("%s/%s.so", folder, wanted);
    free(folder);
    return path;
}

static char *locate(struct library *library, const char *wanted)
{
    char *const path = library_path(wanted);
    library->path = realpath(path, NULL);
    char *const problem =
        library->path != NULL
            ? NULL
            : text_format("%s: cannot find the connector: %s; give a name that `sonbal connectors` "
                          "lists, or the path of a shared object",
                          path, strerror(errno));
    free(path);
    return problem;
}

/* Whoever can replace the file can run code beside the credentials. */
static char *check_owner(const char *path, bool is_folder)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return text_format("%s: %s; check the connector's path", path, strerror(errno));
    }
    if (!is_folder && !S_ISREG(status.st_mode)) {
        return text_format("%s: this is not a regular file; name a shared object", path);
    }
    if ((status.st_mode & S_IWOTH) != 0 && !(is_folder && (status.st_mode & S_ISVTX) != 0)) {
        return text_format("%s: it is world-writable, so anyone could change the connector; run "
                           "chmod o-w on it",
                           path);
    }
    if (!is_folder && status.st_uid != 0 && status.st_uid != geteuid()) {
        return text_format("%s: the connector is owned by user %lu; chown it to root or to the "
                           "user who runs sonbal",
                           path, (unsigned long)status.st_uid);
    }
    return NULL;
}

static char *check_file(const char *path)
{
    char *const folder = path_parent(path);
    char *problem = check_owner(path, false);
    problem = problem != NULL ? problem : check_owner(folder, true);
    free(folder);
    return problem;
}

static char *read_descriptor(struct library *library)
{
    const struct sonbal_connector *const found = dlsym(library->handle, "sonbal_connector");
    const size_t least = offsetof(struct sonbal_connector, on_notification);
    struct sonbal_connector *const descriptor = &library->descriptor;
    if (found == NULL) {
        return text_format("%s: it exports no symbol sonbal_connector; define one with "
                           "SONBAL_CONNECTOR()",
                           library->path);
    }
    if (found->size >= offsetof(struct sonbal_connector, name) &&
        found->abi_version != SONBAL_ABI_VERSION) {
        return text_format("%s: it is for ABI version %u, and this host has %u; build it against "
                           "this host's header",
                           library->path, found->abi_version, SONBAL_ABI_VERSION);
    }
    if (found->size < least) {
        return text_format("%s: its descriptor is too short, at %u of at least %zu bytes; define "
                           "it with SONBAL_CONNECTOR()",
                           library->path, found->size, least);
    }
    /* A size that ends inside a pointer must not yield half of one. */
    memcpy(descriptor, found,
           size_min(found->size - found->size % sizeof descriptor->start, sizeof *descriptor));
    if (descriptor->name == NULL || !name_is_valid(descriptor->name)) {
        return text_format("%s: its name is not valid; use 1 to 32 of a-z, 0-9, - and _",
                           library->path);
    }
    if (strcmp(descriptor->name, "sonbal") == 0 || strcmp(descriptor->name, "sandbox") == 0) {
        return text_format("%s: its name is taken, because %s.json is Sonbal's own; choose another",
                           library->path, descriptor->name);
    }
    if (descriptor->start == NULL || descriptor->on_reply == NULL) {
        return text_format("%s: its descriptor has no %s; add that function", library->path,
                           descriptor->start == NULL ? "start" : "on_reply");
    }
    return NULL;
}

char *library_open(struct library *library, const char *wanted)
{
    *library = (struct library){0};
    char *problem = locate(library, wanted);
    problem = problem != NULL ? problem : check_file(library->path);
    if (problem != NULL) {
        return problem;
    }
    library->handle = dlopen(library->path, RTLD_NOW | RTLD_LOCAL);
    return library->handle != NULL
               ? read_descriptor(library)
               : text_format("cannot load the connector: %s; build it again for this system, with "
                             "the libraries that it needs",
                             dlerror());
}

void library_close(struct library *library)
{
    if (library->handle != NULL) {
        dlclose(library->handle);
    }
    free(library->path);
    *library = (struct library){0};
}
