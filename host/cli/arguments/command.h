/* A command of the command line. Parsing and --help both come from its one description. */
#ifndef HOST_CLI_ARGUMENTS_COMMAND_H
#define HOST_CLI_ARGUMENTS_COMMAND_H

#include "runtime/base/buffer.h"

enum { EXIT_USAGE = 2 };

/* A list of these ends with a zeroed one. */
struct command_option {
    const char *name;  /* Without the dashes. */
    const char *value; /* What help calls its value; NULL if it takes none. */
    const char *help;
    bool repeats;
};

struct invocation;

struct command {
    const char *name;     /* One or two words; empty for plain `sonbal`. */
    const char *operands; /* As the usage line shows them; optional. */
    const char *summary;
    const char *details; /* Optional paragraphs for its own --help. */
    /* Optional. Every command also takes --config-dir, --state-dir and --help. */
    const struct command_option *options[2];
    size_t least_operands;
    size_t most_operands;
    bool runs_operands; /* The first operand ends the options, as with exec. */
    /* Returns the exit status. folders() works by then. */
    int (*run)(const struct invocation *invocation);
};

struct invocation {
    const struct command *const *commands; /* As command_main got them. */
    const struct command *command;
    struct strings operands;
    size_t operands_after_dashes; /* How many of those came after "--". */
    /* The options that were given, in order, and beside each its value or "". */
    struct strings names;
    struct strings values;
};

extern const struct command_option common_options[];

/* Finds the command that the arguments name, and runs it. `commands` is in the order of the help,
 * starts with plain `sonbal`, and ends with NULL. Returns the exit status. */
int command_main(const struct command *const *commands, int count, char **arguments);

void command_print_help(const struct invocation *invocation);

/* The option's value ("" if it takes none), or NULL if it was not given. */
const char *invocation_value(const struct invocation *invocation, const char *name);

/* Adds each value of an option that repeats. */
void invocation_values(const struct invocation *invocation, const char *name,
                       struct strings *values);

/* Logs a mistake in the use of a command, and where its help is. Returns EXIT_USAGE. */
int invocation_reject(const struct invocation *invocation, const char *format, ...)
    PRINTF_LIKE(2, 3);

#endif
