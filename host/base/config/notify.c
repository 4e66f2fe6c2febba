#include "host/base/config/notify.h"

#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { STATUS_BYTES_MAX = 256 };

static int channel = -1;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_length;

void notify_open(void)
{
    const char *const name = getenv("NOTIFY_SOCKET");
    if (name == NULL || name[0] == '\0') {
        return;
    }
    const size_t length = strlen(name);
    if ((name[0] != '/' && name[0] != '@') || length >= sizeof address.sun_path) {
        log_warning("NOTIFY_SOCKET does not name a Unix socket; correct it, or unset it");
        return;
    }
    memcpy(address.sun_path, name, length);
    address.sun_path[0] = name[0] == '@' ? '\0' : '/';
    address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    channel = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static void tell(const char *state)
{
    if (channel >= 0) {
        sendto(channel, state, strlen(state), 0, (const struct sockaddr *)&address, address_length);
    }
}

void notify_ready(void)
{
    tell("READY=1");
}

void notify_stopping(void)
{
    tell("STOPPING=1");
}

void notify_status(const char *text)
{
    struct buffer state = {0};
    buffer_append_text(&state, "STATUS=");
    text_append_escaped(&state, (struct bytes){text, strnlen(text, STATUS_BYTES_MAX)},
                        TEXT_ESCAPE_CONTROLS);
    tell(buffer_text(&state));
    buffer_free(&state);
}
