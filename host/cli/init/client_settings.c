#include "host/cli/init/client_settings.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/base/text/terminal.h"
#include "host/layers/project/executable.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Clients put the server's name in each tool's, which may have 64 characters in all. */
enum { NAME_BYTES_MAX = 32 };

/* Claude Code and Codex take only letters, digits, hyphens and underscores. */
static char *name_server(const char *root)
{
    struct buffer name = {0};
    for (const char *letter = path_last_name(root); *letter && name.length < NAME_BYTES_MAX;
         letter++) {
        if (isalnum((unsigned char)*letter) || *letter == '_') {
            buffer_append(&name, letter, 1);
        } else if (name.length > 0 && name.data[name.length - 1] != '-') {
            buffer_append_text(&name, "-");
        }
    }
    if (name.length > 0 && name.data[name.length - 1] == '-') {
        buffer_cut(&name, name.length - 1);
    }
    buffer_append_text(&name, name.length == 0 ? "project" : "");
    return name.data;
}

static void append_word(struct buffer *line, const char *word)
{
    buffer_append_text(line, line->length > 0 ? " " : "");
    quote_if_needed(line, word);
}

static void print_commands(const char *name, const char *program, const struct strings *arguments)
{
    struct buffer line = {0};
    append_word(&line, program);
    for (size_t index = 0; index < arguments->count; index++) {
        append_word(&line, arguments->items[index]);
    }
    terminal_say(TONE_STRONG, "Connect Claude Code or Codex:");
    terminal_say(TONE_PLAIN, "  claude mcp add --scope user %s -- %s", name, line.data);
    terminal_say(TONE_PLAIN, "  codex mcp add %s -- %s", name, line.data);
    /* Claude Code also runs the hooks in a project's settings, which a command can write. */
    terminal_say(TONE_STRONG,
                 "Start it without its own tools, which bypass the sandbox (docs/clients.md):");
    terminal_say(TONE_PLAIN, "  claude --tools \"\" --setting-sources user");
    terminal_say(TONE_PLAIN, "  codex --disable shell_tool --sandbox read-only");
    terminal_say(TONE_STRONG,
                 "Serve ChatGPT, once you have a tunnel and its key (docs/openai.md):");
    terminal_say(
        TONE_PLAIN,
        "  sudo -v && { sudo cat /root/sonbal-key; sudo -k; } | %s --connector openai 3<&0",
        line.data);
    buffer_free(&line);
}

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
    char *const found = executable_as_run(root);
    const char *const program = found != NULL ? found : "sonbal";
    if (found == NULL) {
        log_warning("cannot find this program's own path: %s; put it in place of \"sonbal\" below",
                    strerror(errno));
    }
    char *const name = name_server(root);
    putchar('\n');
    print_commands(name, program, &arguments);
    terminal_say(TONE_STRONG, "Or add this to another MCP client's settings:");
    json_t *const server = json_pack("{s:o,s:o}", "command", value_of_text(program), "args",
                                     value_of_texts(&arguments));
    printf("{\n  \"mcpServers\": {\"%s\": ", name);
    json_dumpf(server, stdout, JSON_ENSURE_ASCII);
    fputs("}\n}\n", stdout);
    terminal_flush();
    json_decref(server);
    free(name);
    free(found);
    strings_free(&arguments);
}
