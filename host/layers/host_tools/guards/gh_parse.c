/* Reads a command line as gh's own parser does. */
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS_MAX = 3 };

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyz-";

/* Every command has these, unless its own flags use the letter. */
static const char common_flags[] = "help,h";

/* Finds a flag by its long name, or if that is empty, by its letter. */
static bool find_in(const char *flags, struct bytes name, char letter, struct gh_item *item)
{
    while (*flags != '\0') {
        const bool asks = *flags == '!';
        flags += asks;
        const size_t length = strspn(flags, name_letters);
        const char *const mark = flags + length + (flags[length] == ',' ? 2 : 0);
        if (name.length > 0 ? name.length == length && memcmp(name.data, flags, length) == 0
                            : flags[length] == ',' && flags[length + 1] == letter) {
            snprintf(item->name, sizeof item->name, "%.*s", (int)length, flags);
            item->role = *mark != '\0' ? (enum gh_role)mark[0] : GH_SWITCH;
            item->asks = asks;
            return true;
        }
        flags += strcspn(flags, " ");
        flags += strspn(flags, " ");
    }
    return false;
}

static bool find_flag(struct gh_line *line, struct bytes name, char letter, struct gh_item *item)
{
    const bool found = find_in(line->command->flags, name, letter, item) ||
                       find_in(common_flags, name, letter, item);
    line->has_unknown_flag = line->has_unknown_flag || !found;
    return found;
}

static void add_item(struct gh_line *line, const struct gh_item *item)
{
    /* The room doubles whenever the count reaches a power of two. */
    if ((line->count & (line->count - 1)) == 0) {
        line->items = memory_resize(line->items, (2 * line->count + 1) * sizeof *item);
    }
    line->items[line->count++] = *item;
}

/* Adds a flag whose value is `joined`, or with NULL is the next argument if it takes one. Returns
 * the index of the last argument that it used. */
static size_t add_flag(struct gh_line *line, struct gh_item item, const struct strings *arguments,
                       size_t index, const char *joined)
{
    const bool follows = joined == NULL && item.role != GH_SWITCH && index + 1 < arguments->count;
    item.index = index + follows;
    item.value = follows ? arguments->items[item.index] : joined;
    if (item.value == NULL) {
        item.value = strchr(arguments->items[index], '\0');
        item.role = GH_SWITCH;
    }
    add_item(line, &item);
    return item.index;
}

static size_t read_flags(struct gh_line *line, const struct strings *arguments, size_t index)
{
    const char *const argument = arguments->items[index];
    struct gh_item item = {0};
    if (argument[1] == '-') {
        const struct bytes name = {argument + 2, strcspn(argument + 2, "=")};
        const char *const joined =
            name.data[name.length] == '=' ? &name.data[name.length + 1] : NULL;
        return find_flag(line, name, '\0', &item) ? add_flag(line, item, arguments, index, joined)
                                                  : index;
    }
    for (const char *letter = argument + 1; *letter != '\0'; letter++) {
        if (!find_flag(line, (struct bytes){0}, *letter, &item)) {
            continue;
        }
        if (letter[1] == '=' && letter[2] != '\0') {
            return add_flag(line, item, arguments, index, letter + 2);
        }
        if (item.role != GH_SWITCH) {
            return add_flag(line, item, arguments, index, letter[1] != '\0' ? letter + 1 : NULL);
        }
        if (gh_line_find(line, item.name) == NULL) {
            add_flag(line, item, arguments, index, NULL);
        }
    }
    return index;
}

/* Some releases of gh take a value that is spelled like the command's word for that word, and then
 * read later values as flags. No command has a slash. */
size_t gh_skip_repository(const struct strings *arguments, size_t index)
{
    while (index < arguments->count) {
        const char *const argument = arguments->items[index];
        const size_t last =
            index + (strcmp(argument, "-R") == 0 || strcmp(argument, "--repo") == 0);
        const bool names_one = last > index || text_starts_with(argument, "-R") ||
                               text_starts_with(argument, "--repo=");
        if (!names_one || last == arguments->count || strchr(arguments->items[last], '/') == NULL) {
            break;
        }
        index = last + 1;
    }
    return index;
}

/* Whether the row's words are at `places`. Sets *count to how many words it has. */
static bool row_fits(const struct gh_command *row, const struct strings *arguments,
                     const size_t *places, size_t *count)
{
    *count = 0;
    for (const char *word = row->words; *word != '\0'; word += *word == ' ') {
        const struct bytes patterns = {word, strcspn(word, " ")};
        const size_t place = *count < WORDS_MAX ? places[(*count)++] : arguments->count;
        if (place >= arguments->count || !pattern_word_matches(patterns, arguments->items[place])) {
            return false;
        }
        word += patterns.length;
    }
    return row->flags != NULL || arguments->count == *count;
}

static void settle_last_file(struct gh_line *line)
{
    for (size_t index = line->count; index > 0; index--) {
        if (line->items[index - 1].name[0] == '\0') {
            line->items[index - 1].role = GH_FILE;
            return;
        }
    }
}

struct gh_line gh_parse(const struct strings *arguments)
{
    size_t places[WORDS_MAX];
    for (size_t word = 0; word < WORDS_MAX; word++) {
        places[word] = gh_skip_repository(arguments, word > 0 ? places[word - 1] + 1 : 0);
    }
    struct gh_line line = {.command = gh_commands, .first_word = places[0]};
    size_t words = 0;
    while (line.command->words != NULL && !row_fits(line.command, arguments, places, &words)) {
        line.command++;
    }
    if (line.command->words == NULL) {
        line.command = NULL;
        return line;
    }
    const char *roles = line.command->operands != NULL ? line.command->operands : "=";
    bool flags_ended = false;
    size_t word = 0;
    for (size_t index = 0; index < arguments->count; index++) {
        const char *const argument = arguments->items[index];
        if (word < words && index == places[word]) {
            word++;
            continue;
        }
        if (flags_ended || argument[0] != '-' || argument[1] == '\0') {
            /* `gh attestation` takes the address of an image in place of a file. */
            const bool is_image = text_starts_with(line.command->words, "attestation") &&
                                  text_starts_with(argument, "oci://");
            const enum gh_role role = is_image ? GH_SELECTOR : (enum gh_role)roles[0];
            add_item(&line, &(struct gh_item){"", role, index, argument, false});
            roles += roles[1] != '\0';
        } else if (strcmp(argument, "--") == 0) {
            flags_ended = true;
        } else {
            index = read_flags(&line, arguments, index);
        }
    }
    if (strchr(roles, GH_LAST_FILE) != NULL) {
        settle_last_file(&line);
    }
    return line;
}

void gh_line_free(struct gh_line *line)
{
    free(line->items);
    *line = (struct gh_line){0};
}

const struct gh_item *gh_line_find(const struct gh_line *line, const char *name)
{
    for (size_t index = line->count; index > 0; index--) {
        if (strcmp(line->items[index - 1].name, name) == 0) {
            return &line->items[index - 1];
        }
    }
    return NULL;
}

struct bytes gh_item_path(const struct gh_item *item)
{
    const char *const value = item->value;
    const char *const equals = strchr(value, '=');
    switch (item->role) {
    case GH_FILE:
    case GH_FOLDER:
    case GH_WORKTREE:
        return bytes_of_text(value);
    case GH_OUTPUT:
        return bytes_of_text(strcmp(value, "-") != 0 ? value : "");
    case GH_ASSET:
    case GH_ATTACHMENT:
        return (struct bytes){value, value[0] != '\0' ? 1 + strcspn(value + 1, "#") : 0};
    case GH_FIELD:
        return bytes_of_text(equals != NULL && equals[1] == '@' ? equals + 2 : "");
    default:
        return bytes_of_text("");
    }
}

bool gh_line_is_set(const struct gh_line *line, const char *name)
{
    const struct gh_item *const item = gh_line_find(line, name);
    return item != NULL && strspn(item->value, "fF0") == 0;
}

bool gh_line_checks_out(const struct gh_line *line)
{
    return line->command != NULL &&
           (text_starts_with(line->command->words, "pr checkout") ||
            gh_line_find(line, "checkout") != NULL || gh_line_find(line, "worktree") != NULL);
}
