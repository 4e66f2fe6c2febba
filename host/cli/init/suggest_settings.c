#include "host/cli/init/suggest_settings.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/text/terminal.h"
#include "host/layers/project/openings.h"
#include "host/layers/project/program_files.h"
#include "host/layers/project/toolchain.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

static void offer_closed(struct offer *offer, const struct policy *policy, const char *what,
                         const struct strings *needs, struct strings *closed)
{
    for (size_t index = 0; index < needs->count; index++) {
        const char *const path = needs->items[index];
        if (!toolchain_has_rule(policy, path) && !path_beneath_any(closed, path)) {
            strings_add(closed, path);
            strings_take(&offer->lines, text_format("read your %s in %s", what, path));
        }
    }
}

static void warn_of_scripts(const struct toolchain *toolchain, const struct policy *policy)
{
    for (size_t index = 0; index < toolchain->scripts.count; index++) {
        char *const cure =
            toolchain_script_cure(toolchain, policy, toolchain->scripts.items[index]);
        if (cure != NULL) {
            log_warning("%s", cure);
        }
        free(cure);
    }
}

static void offer_toolchains(struct offer *offer, const struct setup *setup,
                             const struct policy *policy, const struct carried *user)
{
    struct toolchains toolchains = toolchains_find(setup->root, setup->kinds, policy);
    struct strings closed = {0};
    struct strings git_folders = {0};
    struct strings logins = {0};
    for (size_t index = 0; index < toolchains.warnings.count; index++) {
        log_warning("%s", toolchains.warnings.items[index]);
    }
    for (size_t index = 0; index < toolchains.count; index++) {
        offer_closed(offer, policy, "toolchain", &toolchains.items[index].needs, &closed);
        warn_of_scripts(&toolchains.items[index], policy);
    }
    for (size_t index = 0; index < user->git_folders.count; index++) {
        program_files_add(user, user->git_folders.items[index], &git_folders);
    }
    offer_closed(offer, policy, "git hooks or templates", &git_folders, &closed);
    for (size_t index = 0; index < toolchains.logins.count; index++) {
        const char *const path = toolchains.logins.items[index];
        strings_add_once(&logins, path_beneath_any(&closed, path) ? path : NULL);
    }
    offer_add_rule(offer, "allow", &closed);
    offer_add_rule(offer, "deny", &logins);
    strings_free(&logins);
    strings_free(&git_folders);
    strings_free(&closed);
    toolchains_free(&toolchains);
}

static void name_what_is_left_out(const struct carried *user)
{
    struct buffer names = {0};
    for (size_t index = 0; index < user->logins.count; index++) {
        buffer_printf(&names, "%s%s", index > 0 ? ", " : "", user->logins.items[index]);
    }
    if (names.length > 0) {
        terminal_say(TONE_PLAIN,
                     "Commands get your registry settings. These logins are left out: %s",
                     names.data);
    }
    for (size_t index = 0; index < user->workspaces.count; index++) {
        log_warning("%s", user->workspaces.items[index]);
    }
    for (size_t index = 0; index < user->problems.count; index++) {
        log_warning("%s", user->problems.items[index]);
    }
    buffer_free(&names);
}

/* Whether the mode was chosen for this project or a folder above it, by the user or by the project
 * itself. */
static bool mode_was_chosen(const struct document *document, const char *root,
                            const struct policy *policy)
{
    return openings_mode_is_chosen(document, root) ||
           (policy->network_source != NULL &&
            strncmp(policy->network_source, document->path, strlen(document->path)) != 0);
}

static bool offer_services(struct offer *offer, const struct setup *setup,
                           const struct policy *policy)
{
    bool has_packages = false;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        has_packages = has_packages || (kind != KIND_C && setup->kinds.has[kind]);
    }
    char *const path = folders_config_file("sandbox");
    struct document document;
    const bool loaded = document_load(&document, path);
    if (!loaded) {
        log_error("%s", document.problem);
    } else if (has_packages && policy->network == NETWORK_BLOCKED &&
               !mode_was_chosen(&document, setup->root, policy)) {
        const char *const mode = network_access_names[NETWORK_DEPENDENCIES];
        strings_take(&offer->lines,
                     text_format("reach the common package and source services (%s)", mode));
        json_object_set_new(offer->entry, "networkAccess", json_string(mode));
    }
    document_free(&document);
    free(path);
    return loaded;
}

bool suggest_settings(const struct setup *setup)
{
    const struct policy *const policy = shell_record(setup->root) ? setup_policy(setup) : NULL;
    if (policy == NULL) {
        return false;
    }
    struct carried user = carried_prepare(setup->root, policy);
    struct offer offer = {.entry = json_object()};
    carried_read_all(&user);
    name_what_is_left_out(&user);
    const bool fine = offer_services(&offer, setup, policy);
    if (fine) {
        offer_toolchains(&offer, setup, policy, &user);
    }
    carried_free(&user);
    return setup_offer(setup, offer) && fine;
}
