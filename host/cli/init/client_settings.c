#include "host/cli/init/client_settings.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/project/executable.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void client_settings_print(const char *root)
{
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *const[]){"run", "--cwd", root, NULL});
    /* A client starts the server with none of this shell's variables. */
    if (folders()->config_is_named) {
        strings_add_all(&arguments, (const char *const[]){"--config-dir", folders()->config, NULL});
    }
    if (folders()->state_is_named) {
        strings_add_all(&arguments, (const char *const[]){"--state-dir", folders()->state, NULL});
    }
    char *const program = executable_as_run(root);
    if (program == NULL) {
        log_warning("cannot find this program's own path: %s; put it in place of \"sonbal\" below",
                    strerror(errno));
    }
    putchar('\n');
    terminal_say(TONE_STRONG, "Add this to your MCP client's settings:");
    project_print_json(json_pack("{s:{s:{s:o,s:o}}}", "mcpServers", "sonbal", "command",
                                 value_of_text(program != NULL ? program : "sonbal"), "args",
                                 value_of_texts(&arguments)));
    free(program);
    strings_free(&arguments);
}
