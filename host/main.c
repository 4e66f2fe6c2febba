#include "host/base/text/terminal.h"
#include "host/cli/commands/table.h"
#include "host/core/connectors/credential.h"
#include "host/layers.h"
#include "host/layers/host_tools/shim/shim.h"
#include "host/layers/project/executable.h"
#include "runtime/base/memory.h"
#include "runtime/base/offload.h"
#include "runtime/base/signals.h"
#include "runtime/egress/lookup.h"
#include "runtime/keeper/keeper.h"
#include "runtime/system/system.h"
#include "runtime/task/wire.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Otherwise the first file that is opened would be taken for one of them. */
static bool open_standard_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) {
            return false;
        }
    }
    return true;
}

int main(int count, char **arguments)
{
    if (count > 0 && strcmp(arguments[0], KEEPER_NAME) == 0) {
        return keeper_main(arguments);
    }
    if (count == 0 || !open_standard_streams()) {
        return EXIT_FAILURE;
    }
    const int shim_status = shim_dispatch(arguments);
    if (shim_status >= 0) {
        return shim_status;
    }
    system_share_heap();
    credential_notice();
    executable_note_name(arguments[0]);
    signals_prepare();
    json_set_alloc_funcs(memory_allocate, free);
    layers_use(all_layers);
    int status = command_main(all_commands, count, arguments);
    if (!terminal_finish()) {
        status = EXIT_FAILURE;
    }
    if (offload_pending() || lookup_pending()) {
        _exit(status);
    }
    return status;
}
