#include "host/cli/arguments/command.h"

#include "host/base/config/folders.h"
#include "runtime/base/log.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPTIONS_MAX = 32, FIRST_OPTION = 256 };

const struct command_option common_options[] = {
    {"config-dir", "DIR", "read the configuration from DIR", false},
    {"state-dir", "DIR", "keep state in DIR", false},
    {"help", NULL, "show this help", false},
    {"version", NULL, "show the version", false},
    {0},
};

struct option_table {
    const struct command_option *ours[OPTIONS_MAX];
    struct option getopt[OPTIONS_MAX + 1];
    size_t count;
};

const char *invocation_value(const struct invocation *invocation, const char *name)
{
    for (size_t index = 0; index < invocation->names.count; index++) {
        if (strcmp(invocation->names.items[index], name) == 0) {
            return invocation->values.items[index];
        }
    }
    return NULL;
}

void invocation_values(const struct invocation *invocation, const char *name,
                       struct strings *values)
{
    for (size_t index = 0; index < invocation->names.count; index++) {
        if (strcmp(invocation->names.items[index], name) == 0) {
            strings_add(values, invocation->values.items[index]);
        }
    }
}

int invocation_reject(const struct invocation *invocation, const char *format, ...)
{
    const char *const name = invocation->command->name;
    struct buffer problem = {0};
    BUFFER_FORMAT_ARGUMENTS(&problem, format);
    log_error("%s; see `sonbal %s%s--help`", buffer_text(&problem), name,
              name[0] != '\0' ? " " : "");
    buffer_free(&problem);
    return EXIT_USAGE;
}

static void add_options(struct option_table *table, const struct command_option *option)
{
    for (; option != NULL && option->name != NULL; option++) {
        assert(table->count < OPTIONS_MAX);
        table->ours[table->count] = option;
        table->getopt[table->count] =
            (struct option){option->name, option->value != NULL ? required_argument : no_argument,
                            NULL, FIRST_OPTION + (int)table->count};
        table->count++;
    }
}

/* How many of the words are the start of the command's name, or 0. */
static int match_words(const char *name, char *const *words, int count, bool *whole)
{
    int matched = 0;
    while (name[0] != '\0' && matched < count) {
        const size_t length = strcspn(name, " ");
        if (strlen(words[matched]) != length || strncmp(words[matched], name, length) != 0) {
            break;
        }
        name += length + (name[length] == ' ');
        matched++;
    }
    *whole = name[0] == '\0';
    return matched;
}

/* The folder options may also come before the command's name. Returns where that starts. */
static int skip_folder_options(int count, char *const *arguments)
{
    int index = 1;
    while (index < count) {
        const char *const word = arguments[index];
        const size_t length = strcspn(word, "=");
        const bool is_folder = length > 2 && (strncmp(word, "--config-dir", length) == 0 ||
                                              strncmp(word, "--state-dir", length) == 0);
        if (!is_folder) {
            break;
        }
        index += word[length] == '=' ? 1 : 2;
    }
    return index < count ? index : count;
}

/* Finds the command with the longest name that fits, and takes its words out of the arguments. */
static const struct command *take_command(const struct command *const *commands, int *count,
                                          char **arguments)
{
    const int start = skip_folder_options(*count, arguments);
    const struct command *best = commands[0];
    int best_words = 0;
    for (const struct command *const *each = commands + 1; *each != NULL; each++) {
        bool whole = false;
        const int words = match_words((*each)->name, arguments + start, *count - start, &whole);
        if (whole && words > best_words) {
            best = *each;
            best_words = words;
        }
    }
    *count -= best_words;
    memmove(arguments + start, arguments + start + best_words,
            (size_t)(*count - start + 1) * sizeof(char *));
    return best;
}

static int take_option(struct invocation *invocation, const struct command_option *option)
{
    if (option->value != NULL && !option->repeats &&
        invocation_value(invocation, option->name) != NULL) {
        return invocation_reject(invocation, "--%s is given twice", option->name);
    }
    if (option->value != NULL && optarg[0] == '\0') {
        return invocation_reject(invocation, "--%s has an empty value", option->name);
    }
    strings_add(&invocation->names, option->name);
    strings_add(&invocation->values, option->value != NULL ? optarg : "");
    return EXIT_SUCCESS;
}

/* An abbreviation would stop working as soon as another option began in the same way. */
static bool is_spelled_out(const struct command_option *option, const char *word)
{
    return strcspn(word, "=") == strlen(option->name) + 2;
}

/* The length of "--name" in a word that may go on with a value, after "=" or a mistaken separator.
 */
static int option_name_length(const char *word)
{
    return (int)strspn(word, "-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

/* Returns what a flag such as --token or --api-key would hold, or NULL if its name suggests no
 * secret. `option` is the one that the flag abbreviates, or NULL. */
static const char *secret_kind(const char *word, const struct command_option *option)
{
    static const char *const kinds[][2] = {
        {"token", "token"}, {"bearer", "token"}, {"credential", "key"},
        {"key", "key"},     {"secret", "key"},   {"password", "key"},
    };
    char *const name = option != NULL ? memory_copy_text(option->name)
                                      : text_format("%.*s", option_name_length(word), word);
    const char *kind = NULL;
    for (size_t index = 0; kind == NULL && index < COUNT_OF(kinds); index++) {
        kind = strcasestr(name, kinds[index][0]) != NULL ? kinds[index][1] : NULL;
    }
    free(name);
    return kind;
}

/* For a flag that is unknown, or that abbreviates `option`. Its value is never shown. */
static int reject_flag(const struct invocation *invocation, const char *word,
                       const struct command_option *option)
{
    const char *const kind = secret_kind(word, option);
    if (kind != NULL) {
        return invocation_reject(invocation,
                                 "there is no option %.*s: a %s must not be an argument, where "
                                 "every user can see it; save it in a file of mode 600, and give "
                                 "the server its path with --%s-file",
                                 option_name_length(word), word, kind,
                                 strcmp(kind, "token") == 0 ? "token" : "credential");
    }
    return option != NULL ? invocation_reject(invocation, "write --%s in full", option->name)
                          : invocation_reject(invocation, "there is no option %.*s",
                                              option_name_length(word), word);
}

static int read_arguments(struct invocation *invocation, int count, char **arguments)
{
    const struct command *const command = invocation->command;
    struct option_table table = {0};
    add_options(&table, command->options[0]);
    add_options(&table, command->options[1]);
    add_options(&table, common_options);
    int dashes = 1;
    while (dashes < count && strcmp(arguments[dashes], "--") != 0) {
        dashes++;
    }
    int status = EXIT_SUCCESS;
    int found = 0;
    while (status == EXIT_SUCCESS &&
           (found = getopt_long(count, arguments, command->runs_operands ? "+:h" : ":h",
                                table.getopt, NULL)) != -1) {
        const char *const word = arguments[optind - (optarg == arguments[optind - 1] ? 2 : 1)];
        if (found == 'h') {
            status = take_option(invocation, &(struct command_option){.name = "help"});
        } else if (found >= FIRST_OPTION) {
            const struct command_option *const option = table.ours[found - FIRST_OPTION];
            status = is_spelled_out(option, word) ? take_option(invocation, option)
                                                  : reject_flag(invocation, word, option);
        } else if (found == ':' && optopt >= FIRST_OPTION) {
            const struct command_option *const option = table.ours[optopt - FIRST_OPTION];
            status = is_spelled_out(option, word)
                         ? invocation_reject(invocation, "%s needs a value", word)
                         : reject_flag(invocation, word, option);
        } else if (optopt > 0 && optopt < FIRST_OPTION) {
            status = invocation_reject(invocation, "there is no option -%c", optopt);
        } else {
            status = optopt == 0 ? reject_flag(invocation, word, NULL)
                                 : invocation_reject(invocation, "%.*s takes no value",
                                                     option_name_length(word), word);
        }
    }
    for (int index = optind; index < count; index++) {
        strings_add(&invocation->operands, arguments[index]);
        invocation->operands_after_dashes += index > dashes;
    }
    return status;
}

static int reject_operand(const struct invocation *invocation, char *word)
{
    if (invocation->command->name[0] != '\0') {
        return invocation_reject(invocation, "\"%s\" was not expected", word);
    }
    struct buffer longer = {0};
    for (const struct command *const *each = invocation->commands + 1; *each != NULL; each++) {
        bool whole = false;
        if (match_words((*each)->name, &word, 1, &whole) == 1) {
            buffer_printf(&longer, "%s`sonbal %s`", longer.length > 0 ? " or " : "", (*each)->name);
        }
    }
    const int status = longer.length > 0
                           ? invocation_reject(invocation, "start with %s", longer.data)
                           : invocation_reject(invocation, "there is no command \"%s\"", word);
    buffer_free(&longer);
    return status;
}

static int run(const struct invocation *invocation)
{
    const struct command *const command = invocation->command;
    const struct strings *const operands = &invocation->operands;
    if (invocation_value(invocation, "help") != NULL) {
        command_print_help(invocation);
        return EXIT_SUCCESS;
    }
    if (invocation_value(invocation, "version") != NULL) {
        puts("sonbal " SONBAL_VERSION);
        return EXIT_SUCCESS;
    }
    if (operands->count > command->most_operands) {
        return reject_operand(invocation, operands->items[command->most_operands]);
    }
    if (operands->count < command->least_operands) {
        return invocation_reject(invocation, "%s needs %s", command->name, command->operands);
    }
    return folders_open(invocation_value(invocation, "config-dir"),
                        invocation_value(invocation, "state-dir"))
               ? command->run(invocation)
               : EXIT_FAILURE;
}

int command_main(const struct command *const *commands, int count, char **arguments)
{
    /* getopt reorders the list, and the original is what ps shows. */
    const size_t size = (size_t)(count + 1) * sizeof(char *);
    char **const words = memcpy(memory_allocate(size), arguments, size);
    if (count > 1 && strcmp(words[1], "help") == 0) {
        static char help[] = "--help";
        memmove(words + 1, words + 2, (size_t)(count - 2) * sizeof(char *));
        words[count - 1] = help;
    }
    struct invocation invocation = {.commands = commands,
                                    .command = take_command(commands, &count, words)};
    int status = read_arguments(&invocation, count, words);
    status = status == EXIT_SUCCESS ? run(&invocation) : status;
    strings_free(&invocation.operands);
    strings_free(&invocation.names);
    strings_free(&invocation.values);
    free(words);
    return status;
}
