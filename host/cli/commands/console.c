#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/config/helper_program.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The console and the commands that it starts find the same folders as this process. */
static bool pass_folders(void)
{
    const struct folders *const found = folders();
    return (!found->config_is_named || setenv("SONBAL_CONFIG_DIR", found->config, 1) == 0) &&
           (!found->state_is_named || setenv("SONBAL_STATE_DIR", found->state, 1) == 0);
}

static int run(const struct invocation *invocation)
{
    const char *const given = invocation_value(invocation, "port");
    const char *rest = given != NULL ? given : "0";
    uint64_t port = 0;
    if (!text_read_number(&rest, &port) || *rest != '\0' || port > UINT16_MAX) {
        return invocation_reject(invocation, "--port takes a number up to 65535");
    }
    struct strings command = {0};
    char *const sonbal = system_executable_path();
    strings_take(&command, helper_program_path("sonbal-console"));
    strings_add(&command, sonbal != NULL ? sonbal : "sonbal");
    strings_take(&command, helper_program_path("console-page"));
    strings_take(&command, text_format("%u", (unsigned)port));
    if (pass_folders()) {
        execv(command.items[0], command.items);
    }
    log_error("cannot start %s: %s; install Sonbal again", command.items[0], strerror(errno));
    strings_free(&command);
    free(sonbal);
    return EXIT_FAILURE;
}

const struct command command_console = {
    .name = "console",
    .summary = "watch your servers, answer questions and undo steps in a browser",
    .details = "It prints the address of a page on this machine's loopback. The token after the #\n"
               "is new at each start, and gives all that the page can do.",
    .options = {(const struct command_option[]){
        {"port", "N", "listen on this port, and not on a free one", false},
        {0},
    }},
    .run = run,
};
