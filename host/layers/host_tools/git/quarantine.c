#include "host/layers/host_tools/git/quarantine.h"

#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/process.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PACK_BYTES_MAX "4294967296"

bool quarantine_create(const char *folder)
{
    char *const packs = text_format("%s/pack", folder);
    const bool made = io_make_folders(packs, 0700);
    if (!made) {
        log_error("%s: %s; make room in the state folder", packs, strerror(errno));
    }
    free(packs);
    return made;
}

void quarantine_enter(const char *folder)
{
    if (setenv("GIT_OBJECT_DIRECTORY", folder, 1) != 0 ||
        setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects", 1) != 0) {
        memory_exhausted();
    }
}

void quarantine_leave(void)
{
    unsetenv("GIT_OBJECT_DIRECTORY");
    unsetenv("GIT_ALTERNATE_OBJECT_DIRECTORIES");
}

bool quarantine_receive(void)
{
    char *const strict = mirror_strict_option();
    struct buffer name = {0};
    const int status = git_run((const char *[]){"index-pack", "--stdin", "--fix-thin", strict,
                                                "--max-input-size=" PACK_BYTES_MAX, NULL},
                               (struct git_streams){.reads_our_input = true, .output = &name});
    buffer_free(&name);
    free(strict);
    return status == 0;
}

void quarantine_release(const char *folder)
{
    char *const packs = text_format("%s/pack", folder);
    struct strings names = {0};
    quarantine_leave();
    bool moved = locked_file_list(packs, &names);
    /* Backwards, so that the index, by which git finds a pack, comes last. */
    for (size_t index = names.count; moved && index-- > 0;) {
        char *const from = text_format("%s/%s", packs, names.items[index]);
        char *const to = text_format("objects/pack/%s", names.items[index]);
        moved = rename(from, to) == 0;
        free(to);
        free(from);
    }
    mirror_merge_packs();
    strings_free(&names);
    free(packs);
}
