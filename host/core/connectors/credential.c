#include "host/core/connectors/credential.h"

#include "host/base/config/folders.h"
#include "host/base/config/secret_paths.h"
#include "host/core/connectors/connector.h"
#include "net/key_file.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_IT_CURE                                                                               \
    "name each key's connector, as in --credential-file NAME=PATH, or NAME=/dev/fd/3 for "         \
    "descriptor 3"

struct credential {
    char *name; /* As the flag gave it; NULL for the unnamed one. */
    int descriptor;
    char *file; /* NULL for the descriptor 3 that no flag mentions. */
    const struct connector *owner;
};

/* How likely a connector is to be meant by the unnamed key, and so the order of their starts. */
enum claim { CLAIM_NONE, CLAIM_POSSIBLE, CLAIM_CERTAIN, CLAIM_HAS_ITS_OWN };

static struct credential unnamed = {.descriptor = -1};
static struct credential named[CREDENTIALS_MAX];
static size_t named_count;
static bool refused;

/* Logs why, if it is a file that other users have access to. */
static bool check_privacy(const struct credential *credential, const char *source)
{
    struct stat status;
    const char *const problem = fstat(credential->descriptor, &status) == 0
                                    ? net_key_file_problem(&status)
                                    : "cannot be examined";
    if (problem != NULL) {
        log_error("%s: this key file %s, so no connector gets it; %s", source, problem,
                  net_key_file_cure);
        refused = true;
    }
    return problem == NULL;
}

void credential_notice(void)
{
    unnamed.descriptor =
        fcntl(CREDENTIAL_DESCRIPTOR, F_SETFD, FD_CLOEXEC) == 0 ? CREDENTIAL_DESCRIPTOR : -1;
}

/* CONNECTOR is a name, or the path of a shared object as --connector takes it. */
const char *credential_path_of(const char *argument)
{
    const size_t length = strcspn(argument, "=");
    const bool is_connector = strcspn(argument, "/.~") >= length ||
                              (length > 3 && strncmp(argument + length - 3, ".so", 3) == 0);
    return length > 0 && argument[length] == '=' && is_connector ? argument + length + 1 : argument;
}

int credential_descriptor_of(const char *path)
{
    static const char folder[] = "/dev/fd/";
    uint64_t number = 0;
    const char *rest = text_starts_with(path, folder) ? path + sizeof folder - 1 : "";
    return text_read_number(&rest, &number) && *rest == '\0' && number >= CREDENTIAL_DESCRIPTOR &&
                   number <= INT_MAX
               ? (int)number
               : -1;
}

/* Opening /dev/fd/N anew would fail for a file that only root can open. A descriptor that is
 * close-on-exec was not inherited, or is another key's. */
static int adopt(int descriptor)
{
    if (descriptor == unnamed.descriptor && unnamed.file == NULL) {
        unnamed.descriptor = -1;
        return descriptor;
    }
    if (fcntl(descriptor, F_GETFD) != 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) {
        errno = EBADF;
        return -1;
    }
    return descriptor;
}

/* No message shows the argument, because a key that is given here by mistake must not be logged. */
bool credential_open(const char *argument)
{
    const char *const path = credential_path_of(argument);
    if (path == argument ? unnamed.file != NULL : named_count == CREDENTIALS_MAX) {
        log_error("several --credential-file flags could be for one connector; " NAME_IT_CURE);
        return false;
    }
    const int inherited = credential_descriptor_of(path);
    char *const file = folders_expand(path);
    const int descriptor =
        inherited >= 0 ? adopt(inherited) : open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) {
        log_error("cannot open --credential-file: %s; give the path of a file that holds the key",
                  strerror(errno));
        free(file);
        return false;
    }
    struct credential *const credential = path == argument ? &unnamed : &named[named_count++];
    if (credential == &unnamed) {
        io_close(&unnamed.descriptor);
    } else {
        credential->name = text_format("%.*s", (int)(path - argument - 1), argument);
    }
    credential->descriptor = descriptor;
    credential->file = file;
    if (!check_privacy(credential, file)) {
        return false;
    }
    if (inherited < 0) {
        log_warning("%s: a command outside the sandbox can read this file, as it can any that this "
                    "user can; to prevent that, pass the key on descriptor 3 from a root-only file",
                    file);
    }
    return true;
}

static struct credential *find_named(const struct connector *connector)
{
    for (size_t index = 0; index < named_count; index++) {
        if (named[index].owner == connector) {
            return &named[index];
        }
    }
    return NULL;
}

/* The SDK has a connector ask for a key and never declare one, so only ours are known ahead. */
static enum claim claim_of(const struct connector *connector)
{
    const char *const name = connector->library.descriptor.name;
    return find_named(connector) != NULL                             ? CLAIM_HAS_ITS_OWN
           : strcmp(name, "openai") == 0                             ? CLAIM_CERTAIN
           : strcmp(name, "stdio") == 0 || strcmp(name, "http") == 0 ? CLAIM_NONE
                                                                     : CLAIM_POSSIBLE;
}

static bool is_called(const struct connector *connector, const char *name)
{
    char *const path = library_path(name);
    char *const real = realpath(path, NULL);
    const bool called = strcmp(connector->library.descriptor.name, name) == 0 ||
                        (real != NULL && strcmp(real, connector->library.path) == 0);
    free(real);
    free(path);
    return called;
}

static char *assign_named(struct credential *credential, struct connector *const *connectors,
                          size_t count)
{
    struct buffer names = {0};
    const struct connector *owner = NULL;
    size_t matches = 0;
    for (size_t index = 0; index < count; index++) {
        buffer_printf(&names, "%s%s", index > 0 ? ", " : "",
                      connectors[index]->library.descriptor.name);
        if (is_called(connectors[index], credential->name)) {
            owner = connectors[index];
            matches++;
        }
    }
    char *problem = NULL;
    if (matches != 1) {
        problem =
            text_format("the NAME in --credential-file NAME=PATH is not that of one connector "
                        "here (%s); correct it, or write a path that has \"=\" as ./PATH",
                        buffer_text(&names));
    } else if (find_named(owner) != NULL) {
        problem = text_format("--credential-file gives the %s connector two keys; give it one",
                              owner->library.descriptor.name);
    } else {
        credential->owner = owner;
    }
    buffer_free(&names);
    return problem;
}

static void sort_by_claim(struct connector **connectors, size_t count)
{
    for (size_t sorted = 1; sorted < count; sorted++) {
        struct connector *const next = connectors[sorted];
        size_t place = sorted;
        for (; place > 0 && claim_of(connectors[place - 1]) > claim_of(next); place--) {
            connectors[place] = connectors[place - 1];
        }
        connectors[place] = next;
    }
}

static const char *source_of(const struct credential *credential)
{
    return credential->file != NULL ? credential->file : "descriptor 3";
}

static char *word_ambiguity(const struct connector *rival)
{
    return text_format("%s: this key could be for the %s connector or for the %s connector, so "
                       "neither gets it; " NAME_IT_CURE,
                       source_of(&unnamed), rival->library.descriptor.name,
                       unnamed.owner->library.descriptor.name);
}

char *credential_assign(struct connector **connectors, size_t count, bool will_start)
{
    char *problem = NULL;
    for (size_t index = 0; problem == NULL && index < named_count; index++) {
        problem = assign_named(&named[index], connectors, count);
    }
    if (problem != NULL || unnamed.descriptor < 0) {
        return problem;
    }
    sort_by_claim(connectors, count);
    const struct connector *rival = NULL;
    for (size_t index = 0; index < count && claim_of(connectors[index]) != CLAIM_HAS_ITS_OWN;
         index++) {
        rival = unnamed.owner;
        unnamed.owner = connectors[index];
    }
    return !will_start && rival != NULL && claim_of(rival) != CLAIM_NONE ? word_ambiguity(rival)
                                                                         : NULL;
}

const char *credential_source(const struct connector *connector)
{
    const struct credential *const credential = find_named(connector);
    return source_of(credential != NULL ? credential : &unnamed);
}

/* Descriptor 3 is checked only now, because until a connector asks for it, it may be any file that
 * the parent process left open. */
int credential_take(const struct connector *connector)
{
    struct credential *credential = find_named(connector);
    credential = credential != NULL ? credential : &unnamed;
    if (credential->descriptor < 0 || credential->owner == NULL) {
        return -1;
    }
    if (credential->owner != connector) {
        char *const problem = word_ambiguity(connector);
        log_error("%s", problem);
        free(problem);
        refused = true;
        credential_close();
        return -1;
    }
    if (!check_privacy(credential, source_of(credential))) {
        io_close(&credential->descriptor);
        return -1;
    }
    const int taken = credential->descriptor;
    credential->descriptor = -1;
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

void credential_rewind(void)
{
    lseek(unnamed.descriptor, 0, SEEK_SET);
    for (size_t index = 0; index < named_count; index++) {
        lseek(named[index].descriptor, 0, SEEK_SET);
    }
}

void credential_close(void)
{
    io_close(&unnamed.descriptor);
    for (size_t index = 0; index < named_count; index++) {
        io_close(&named[index].descriptor);
    }
}
