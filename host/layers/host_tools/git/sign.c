/* Signs a commit or a tag with the user's key, and nothing else. */
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "host/layers/host_tools/protocol/handover.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

#define OBJECT "([0-9a-f]{40}|[0-9a-f]{64})\n"
#define PERSON "[^<>\n]*<[^<>\n]*> [0-9]+ [+-][0-9]{4}\n"
#define COMMIT "tree " OBJECT "(parent " OBJECT ")*author " PERSON "committer " PERSON
#define TAG "object " OBJECT "type (commit|tag|tree|blob)\ntag [^\n]+\ntagger " PERSON

enum { WORD_STAGE, WORD_PROGRAM, WORD_FORMAT, WORD_KEY };
enum { PAYLOAD_BYTES_MAX = 16 * 1024 * 1024, HEADER_BYTES_MAX = 16 * 1024 };

/* Only ASCII decides the form, so a name in any encoding fits in any locale. */
static bool is_commit_or_tag(struct bytes payload)
{
    struct buffer header = {0};
    for (size_t index = 0; index < size_min(payload.length, HEADER_BYTES_MAX); index++) {
        buffer_append(&header, (payload.data[index] & 0x80) != 0 ? "?" : &payload.data[index], 1);
    }
    const bool fits = memchr(payload.data, '\0', payload.length) == NULL &&
                      pattern_text_matches("^(" COMMIT "|" TAG ")", buffer_text(&header), false);
    buffer_free(&header);
    return fits;
}

int git_signer_main(char **arguments)
{
    struct buffer payload = {0};
    int status = STATUS_REFUSED;
    if (!io_read_all(handover_input(), PAYLOAD_BYTES_MAX, &payload) ||
        !is_commit_or_tag(buffer_bytes(&payload))) {
        log_error(
            "the host signs only git's commits and tags, of up to 16 MiB; use `git commit -S` "
            "or `git tag -s`");
    } else {
        const char *const key = arguments[WORD_KEY];
        const char *const for_ssh[] = {"-q", "-Y", "sign", "-n", "git", "-f", key, NULL};
        const char *const for_gpg[] = {"--status-fd=2", "-bsau", key, NULL};
        status = git_run_program(arguments[WORD_PROGRAM],
                                 strcmp(arguments[WORD_FORMAT], "ssh") == 0 ? for_ssh : for_gpg,
                                 (struct git_streams){.input = buffer_bytes(&payload)});
    }
    buffer_free(&payload);
    return status;
}
