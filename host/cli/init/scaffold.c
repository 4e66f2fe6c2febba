#include "host/cli/init/scaffold.h"

#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/cli/init/starter.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char ignore_all[] =
    "# Commands cannot change this folder, so git inside the sandbox would stumble over it.\n"
    "# To share the rules all the same: git add -f " PROJECT_FOLDER "/*.json\n"
    "*\n";

static bool fail(const char *root, const char *name)
{
    const bool in_the_way = errno == ENOTDIR || errno == ELOOP || errno == EMLINK;
    log_error("%s/" PROJECT_FOLDER "%s%s: %s; %s", root, name[0] != '\0' ? "/" : "", name,
              in_the_way ? "this is a link or a file, and must be a folder" : strerror(errno),
              in_the_way
                  ? "remove it"
                  : "make room there or correct the permissions, and run `sonbal init` again");
    return false;
}

static int make_folder(int parent, const char *name)
{
    return mkdirat(parent, name, 0777) == 0 || errno == EEXIST
               ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
               : -1;
}

/* Takes the text. */
static bool make_file(int folder, const char *root, const char *name, char *text)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    const bool kept = file < 0 && errno == EEXIST;
    const bool done =
        kept || (file >= 0 && io_write_all(file, text, strlen(text))) || fail(root, name);
    if (done) {
        terminal_say(TONE_PLAIN, "  %s " PROJECT_FOLDER "/%s", kept ? "kept " : "wrote", name);
    } else if (file >= 0) {
        unlinkat(folder, name, 0);
    }
    io_close(&file);
    free(text);
    return done;
}

static bool fill(int folder, const char *root, struct kinds kinds)
{
    int environment = make_folder(folder, "env");
    if (environment < 0) {
        return fail(root, "env");
    }
    io_close(&environment);
    return make_file(folder, root, "sandbox.json", starter_sandbox()) &&
           make_file(folder, root, "rules.json", starter_rules(kinds)) &&
           make_file(folder, root, ".gitignore", memory_copy_text(ignore_all));
}

bool scaffold_project(const struct root *root, struct kinds kinds)
{
    int top = root_open(root);
    int folder = top >= 0 ? make_folder(top, PROJECT_FOLDER) : -1;
    const bool made = folder >= 0 ? fill(folder, root->path, kinds) : fail(root->path, "");
    io_close(&folder);
    io_close(&top);
    return made;
}
