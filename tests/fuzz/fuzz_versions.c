/* A project's version files. The input is a byte that picks a file, and then its text. Whatever
 * that says, only a version that the manager has is chosen, and a byte order mark and CRLF change
 * nothing. */
#include "tests/fuzz/fuzz.h"

#include "host/layers/project/versions.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "tests/unit/core_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const installed[] = {"20.11.1", "22.3.0"};

static const struct file {
    const char *name;
    const char *store;
} files[] = {
    {".nvmrc", "nvm/versions/node"},        {".tool-versions", "asdf/installs/nodejs"},
    {"mise.toml", "mise/installs/node"},    {"package.json", "volta/tools/image/node"},
    {".venv/pyvenv.cfg", "pyenv/versions"},
};

static char *root;

/* The version, "system" or "". The caller frees it. */
static char *choose(const struct file *file, const char *text)
{
    char *const path = text_format("%s/%s", root, file->name);
    char *const store = text_format("%s/%s", core_rig.folder, file->store);
    fuzz_save(path, bytes_of_text(text));
    struct version_choice choice = versions_choose(store, NULL, root, core_rig.folder);
    REQUIRE(choice.version == NULL || strcmp(choice.version, installed[0]) == 0 ||
            strcmp(choice.version, installed[1]) == 0);
    char *const chosen = memory_copy_text(choice.version != NULL ? choice.version
                                          : choice.wants_system  ? "system"
                                                                 : "");
    REQUIRE(unlink(path) == 0);
    version_choice_free(&choice);
    free(store);
    free(path);
    return chosen;
}

static void make_folder(char *path)
{
    REQUIRE(io_make_folders(path, 0700));
    free(path);
}

void fuzz_prepare(void)
{
    core_rig_open();
    root = text_format("%s/app", core_rig.folder);
    make_folder(text_format("%s/.venv", root));
    for (size_t index = 0; index < COUNT_OF(files) * COUNT_OF(installed); index++) {
        make_folder(text_format("%s/%s/%s/bin", core_rig.folder, files[index / 2].store,
                                installed[index % 2]));
    }
    char *const chosen = choose(&files[0], "20\n");
    REQUIRE(strcmp(chosen, installed[0]) == 0);
    free(chosen);
}

void fuzz_one(struct bytes input)
{
    const struct file *const file = &files[fuzz_byte(&input) % COUNT_OF(files)];
    char *const given = fuzz_string(input);
    char *const saved = fuzz_as_windows_saves(given);
    char *const chosen = choose(file, given);
    char *const chosen_of_saved = choose(file, saved);
    REQUIRE(given[0] == saved[0] || strcmp(chosen, chosen_of_saved) == 0);
    free(chosen_of_saved);
    free(chosen);
    free(saved);
    free(given);
}
