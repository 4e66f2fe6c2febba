/* What git in the sandbox sends to the host. The input is a byte that picks the remote helper or
 * the signer, and then all that this one reads. The user refuses every question. So the host's git
 * only fetches objects by name and advances branches under agent/, and the key only signs a commit
 * or a tag. */
#include "tests/fuzz/fuzz.h"

#include "host/base/text/pattern.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "runtime/base/io.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "tests/unit/core_rig.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define URL "git://127.0.0.1/remote.git"
#define OBJECT "([0-9a-f]{40}|[0-9a-f]{64})"
#define TIP "1111111111111111111111111111111111111111"

static struct bytes sent;
static int source = -1;
static bool has_asked;

int fake_git_run(const char *const *arguments, struct git_streams streams);
int fake_git_run_program(const char *path, const char *const *arguments,
                         struct git_streams streams);
bool fake_git_lines(const char *const *arguments, struct strings *lines);
bool fake_git_lines_for_input(const char *const *arguments, struct bytes input,
                              struct strings *lines);
int fake_handover_input(void);
bool fake_frame_send_words(int socket, enum frame_kind kind, const char *const *words);
int fake_frame_receive_stream(int socket, struct frame_sink *sink);

static void check_push(const char *const *arguments, struct buffer *outcomes)
{
    REQUIRE(!has_asked);
    for (; strcmp(*arguments, URL) != 0; arguments++) {
        REQUIRE(!text_starts_with(*arguments, "--push-option"));
    }
    while (*++arguments != NULL) {
        if (pattern_text_matches("^--force-with-lease=refs/heads/agent/[^: ]+:" TIP "$", *arguments,
                                 false)) {
            continue;
        }
        REQUIRE(pattern_text_matches("^" OBJECT ":refs/heads/agent/[^: ]+$", *arguments, false));
        REQUIRE(strstr(*arguments, "..") == NULL && (*arguments)[strspn(*arguments, "0")] != ':');
        buffer_printf(outcomes, "error %s %s\n", strchr(*arguments, ':') + 1, *arguments);
    }
}

int fake_git_run(const char *const *arguments, struct git_streams streams)
{
    if (strcmp(arguments[0], "send-pack") == 0) {
        check_push(arguments, streams.output);
    } else if (strcmp(arguments[0], "ls-remote") == 0 || strcmp(arguments[2], "ls-remote") == 0) {
        buffer_append_text(streams.output, "ref: refs/heads/main\tHEAD\n" TIP "\tHEAD\n" TIP
                                           "\trefs/heads/agent/a\n" TIP "\trefs/tags/v\n");
    } else if (streams.reads_our_input) {
        REQUIRE(strcmp(arguments[2], "index-pack") == 0 &&
                text_starts_with(arguments[5], "--strict"));
    } else if (strcmp(arguments[0], "fetch") == 0 && streams.input.length > 0) {
        char *const refspecs = fuzz_string(streams.input);
        REQUIRE(text_starts_with(refspecs, "+refs/heads*:") ||
                pattern_text_matches("^(" OBJECT "\n|\\+" TIP ":refs/fetched/[0-9a-f]{16}\n)+$",
                                     refspecs, false));
        free(refspecs);
    } else {
        REQUIRE(strcmp(arguments[0], "upload-pack") == 0 && bytes_contain(sent, streams.input));
    }
    return 0;
}

int fake_git_run_program(const char *path, const char *const *arguments, struct git_streams streams)
{
    (void)path;
    (void)arguments;
    char *const payload = fuzz_string(streams.input);
    REQUIRE(bytes_equal(bytes_of_text(payload), sent));
    REQUIRE(text_starts_with(payload, "tree ") ? strstr(payload, "\ncommitter ") != NULL
                                               : strstr(payload, "\ntagger ") != NULL);
    free(payload);
    return 0;
}

/* Only TIP is an ancestor. No text of the caller's is an option. */
bool fake_git_lines(const char *const *arguments, struct strings *lines)
{
    (void)lines;
    REQUIRE(git_is_object_name(arguments[2]) && git_is_object_name(arguments[3]));
    return strcmp(arguments[2], TIP) == 0;
}

bool fake_git_lines_for_input(const char *const *arguments, struct bytes input,
                              struct strings *lines)
{
    char *const objects = fuzz_string(input);
    REQUIRE(strcmp(arguments[0], "rev-list") == 0 &&
            pattern_text_matches("^(\\^?" OBJECT "\n)*$", objects, false));
    strings_add_all(lines, (const char *[]){"2", TIP, NULL});
    free(objects);
    return true;
}

int fake_handover_input(void)
{
    return source;
}

bool fake_frame_send_words(int socket, enum frame_kind kind, const char *const *words)
{
    (void)socket;
    has_asked = kind != FRAME_PUSH || words[1][0] != '\0';
    return true;
}

int fake_frame_receive_stream(int socket, struct frame_sink *sink)
{
    (void)socket;
    (void)sink;
    return has_asked;
}

void fuzz_prepare(void)
{
    struct git_permits permits = {.remote_count = 1};
    struct git_remote *const remote = &permits.remotes[0];
    core_rig_open();
    remote->name = memory_copy_text("origin");
    remote->repository = memory_copy_text("/project/.git");
    strings_add_all(&remote->urls, (const char *[]){URL, URL, NULL});
    strings_extend(&remote->spellings, &remote->urls);
    strings_add(&remote->branches, "agent/*");
    char *const mirror = mirror_path(core_rig.folder, URL);
    char *const pinned = text_format("%s/pinned.config", mirror);
    char *const own = text_format("%s/config", mirror);
    REQUIRE(git_permits_save(core_rig.folder, &permits) == NULL && io_make_folders(mirror, 0700));
    fuzz_save(pinned, bytes_of_text(""));
    fuzz_save(own, bytes_of_text(""));
    REQUIRE(dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) == STDOUT_FILENO);
    git_permits_free(&permits);
    free(own);
    free(pinned);
    free(mirror);
}

void fuzz_one(struct bytes input)
{
    const unsigned part = fuzz_byte(&input) % 2;
    int here = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct strings words = {0};
    strings_take(&words, text_format("%s/stage", core_rig.folder));
    strings_add_all(&words, (const char *[]){"git", core_rig.folder, "origin", URL, NULL});
    sent = input;
    source = fuzz_source(input);
    REQUIRE(dup2(source, STDIN_FILENO) == STDIN_FILENO);
    if (part == 0) {
        git_helper_main(words.items);
        removal_remove(AT_FDCWD, words.items[0]);
    } else {
        git_signer_main(words.items);
    }
    /* The helper enters its mirror, and libFuzzer's paths are relative. */
    REQUIRE(fchdir(here) == 0);
    io_close(&here);
    io_close(&source);
    strings_free(&words);
}
