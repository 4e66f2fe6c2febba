#include "host/cli/arguments/command.h"

#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_row(const char *label, const char *text)
{
    printf("  %-24s %s\n", label, text);
}

static void print_options(const struct command_option *option)
{
    for (; option != NULL && option->name != NULL; option++) {
        char *const label =
            text_format("--%s %s%s", option->name, option->value != NULL ? option->value : "",
                        option->repeats ? "..." : "");
        print_row(label, option->help);
        free(label);
    }
}

/* Plain `sonbal` lists every command, and another lists those that extend its name. */
static void print_commands(const struct command *const *commands, const char *parent)
{
    const size_t length = strlen(parent);
    const char *heading = "\nCommands:\n";
    for (const struct command *const *each = commands; *each != NULL; each++) {
        const char *const name = (*each)->name;
        if (text_starts_with(name, parent) &&
            (length == 0 ? name[0] != '\0' : name[length] == ' ')) {
            fputs(heading, stdout);
            heading = "";
            print_row(name, (*each)->summary);
        }
    }
}

void command_print_help(const struct invocation *invocation)
{
    const struct command *const command = invocation->command;
    printf("Usage: sonbal %s%s[OPTION]...%s%s\n\n", command->name,
           command->name[0] != '\0' ? " " : "", command->operands != NULL ? " " : "",
           command->operands != NULL ? command->operands : "");
    printf("sonbal%s%s: %s\n", command->name[0] != '\0' ? " " : "", command->name,
           command->summary);
    if (command->details != NULL) {
        printf("\n%s\n", command->details);
    }
    print_commands(invocation->commands, command->name);
    puts("\nOptions:");
    print_options(command->options[0]);
    print_options(command->options[1]);
    print_options(common_options);
}
