#include "host/layers/host_tools/protocol/handover.h"

#include "runtime/base/io.h"
#include "runtime/execution/parking.h"

#include <fcntl.h>
#include <unistd.h>

enum { PLACE_GH_REQUESTS, PLACE_INPUT, PLACE_COUNT };

static struct descriptors taken;

int handover_give(int gh_requests, int input)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const struct descriptors both = {
        .items[PLACE_GH_REQUESTS] = gh_requests >= 0 ? gh_requests : nothing,
        .items[PLACE_INPUT] = input >= 0 ? input : nothing,
        .count = PLACE_COUNT,
    };
    const int socket = nothing >= 0 ? parking_put(&both) : -1;
    io_close(&nothing);
    return socket;
}

bool handover_take(void)
{
    if (!parking_take(STDIN_FILENO, &taken) || taken.count != PLACE_COUNT ||
        dup2(taken.items[PLACE_GH_REQUESTS], STDIN_FILENO) < 0) {
        return false;
    }
    io_close(&taken.items[PLACE_GH_REQUESTS]);
    return true;
}

int handover_input(void)
{
    return taken.items[PLACE_INPUT];
}
