/* Each server that has something to show to other processes keeps it in one folder, under
 * STATE/servers, and holds a lock on a file there. The kernel drops the lock however the process
 * ends, and tells others who holds it. So a folder's contents count for as long as its lock is
 * held. These functions block, on any thread, unless they say otherwise. */
#ifndef HOST_BASE_CONFIG_SERVER_FOLDER_H
#define HOST_BASE_CONFIG_SERVER_FOLDER_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* The path of this server's folder, which may not exist. It stays valid, and this does not block.
 */
const char *server_folder(void);

/* Makes this server's folder unless it is there. Returns false and sets errno. */
bool server_folder_open(void);

/* Makes a listening Unix socket that only this user can connect to, at the short `name` in the
 * folder `path`, which may be too long for a socket's address. Gives -1 and sets errno. */
int server_folder_listen(const char *path, const char *name);

/* Removes this server's folder, if it has made one. */
void server_folder_close(void);

/* Sets `value` to a new reference to the JSON in a server's file, or to NULL if the file has gone.
 * Returns false and sets errno. */
bool server_folder_read(const char *path, json_t **value);

/* Embedded in what a caller needs while it is shown the live servers. */
struct server_visitor {
    /* `pid` is 0 for a server in a process namespace that this one cannot see. Returns false and
     * sets errno. */
    bool (*visit)(struct server_visitor *visitor, const char *folder, pid_t pid);
};

/* Visits the live servers, oldest first, and removes the folders of dead ones. `visitor` may be
 * NULL. Returns false and sets errno if a server may have been missed, or a visit failed. */
bool server_folders_visit(struct server_visitor *visitor);

/* Whether the process is a live server of this state folder. That its id is in use says nothing,
 * since ids are reused, most of all after a reboot. */
bool server_folder_is_held_by(pid_t pid);

#endif
