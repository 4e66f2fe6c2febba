#include "runtime/egress/survey.h"

#include "runtime/base/io.h"
#include "runtime/system/sockets.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

/* Lists that block advertisers make the file large. */
enum { HOSTS_BYTES_MAX = 16 * 1024 * 1024 };

static bool line_makes_local(char *line, const char *name)
{
    static const char blanks[] = " \t\r";
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    const char *word = strtok_r(line, blanks, &rest);
    if (word == NULL || (strcmp(word, "127.0.0.1") != 0 && strcmp(word, "::1") != 0)) {
        return false;
    }
    while ((word = strtok_r(NULL, blanks, &rest)) != NULL && strcasecmp(word, name) != 0) {
    }
    return word != NULL;
}

/* getaddrinfo would ask a name server about a name that the file lacks. */
static bool hosts_file_makes_local(const char *name)
{
    struct buffer text = {0};
    bool found = false;
    if (io_read_file(AT_FDCWD, "/etc/hosts", 0, HOSTS_BYTES_MAX, &text)) {
        for (char *rest = text.data; !found && rest != NULL;) {
            found = line_makes_local(strsep(&rest, "\n"), name);
        }
    }
    buffer_free(&text);
    return found;
}

static pid_t find_owner(const struct survey *survey)
{
    uint64_t inode = 0;
    for (size_t index = 0; survey->command_count > 1 && index < survey->command_count; index++) {
        const pid_t command = survey->commands[index];
        inode = inode != 0 ? inode
                           : system_find_connecting_socket(command, survey->client_port,
                                                           survey->target.port);
        if (inode != 0 && system_find_socket_holder(command, inode).process != 0) {
            return command;
        }
    }
    return survey->command_count > 0 ? survey->commands[0] : 0;
}

void survey_run(struct survey *survey)
{
    const struct endpoint *const target = &survey->target;
    survey->owner = find_owner(survey);
    survey->is_local = !target->is_address &&
                       (endpoint_is_localhost(target) || hosts_file_makes_local(target->host));
    survey->host_listens = survey->is_local && system_listens_on(target->port);
}
