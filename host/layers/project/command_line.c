#include "host/layers/project/command_line.h"

#include "host/base/config/settings.h"
#include "host/layers/project/split.h"
#include "runtime/base/text.h"

#include <string.h>

enum { LINE_INDEX = 2 };

void command_line_set(struct work *work, const char *line)
{
    strings_add_all(&work->arguments, (const char *const[]){"bash", "-c", NULL});
    /* bash would take a line that starts with one of these for its own option. */
    strings_take(&work->arguments,
                 text_format("%s%s", line[0] == '-' || line[0] == '+' ? " " : "", line));
    work->options.resolution = RESOLUTION_SEARCH_PATH;
    work->is_shell_line = true;
}

static char *check_assignments(const struct strings *assignments)
{
    for (size_t index = 0; index < assignments->count; index++) {
        const char *const word = assignments->items[index];
        if (text_starts_with(word, "PATH=") || text_starts_with(word, "LD_")) {
            return text_format("it sets %.*s, which decides what runs; leave that out",
                               (int)strcspn(word, "="), word);
        }
    }
    return NULL;
}

char *command_line_split(struct work *work)
{
    struct strings assignments = {0};
    struct strings words = {0};
    char *problem = split_command(work->arguments.items[LINE_INDEX], &assignments, &words);
    problem = problem != NULL ? problem : check_assignments(&assignments);
    if (problem == NULL) {
        environment_apply(&work->environment, &assignments);
        strings_free(&work->arguments);
        strings_extend(&work->arguments, &words);
        work->is_shell_line = false;
    }
    strings_free(&assignments);
    strings_free(&words);
    return problem;
}
