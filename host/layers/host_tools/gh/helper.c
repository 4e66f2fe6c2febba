#include "host/layers/host_tools/gh/helper.h"

#include "host/base/text/pattern.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "host/layers/host_tools/protocol/handover.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CALLER = STDIN_FILENO, UPLOAD_GIB_MAX = 4, MESSAGE_BYTES_MAX = 64 * 1024, DEPTH_MAX = 16 };

/* Two levels down, so that a download which climbs one still lands in nothing that is run. */
#define WORKING_FOLDER "work/here"
#define UP "../../"
#define OUTPUT_FILE "output"

/* Where the caller wants what gh leaves in its working folder. */
static struct {
    char *folder;
    char *file;
    const char *if_present;
} destination;

static uint64_t upload_room = (uint64_t)UPLOAD_GIB_MAX << 30;

static int receive_status(void)
{
    struct buffer ignored = {0};
    struct frame_sink sink = {.text = &ignored, .room = MESSAGE_BYTES_MAX};
    const int status = frame_receive_stream(CALLER, &sink);
    buffer_free(&ignored);
    return status >= 0 ? status : EXIT_FAILURE;
}

/* The copy keeps the file's name, which an asset or a gist takes. gh finds an attachment in the
 * body by its path, so that keeps all of its path, if it stays inside the working folder. */
static char *place_of_copy(const struct gh_item *item, const char *path)
{
    const bool keeps_path =
        item->role == GH_ATTACHMENT && !pattern_text_matches("^/|(^|/)\\.\\.(/|$)", path, true);
    return keeps_path ? text_format("./%s", path)
                      : text_format(UP "files/%zu/%s", item->index, path_last_name(path));
}

static int fetch_file(const char *path, const char *copy)
{
    char *const folder = path_parent(copy);
    struct frame_sink sink = {.file = -1, .room = upload_room};
    if (io_make_folders(folder, 0700)) {
        sink.file = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    }
    sink.error = sink.file < 0 ? errno : 0;
    int status = frame_send_words(CALLER, FRAME_READ, (const char *[]){path, NULL})
                     ? frame_receive_stream(CALLER, &sink)
                     : -1;
    if (status < 0 || (status == 0 && sink.error != 0)) {
        log_error("cannot hand %s to gh: %s; a call takes files of up to %d GiB in all, if the "
                  "host has room",
                  path, strerror(sink.error != 0 ? sink.error : EPIPE), UPLOAD_GIB_MAX);
        status = EXIT_FAILURE;
    }
    upload_room = sink.room;
    io_close(&sink.file);
    free(folder);
    return status;
}

/* If the item has a path, sets `replaced` to its argument with one in the private folder. */
static int stage_item(const struct gh_item *item, const char *argument, char **replaced)
{
    const struct bytes span = gh_item_path(item);
    /* gh reads its own standard input, which is the caller's, for a file named "-". */
    const bool is_input = span.length == 1 && span.data[0] == '-' &&
                          (item->role == GH_FILE || item->role == GH_FIELD);
    if (span.length == 0 || is_input) {
        return 0;
    }
    char *const path = text_format("%.*s", (int)span.length, span.data);
    char *ours = NULL;
    int status = 0;
    if (item->role == GH_FOLDER || item->role == GH_OUTPUT) {
        char **const place = item->role == GH_FOLDER ? &destination.folder : &destination.file;
        free(*place);
        *place = memory_copy_text(path);
        ours = memory_copy_text(item->role == GH_FOLDER ? "." : OUTPUT_FILE);
        frame_send_words(CALLER, FRAME_PLACE, (const char *[]){path, NULL});
        status = receive_status();
    } else if (item->role == GH_WORKTREE) {
        ours = memory_copy_text(GH_WORKTREE_NAME);
        frame_send_words(CALLER, FRAME_PLACE, (const char *[]){path, NULL});
        status = receive_status();
        /* gh starts some of its git there. */
        const bool ready =
            io_make_folders(ours, 0700) && setenv(GH_WORKTREE_VARIABLE, path, 1) == 0;
        status = ready ? status : EXIT_FAILURE;
    } else {
        ours = place_of_copy(item, path);
        status = fetch_file(path, ours);
    }
    free(*replaced);
    *replaced = text_format("%.*s%s%s", (int)(span.data - argument), argument, ours,
                            span.data + span.length);
    free(ours);
    free(path);
    return status;
}

static int deliver(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)walk;
    if (kind != FTW_F || !S_ISREG(status->st_mode)) {
        return 0;
    }
    char *const target =
        destination.file != NULL && strcmp(path, "./" OUTPUT_FILE) == 0
            ? memory_copy_text(destination.file)
            : text_format("%s%s", destination.folder != NULL ? destination.folder : ".", path + 1);
    const char *const words[] = {target, destination.if_present, NULL};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool sent = file >= 0 && frame_send_words(CALLER, FRAME_WRITE, words) &&
                      frame_send_file(CALLER, FRAME_OUTPUT, file) && frame_send_status(CALLER, 0);
    if (!sent) {
        log_error("cannot pass on the download %s: %s; try again", target, strerror(errno));
    }
    io_close(&file);
    free(target);
    return sent ? receive_status() : EXIT_FAILURE;
}

static bool enter_stage(const char *stage, bool may_fetch)
{
    char *const image = system_image_path(getpid());
    char *const path = text_format("%s/bin:%s", stage, getenv("PATH"));
    errno = EINVAL;
    const bool entered = image != NULL && strchr(stage, ':') == NULL && mkdir(stage, 0700) == 0 &&
                         chdir(stage) == 0 && mkdir("bin", 0700) == 0 &&
                         symlink(image, "bin/git") == 0 && access("bin/git", X_OK) == 0 &&
                         io_make_folders(WORKING_FOLDER, 0700) && chdir(WORKING_FOLDER) == 0 &&
                         setenv("PATH", path, 1) == 0 && setenv(GH_STAGE_VARIABLE, stage, 1) == 0 &&
                         (!may_fetch || setenv(GH_FETCH_VARIABLE, "1", 1) == 0);
    if (!entered) {
        log_error("%s: cannot make a folder for gh: %s; the state folder needs room, and no colon "
                  "in its path",
                  stage, strerror(errno));
    }
    free(path);
    free(image);
    return entered;
}

static int run_gh(const struct strings *command)
{
    const int status = spawn_and_wait((struct spawn_spec){
        .path = command->items[0],
        .arguments = command->items,
        .descriptors = {handover_input(), STDOUT_FILENO,
                        STDERR_FILENO, [GH_REQUESTS_DESCRIPTOR] = CALLER},
        .descriptor_count = GH_REQUESTS_DESCRIPTOR + 1,
    });
    if (status < 0) {
        log_error("cannot run %s: %s; have the user run `sonbal doctor`", command->items[0],
                  strerror(errno));
    }
    return status >= 0 ? status : STATUS_REFUSED;
}

int gh_helper_main(char **arguments)
{
    struct strings command = {0};
    strings_add(&command, arguments[1]);
    strings_add_all(&command, (const char *const *)arguments + 2);
    const struct strings original = {arguments + 2, command.count - 1};
    struct gh_line line = gh_parse(&original);
    destination.if_present = gh_line_is_set(&line, "skip-existing") ? "skip-existing"
                             : gh_line_is_set(&line, "clobber")     ? "clobber"
                                                                    : "";
    int status = enter_stage(arguments[0], gh_line_checks_out(&line)) ? 0 : EXIT_FAILURE;
    for (size_t index = 0; status == 0 && index < line.count; index++) {
        const struct gh_item *const item = &line.items[index];
        status = stage_item(item, original.items[item->index], &command.items[item->index + 1]);
    }
    status = status == 0 ? run_gh(&command) : status;
    /* A command with attachments downloads nothing, and its working folder holds their copies. */
    const bool downloads = gh_line_find(&line, "attach") == NULL;
    status = status == 0 && downloads ? nftw(".", deliver, DEPTH_MAX, FTW_PHYS) : status;
    gh_line_free(&line);
    strings_free(&command);
    return status >= 0 ? status : EXIT_FAILURE;
}
