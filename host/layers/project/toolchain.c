#include "host/layers/project/toolchain.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/text.h"
#include "runtime/files/helper.h"
#include "runtime/files/operation.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WISH_BYTES = 128, WISH_FILE_BYTES = 4096, ALIAS_HOPS_MAX = 4 };

/* Paths are from the home folder. */
struct manager {
    enum kind kind;
    const char *name;
    const char *versions;     /* Holds a folder for each version. */
    const char *project_file; /* Names the project's version. */
    const char *default_file; /* Names the user's. */
    const char *aliases;      /* Holds a file for each other name of a version; optional. */
};

static const struct manager managers[] = {
    {KIND_PYTHON, "pyenv", ".pyenv/versions", ".python-version", ".pyenv/version", NULL},
    {KIND_NODE, "nvm", ".nvm/versions/node", ".nvmrc", ".nvm/alias/default", ".nvm/alias"},
    {KIND_NODE, "nvm", ".config/nvm/versions/node", ".nvmrc", ".config/nvm/alias/default",
     ".config/nvm/alias"},
};

struct wish {
    char text[WISH_BYTES];
};

/* The first word outside comments, or nothing. Closes the file, which may be -1. */
static struct wish take_wish(int file)
{
    static const char space[] = "\xEF\xBB\xBF \t\r\n";
    struct wish wish = {""};
    char text[WISH_FILE_BYTES] = "";
    if (file >= 0 && read(file, text, sizeof text - 1) > 0) {
        const char *word = text + strspn(text, space);
        while (*word == '#') {
            word += strcspn(word, "\r\n");
            word += strspn(word, space);
        }
        memcpy(wish.text, word, size_min(strcspn(word, " \t\r\n#"), sizeof wish.text - 1));
    }
    io_close(&file);
    return wish;
}

static struct wish read_users_wish(const char *name)
{
    char *const path = text_format("%s/%s", folders()->home, name);
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    free(path);
    return take_wish(file);
}

static struct wish follow_aliases(const struct manager *manager, struct wish wish)
{
    for (int hop = 0; manager->aliases != NULL && hop < ALIAS_HOPS_MAX; hop++) {
        char *const name = text_format("%s/%s", manager->aliases, wish.text);
        const struct wish next =
            strstr(name, "..") == NULL ? read_users_wish(name) : (struct wish){""};
        wish = next.text[0] != '\0' ? next : wish;
        free(name);
    }
    return wish;
}

/* "20" is satisfied by v20.11.1, and not by v200.0.0. */
static bool satisfies(const char *version, const char *wish)
{
    version += version[0] == 'v';
    wish += wish[0] == 'v';
    const char *const rest = text_starts_with(version, wish) ? version + strlen(wish) : "x";
    return wish[0] == '\0' ? isdigit((unsigned char)version[0]) != 0
                           : *rest == '\0' || *rest == '.';
}

static const char *newest(const struct strings *versions, const char *wish)
{
    const char *best = NULL;
    for (size_t index = 0; index < versions->count; index++) {
        const char *const version = versions->items[index];
        if (satisfies(version, wish) && (best == NULL || strverscmp(version, best) > 0)) {
            best = version;
        }
    }
    return best;
}

static void find_managed(const struct manager *manager, const char *root,
                         struct toolchain *toolchain)
{
    char *const folder = text_format("%s/%s", folders()->home, manager->versions);
    struct strings versions = {0};
    locked_file_list(folder, &versions);
    const struct wish asked = take_wish(file_open_in(root, manager->project_file));
    const struct wish wishes[] = {
        follow_aliases(manager, asked),
        follow_aliases(manager, read_users_wish(manager->default_file)),
    };
    const char *version = NULL;
    bool wants_system = false;
    for (size_t index = 0; index < COUNT_OF(wishes) && version == NULL && !wants_system; index++) {
        wants_system = strcmp(wishes[index].text, "system") == 0;
        version = wishes[index].text[0] != '\0' ? newest(&versions, wishes[index].text) : NULL;
    }
    version = version != NULL || wants_system ? version : newest(&versions, "");
    if (version != NULL) {
        toolchain->programs = text_format("%s/%s/bin", folder, version);
        strings_add(&toolchain->folders, folder);
    }
    if (version != NULL && isdigit((unsigned char)wishes[0].text[wishes[0].text[0] == 'v']) &&
        !satisfies(version, wishes[0].text)) {
        toolchain->warning =
            text_format("%s asks for %s, which is not installed, so commands get %s; install it "
                        "with %s",
                        manager->project_file, asked.text, version, manager->name);
    }
    strings_free(&versions);
    free(folder);
}

struct toolchain toolchain_find(enum kind kind, const char *root)
{
    const char *const home = folders()->home;
    struct toolchain toolchain = {0};
    for (size_t index = 0; index < COUNT_OF(managers) && toolchain.programs == NULL; index++) {
        if (managers[index].kind == kind) {
            find_managed(&managers[index], root, &toolchain);
        }
    }
    /* rustup picks the version itself. The rest of ~/.cargo holds the user's registry token. */
    if (kind == KIND_RUST && kind_has_file(home, ".rustup") && kind_has_file(home, ".cargo/bin")) {
        toolchain.programs = text_format("%s/.cargo/bin", home);
        strings_take(&toolchain.folders, text_format("%s/.rustup", home));
        strings_add(&toolchain.folders, toolchain.programs);
    }
    /* Go's own installer puts it where every sandbox can read, but off the usual PATH. */
    if (kind == KIND_GO && kind_has_file("/usr/local/go", "bin")) {
        toolchain.programs = memory_copy_text("/usr/local/go/bin");
    }
    return toolchain;
}

void toolchain_free(struct toolchain *toolchain)
{
    free(toolchain->programs);
    free(toolchain->warning);
    strings_free(&toolchain->folders);
}
