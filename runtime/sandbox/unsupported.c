/* In place of the files that need Linux. No set of namespaces is ever built, so nothing runs inside
 * one. */
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/launcher.h"
#include "runtime/sandbox/socket.h"
#include "runtime/sandbox/view.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void launcher_run(struct received_task *received, struct ending *ending)
{
    (void)received;
    ending->kind = ENDING_SANDBOX_FAILED;
    snprintf(ending->detail, sizeof ending->detail, "%s",
             "the sandbox needs Linux, and this is FreeBSD; run Sonbal in a jail, with the sandbox "
             "off");
}

int launcher_send_namespaces(void)
{
    return EXIT_FAILURE;
}

int socket_make_in(const struct descriptors *namespaces, int family, int type, int protocol)
{
    (void)namespaces;
    (void)family;
    (void)type;
    (void)protocol;
    errno = ENOTSUP;
    return -1;
}

int socket_open_table_in(const struct descriptors *namespaces, const char *path)
{
    (void)path;
    return socket_make_in(namespaces, 0, 0, 0);
}

int view_open(int top, const char *path, bool follow)
{
    (void)top;
    (void)path;
    (void)follow;
    errno = ENOTSUP;
    return -1;
}

bool view_look(int top, const char *path, bool follow, struct view_entry *entry)
{
    (void)top;
    (void)path;
    (void)follow;
    (void)entry;
    errno = ENOTSUP;
    return false;
}

enum socket_guard landlock_socket_guard(void)
{
    return SOCKETS_UNGUARDED;
}
