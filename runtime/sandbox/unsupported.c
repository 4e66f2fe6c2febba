/* In place of the files that need Linux. No space is ever built, so nothing runs inside one. */
#include "runtime/sandbox/delegate.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/space.h"

#include <errno.h>
#include <stdio.h>

void delegate_run(struct received_task *received, struct tree *tree, struct ending *ending)
{
    (void)received;
    (void)tree;
    ending->kind = ENDING_SANDBOX_FAILED;
    snprintf(ending->detail, sizeof ending->detail, "%s",
             "the sandbox needs Linux, and this is FreeBSD; run Sonbal in a jail, with the sandbox "
             "off");
}

void delegate_finish(struct tree *tree)
{
    (void)tree;
}

int space_socket(const struct space *space, int family)
{
    (void)space;
    (void)family;
    errno = ENOTSUP;
    return -1;
}

enum socket_guard landlock_socket_guard(void)
{
    return SOCKETS_UNGUARDED;
}
