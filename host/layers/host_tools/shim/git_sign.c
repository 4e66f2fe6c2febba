/* Stands in for gpg or ssh-keygen as git calls them, and has the host sign. */
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/shim/shim.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGES_BYTES_MAX = 64 * 1024 };

/* git reads the signer's messages, and may drop them. So those of a failure go where git's own do.
 */
static int ask_host(const char *key, struct buffer *signature)
{
    FILE *const kept = tmpfile();
    int own = kept != NULL ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    const bool keeps = own >= 0 && dup2(fileno(kept), STDERR_FILENO) >= 0;
    const int status =
        shim_converse(FRAME_CALL, (const char *[]){GIT_SIGN_SHIM, "", "", key, NULL}, signature);
    struct buffer messages = {0};
    if (keeps && dup2(own, STDERR_FILENO) >= 0 && lseek(fileno(kept), 0, SEEK_SET) == 0) {
        io_read_all(fileno(kept), MESSAGES_BYTES_MAX, &messages);
    }
    char *const path = text_format("/proc/%ld/fd/2", (long)getppid());
    int gits = status != 0 ? open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC) : -1;
    io_write_all(gits >= 0 ? gits : STDERR_FILENO, messages.data, messages.length);
    io_close(&gits);
    io_close(&own);
    free(path);
    buffer_free(&messages);
    if (kept != NULL) {
        fclose(kept);
    }
    return status;
}

static bool is_tag(int file)
{
    char start[sizeof "object "] = "";
    return pread(file, start, sizeof start - 1, 0) > 0 && strcmp(start, "object ") == 0;
}

/* ssh-keygen signs a file, and leaves the signature beside it. git puts a literal key in a file. */
static int sign_file(const char *key, const char *path)
{
    struct buffer signature = {0};
    char *const beside = text_format("%s.sig", path);
    const bool is_literal = text_starts_with(path_last_name(key), ".git_signing_key_tmp");
    int input = open(path, O_RDONLY | O_CLOEXEC);
    int status = input >= 0 && dup2(input, STDIN_FILENO) >= 0
                     ? ask_host(is_literal ? GIT_LITERAL_KEY_FILE : key, &signature)
                     : -1;
    int output = status == 0 ? open(beside, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (status < 0 || (status == 0 && !io_write_all(output, signature.data, signature.length))) {
        log_error("cannot sign %s: %s; check that its folder has room", path, strerror(errno));
        status = EXIT_FAILURE;
    }
    /* git 2.39 makes an unsigned tag if the signer fails, and fails if it only finds no file. */
    status = output < 0 && is_tag(input) ? EXIT_SUCCESS : status;
    io_close(&output);
    io_close(&input);
    free(beside);
    buffer_free(&signature);
    return status;
}

int shim_sign_for_git(char **arguments)
{
    struct strings words = {0};
    strings_add_all(&words, (const char *const *)arguments + 1);
    const bool is_ssh = words.count > 0 && strcmp(words.items[0], "-Y") == 0;
    int status = STATUS_REFUSED;
    /* These are "-Y sign -n git -f KEY [-U] FILE" and "--status-fd=2 -bsau KEY". */
    if (is_ssh && words.count >= 7 && strcmp(words.items[1], "sign") == 0 &&
        strcmp(words.items[3], "git") == 0) {
        status = sign_file(words.items[5], words.items[words.count - 1]);
    } else if (words.count == 3 && strcmp(words.items[1], "-bsau") == 0) {
        status = ask_host(words.items[2], NULL);
    } else {
        /* git verifies through the same program, which takes no secret. */
        char program[] = "ssh-keygen";
        arguments[0] = is_ssh ? program : strcpy(program, "gpg");
        execvp(program, arguments);
        log_error("cannot run %s: %s; install it", program, strerror(errno));
    }
    strings_free(&words);
    return status;
}
