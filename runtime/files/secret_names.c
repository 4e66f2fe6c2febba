#include "runtime/files/secret_names.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const secret_whole_patterns[] = {
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    "*.env",
    ".envrc",
    ".envrc.*",
    ".dev.vars",
    ".dev.vars.*",
    "*.pem",
    "*.key",
    "*.cert",
    "*.pfx",
    "*.p12",
    "*.p8",
    "*.ppk",
    "*.jks",
    "*.keystore",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    ".vault-token",
    ".env *",
    "id_rsa_*",
    "id_rsa-*",
    "id_ed25519_*",
    "id_ed25519-*",
    "_netrc",
    ".htpasswd",
    ".my.cnf",
    ".s3cfg",
    ".secrets",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account.json",
    "serviceAccountKey.json",
    "kubeconfig",
    NULL,
};

const char *const secret_lines_patterns[] = {".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf", NULL};

static const char *const examples[] = {
    "*.example",   "*.sample",   "*.template",   "*.dist",     "*.tpl", "*.pub",
    "example.env", "sample.env", "template.env", "cacert.pem", NULL,
};

/* What editors and people append to the name of a copy. */
static const char *const copy_endings[] = {"~",     "#",    ".bak", ".backup", ".old", ".orig",
                                           ".save", ".swp", ".swo", ".tmp",    NULL};

/* Only the name counts, since a command could put a marker such as pyvenv.cfg in any folder. The
 * folders of build output are not here, because builds copy secrets into them. */
static const char *const exempt_folders[] = {
    ".git",
    ".sonbal",
    "node_modules",
    "bower_components",
    ".pnpm-store",
    "site-packages",
    "dist-packages",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    ".pixi",
    "__pycache__",
    "vendor",
    NULL,
};

/* A pattern has at most one `*`, at its start or its end. This runs for every name in a project,
 * where fnmatch would take longer than reading the folders does. */
static bool fits(const char *pattern, const char *name, size_t length)
{
    const size_t size = strlen(pattern);
    if (pattern[0] == '*') {
        return length >= size - 1 &&
               strncasecmp(name + length - (size - 1), pattern + 1, size - 1) == 0;
    }
    return pattern[size - 1] == '*' ? length >= size && strncasecmp(name, pattern, size - 1) == 0
                                    : length == size && strncasecmp(name, pattern, size) == 0;
}

static bool fits_any(const char *const *patterns, const char *name, size_t length)
{
    while (*patterns != NULL && !fits(*patterns, name, length)) {
        patterns++;
    }
    return *patterns != NULL;
}

static enum secret_kind kind_of(const char *name, size_t length)
{
    if (fits_any(secret_whole_patterns, name, length)) {
        return fits_any(examples, name, length) ? SECRET_NONE : SECRET_WHOLE;
    }
    return fits_any(secret_lines_patterns, name, length) ? SECRET_LINES : SECRET_NONE;
}

enum secret_kind secret_kind_of_name(const char *name)
{
    const size_t length = strlen(name);
    for (const char *const *ending = copy_endings; *ending != NULL; ending++) {
        const size_t size = strlen(*ending);
        if (length > size + 1 && strcasecmp(name + length - size, *ending) == 0) {
            /* Emacs and Vim also put a character in front. */
            const bool is_marked = name[0] == '#' || name[0] == '.';
            if (kind_of(name, length - size) != SECRET_NONE ||
                (is_marked && kind_of(name + 1, length - size - 1) != SECRET_NONE)) {
                return SECRET_WHOLE;
            }
        }
    }
    return kind_of(name, length);
}

bool secret_name_is_example(const char *name)
{
    return fits_any(examples, name, strlen(name));
}

bool secret_folder_is_exempt(const char *name)
{
    return fits_any(exempt_folders, name, strlen(name));
}

enum secret_kind secret_kind_of_path(const char *path)
{
    for (const char *slash = NULL; (slash = strchr(path, '/')) != NULL; path = slash + 1) {
        if (fits_any(exempt_folders, path, (size_t)(slash - path))) {
            return SECRET_NONE;
        }
    }
    return secret_kind_of_name(path);
}

bool secret_is_covered(int folder, const char *name)
{
    char target[sizeof SECRET_COVER_TARGET + 1] = "";
    if (readlinkat(folder, name, target, sizeof target - 1) > 0) {
        return strcmp(target, SECRET_COVER_TARGET) == 0;
    }
    /* A copy is mounted from the launcher's tmpfs, which also holds /tmp. */
    struct stat entry;
    struct stat parent;
    struct stat tmp;
    return fstatat(folder, name, &entry, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(entry.st_mode) &&
           fstat(folder, &parent) == 0 && entry.st_dev != parent.st_dev &&
           stat("/tmp", &tmp) == 0 && entry.st_dev == tmp.st_dev;
}
