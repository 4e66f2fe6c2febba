#include "host/base/config/server_folder.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"
#include "runtime/base/secret.h"
#include "runtime/system/folder_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char *own_folder;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER; /* For `own_lock`. */
static int own_lock = -1;

static void choose_name(void)
{
    own_folder = text_format("%s/servers/%012lld-%.16s", folders()->state, (long long)time(NULL),
                             secret_make("").text);
}

const char *server_folder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_name);
    return own_folder;
}

bool server_folder_read(const char *path, json_t **value)
{
    struct buffer text = {0};
    const bool read = locked_file_read(path, &text);
    *value = read ? json_loadb(buffer_text(&text), text.length, 0, NULL) : NULL;
    buffer_free(&text);
    return read;
}

/* Sets `holder` to -1 if the server is dead. A process cannot see its own lock, and would drop it
 * by closing the file, so it never opens that one. Returns false and sets errno. */
static bool find_holder(const char *folder, pid_t *holder)
{
    *holder = getpid();
    if (strcmp(folder, server_folder()) == 0) {
        return true;
    }
    char *const path = text_format("%s/lock", folder);
    struct flock lock = {.l_type = F_RDLCK};
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool known = file >= 0 ? fcntl(file, F_GETLK, &lock) == 0 : errno == ENOENT;
    *holder = file < 0 || lock.l_type == F_UNLCK ? -1 : lock.l_pid > 0 ? lock.l_pid : 0;
    io_close(&file);
    free(path);
    return known;
}

bool server_folders_visit(struct server_visitor *visitor)
{
    char *const parent = text_format("%s/servers", folders()->state);
    struct strings names = {0};
    int error = locked_file_list(parent, &names) ? 0 : errno;
    for (size_t index = 0; index < names.count; index++) {
        char *const folder = text_format("%s/%s", parent, names.items[index]);
        pid_t holder = -1;
        if (!find_holder(folder, &holder)) {
            error = error_is_out_of_reach(errno) ? error : errno;
        } else if (holder < 0) {
            removal_remove(AT_FDCWD, folder);
        } else if (visitor != NULL && !visitor->visit(visitor, folder, holder)) {
            error = errno;
        }
        free(folder);
    }
    strings_free(&names);
    free(parent);
    errno = error;
    return error == 0;
}

struct holder_search {
    struct server_visitor visitor;
    pid_t pid;
    bool found;
};

static bool match_holder(struct server_visitor *visitor, const char *folder, pid_t pid)
{
    struct holder_search *const search = CONTAINER_OF(visitor, struct holder_search, visitor);
    (void)folder;
    search->found = search->found || pid == search->pid;
    return true;
}

bool server_folder_is_held_by(pid_t pid)
{
    struct holder_search search = {{match_holder}, pid, false};
    server_folders_visit(&search.visitor);
    return search.found;
}

/* Others pass over a name that starts with a dot, so the folder has one until it is locked. */
static bool make_folder(void)
{
    char *const draft = text_format("%s/servers/.%s", folders()->state, path_last_name(own_folder));
    char *const path = text_format("%s/lock", draft);
    server_folders_visit(NULL);
    io_close(&own_lock);
    own_lock = io_make_folders(draft, 0700) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (own_lock < 0 || fcntl(own_lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 ||
        !removal_remove(AT_FDCWD, own_folder) || rename(draft, own_folder) != 0) {
        const int error = errno;
        removal_remove(AT_FDCWD, draft);
        io_close(&own_lock);
        errno = error;
    }
    free(path);
    free(draft);
    return own_lock >= 0;
}

bool server_folder_open(void)
{
    const char *const folder = server_folder();
    pthread_mutex_lock(&opening);
    const bool opened = path_has_entry(folder, "lock") || (errno == ENOENT && make_folder());
    pthread_mutex_unlock(&opening);
    return opened;
}

/* Nobody can connect before listen, and by then the mode is set. */
int server_folder_listen(const char *path, const char *name)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int listener = folder >= 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (listener >= 0 &&
        (!folder_socket_bind(listener, folder, name) || fchmodat(folder, name, 0600, 0) != 0 ||
         listen(listener, SOMAXCONN) != 0)) {
        io_close(&listener);
    }
    io_close(&folder);
    return listener;
}

void server_folder_close(void)
{
    /* A thread that is stuck on the disk must not hold up the exit. */
    if (pthread_mutex_trylock(&opening) == 0) {
        if (own_lock >= 0) {
            removal_remove(AT_FDCWD, own_folder);
        }
        pthread_mutex_unlock(&opening);
    }
}
