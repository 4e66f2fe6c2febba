#include "http/token.h"

#include "net/key_file.h"
#include "net/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RANDOM_BYTES = 32, SHORTEST_SAFE = 16 };

#define CURE_REPLACE "save one random word in it, as `openssl rand -hex 32` prints"

static bool write_random(int descriptor)
{
    unsigned char random[RANDOM_BYTES];
    char line[2 * RANDOM_BYTES + 1];
    bool done = getentropy(random, sizeof random) == 0 &&
                OPENSSL_buf2hexstr_ex(line, sizeof line, NULL, random, sizeof random, '\0') == 1;
    line[sizeof line - 1] = '\n';
    done = done && write(descriptor, line, sizeof line) == sizeof line && fsync(descriptor) == 0;
    explicit_bzero(random, sizeof random);
    explicit_bzero(line, sizeof line);
    return done;
}

struct finding token_create(const char *path)
{
    int error = 0;
    if (access(path, F_OK) != 0) {
        /* Linking a finished draft means that servers which start together agree on one token. */
        struct net_buffer pattern = {.limit = SIZE_MAX};
        net_buffer_format(&pattern, "%s.XXXXXX", path);
        char *const draft = net_copy(net_buffer_bytes(&pattern), pattern.length);
        const int descriptor = mkostemp(draft, O_CLOEXEC);
        if (descriptor < 0 || !write_random(descriptor) ||
            (link(draft, path) != 0 && errno != EEXIST)) {
            error = errno != 0 ? errno : EIO;
        }
        if (descriptor >= 0) {
            unlink(draft);
            close(descriptor);
        }
        free(draft);
        net_buffer_free(&pattern);
    }
    if (error != 0) {
        return finding_make(SONBAL_CHECK_FAILED,
                            "make its folder writable, or name a token with --token-file",
                            "cannot save a token in %s: %s", path, strerror(error));
    }
    return finding_make(SONBAL_CHECK_OK, NULL, "%s exists", path);
}

/* A token that is given by mistake in place of its file's name must not be logged. */
static bool may_be_token(const char *name)
{
    return strlen(name) >= SHORTEST_SAFE;
}

struct finding token_load(struct token *token, const char *path, struct net_buffer *text)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    const char *const name = strrchr(path, '/');
    if (descriptor < 0 && errno != EACCES && may_be_token(name != NULL ? name + 1 : path)) {
        return finding_make(SONBAL_CHECK_FAILED,
                            "give the path of a file that holds the token, never the token itself",
                            "cannot open the token file (not named here, in case that is the "
                            "token): %s",
                            strerror(errno));
    }
    if (descriptor < 0) {
        return finding_make(SONBAL_CHECK_FAILED,
                            "name a file that this user can read, or name none to have one made",
                            "cannot open the token file %s: %s", path, strerror(errno));
    }
    struct stat status;
    const char *const exposure =
        fstat(descriptor, &status) == 0 ? net_key_file_problem(&status) : "cannot be examined";
    if (exposure != NULL) {
        close(descriptor);
        return finding_make(SONBAL_CHECK_FAILED, net_key_file_cure, "the token file %s %s", path,
                            exposure);
    }
    const char *const problem = net_secret_read(descriptor, text);
    if (problem != NULL) {
        return finding_make(SONBAL_CHECK_FAILED, CURE_REPLACE, "the token file %s %s", path,
                            problem);
    }
    if (SHA256((const unsigned char *)net_buffer_bytes(text), text->length, token->digest) ==
        NULL) {
        return finding_make(SONBAL_CHECK_FAILED, "check OpenSSL's configuration",
                            "OpenSSL has no SHA-256");
    }
    if (text->length < SHORTEST_SAFE) {
        return finding_make(SONBAL_CHECK_WARNING, CURE_REPLACE,
                            "the token in %s is short enough to guess", path);
    }
    return finding_make(SONBAL_CHECK_OK, NULL, "the bearer token is in %s", path);
}

bool token_admits(const struct token *token, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (authorization == NULL || strncasecmp(authorization, scheme, strlen(scheme)) != 0) {
        return false;
    }
    const char *offered = authorization + strlen(scheme);
    offered += strspn(offered, " ");
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)offered, strlen(offered), digest) != NULL &&
           CRYPTO_memcmp(digest, token->digest, sizeof digest) == 0;
}
