#include "host/cli/service/service.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/cli/service/key.h"
#include "host/cli/service/supervisor.h"
#include "host/cli/service/trust.h"
#include "host/core/connectors/credential.h"
#include "host/core/connectors/library.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct command_option service_options[] = {
    {"service", NULL, "start only if commands cannot change the set-up", false},
    {"supervise", NULL, "after a crash, end what is left and restart", false},
    {0},
};

static bool trust_and_free(char *path)
{
    const bool trusted = trust_path(path);
    free(path);
    return trusted;
}

static bool trust_code(const struct strings *wanted)
{
    char *const executable = system_executable_path();
    if (executable == NULL) {
        log_error("the running executable was removed or replaced; start the service again");
        return false;
    }
    bool trusted = trust_and_free(executable);
    for (size_t index = 0; trusted && index < wanted->count; index++) {
        trusted = trust_and_free(library_path(wanted->items[index]));
    }
    return trusted;
}

/* Whoever can add a certificate to ca_file can pose as the tunnel. Other faults in the file are the
 * connector's to report. */
static bool trust_authorities(void)
{
    char *const path = folders_config_file("openai");
    struct document document;
    const char *name = NULL;
    bool trusted = true;
    if (document_load(&document, path) &&
        document_text(&document, document.root, "ca_file", &name) && name != NULL) {
        trusted = trust_and_free(folders_resolve_setting(path, name));
    }
    document_free(&document);
    free(path);
    return trusted;
}

/* Programs outside the service obey files in an account's home, whatever HOME says: daemon(8) sets
 * LD_PRELOAD from .login_conf, mail runs .forward, and sshd admits whom .ssh names. */
static bool trust_account(void)
{
    if (geteuid() == 0) {
        log_error("commands that run as root can read any key and change any file; start the "
                  "service as another user");
        return false;
    }
    const struct passwd *const account = getpwuid(geteuid());
    if (account != NULL && strcmp(account->pw_dir, "/nonexistent") != 0) {
        log_error("%s: files in the home of the account %s can start programs outside the service; "
                  "change that home to /nonexistent, and give commands theirs in HOME",
                  account->pw_dir, account->pw_name);
        return false;
    }
    return true;
}

/* Commands could make a missing folder in their home, so such a folder is never searched. */
static bool trust_settings(void)
{
    folders_search_existing();
    bool trusted = true;
    for (size_t index = 0; trusted && index < folders()->searched.count; index++) {
        trusted = trust_folder(folders()->searched.items[index], ".json");
    }
    return trusted;
}

static bool is_safe(const struct strings *wanted)
{
    const bool has_key =
        strings_contain(wanted, "openai") || fcntl(CREDENTIAL_DESCRIPTOR, F_GETFD) >= 0;
    return trust_account() && trust_settings() && trust_code(wanted) &&
           (!has_key || (key_check_inherited() && trust_authorities()));
}

/* Commands could read a key that the service's user can open. */
static int check_named_keys(const struct invocation *invocation)
{
    struct strings arguments = {0};
    int status = EXIT_SUCCESS;
    invocation_values(invocation, "credential-file", &arguments);
    for (size_t index = 0; status == EXIT_SUCCESS && index < arguments.count; index++) {
        const char *const path = credential_path_of(arguments.items[index]);
        const int descriptor = credential_descriptor_of(path);
        if (descriptor < 0) {
            status = invocation_reject(invocation,
                                       "commands could read --credential-file, so --service takes "
                                       "the key only on descriptor 3, or as NAME=/dev/fd/NUMBER");
        } else if (!key_check_descriptor(path, descriptor)) {
            status = EXIT_FAILURE;
        }
    }
    strings_free(&arguments);
    return status;
}

int service_begin(const struct invocation *invocation, const struct strings *wanted)
{
    const bool guarded = invocation_value(invocation, "service") != NULL;
    const int status = guarded ? check_named_keys(invocation) : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS) {
        return status;
    }
    if (invocation_value(invocation, "supervise") != NULL) {
        supervise();
    }
    return !guarded || is_safe(wanted) ? EXIT_SUCCESS : EXIT_FAILURE;
}
