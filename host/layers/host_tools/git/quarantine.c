#include "host/layers/host_tools/git/quarantine.h"

#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/process.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PACK_BYTES_MAX "4294967296"

bool quarantine_open(struct quarantine *quarantine, const char *folder)
{
    *quarantine = (struct quarantine){.folder = folder, .packs = text_format("%s/pack", folder)};
    const bool made = io_make_folders(quarantine->packs, 0700);
    if (!made) {
        log_error("%s: %s; make room in the state folder", quarantine->packs, strerror(errno));
    }
    return made;
}

void quarantine_enter(const struct quarantine *quarantine)
{
    if (setenv("GIT_OBJECT_DIRECTORY", quarantine->folder, 1) != 0 ||
        setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects", 1) != 0) {
        memory_exhausted();
    }
}

void quarantine_leave(void)
{
    unsetenv("GIT_OBJECT_DIRECTORY");
    unsetenv("GIT_ALTERNATE_OBJECT_DIRECTORIES");
}

static void sync_files(void *argument)
{
    struct quarantine *const quarantine = argument;
    bool synced = locked_file_list(quarantine->packs, &quarantine->files);
    for (size_t index = 0; synced && index < quarantine->files.count; index++) {
        char *const path = text_format("%s/%s", quarantine->packs, quarantine->files.items[index]);
        int file = open(path, O_RDONLY | O_CLOEXEC);
        synced = file >= 0 && fsync(file) == 0;
        io_close(&file);
        free(path);
    }
    quarantine->is_synced = synced;
}

bool quarantine_receive(struct quarantine *quarantine)
{
    static const char limit[] = "--max-input-size=" PACK_BYTES_MAX;
    char *const strict = mirror_strict_option();
    struct buffer name = {0};
    const bool received =
        git_run((const char *[]){"-c", "core.fsync=none", "index-pack", "--stdin", "--fix-thin",
                                 strict, limit, NULL},
                (struct git_streams){.reads_our_input = true, .output = &name}) == 0;
    quarantine->is_syncing =
        received && uv_thread_create(&quarantine->syncer, sync_files, quarantine) == 0;
    buffer_free(&name);
    free(strict);
    return received;
}

void quarantine_close(struct quarantine *quarantine, bool is_accepted)
{
    quarantine_leave();
    if (quarantine->is_syncing) {
        uv_thread_join(&quarantine->syncer);
    }
    bool is_kept = is_accepted && quarantine->is_synced;
    /* Backwards, so that the index, by which git finds a pack, comes last. */
    for (size_t index = quarantine->files.count; is_kept && index-- > 0;) {
        char *const from = text_format("%s/%s", quarantine->packs, quarantine->files.items[index]);
        char *const to = text_format("objects/pack/%s", quarantine->files.items[index]);
        is_kept = rename(from, to) == 0;
        free(to);
        free(from);
    }
    strings_free(&quarantine->files);
    free(quarantine->packs);
}
