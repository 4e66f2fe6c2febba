#include "host/cli/init/suggest_settings.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/text/terminal.h"
#include "host/layers/project/installer.h"
#include "host/layers/project/openings.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

/* A deny counts too: that is the user's decision. */
static bool has_rule_for(const struct policy *policy, const char *folder)
{
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability != CAPABILITY_NETWORK && path_beneath(rule->match, folder) != NULL) {
            return true;
        }
    }
    return false;
}

static struct strings find_closed(const char *root, struct kinds kinds, const struct policy *policy)
{
    struct strings closed = {0};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain found[] = {toolchain_find(kind, root), installer_find(kind, root)};
        for (struct toolchain *each = found; each < found + COUNT_OF(found); each++) {
            for (size_t index = 0; kinds.has[kind] && index < each->folders.count; index++) {
                if (!has_rule_for(policy, each->folders.items[index]) &&
                    !path_beneath_any(&closed, each->folders.items[index])) {
                    strings_add(&closed, each->folders.items[index]);
                }
            }
            toolchain_free(each);
        }
    }
    return closed;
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

bool suggest_settings(const char *root, struct kinds kinds, const struct policy *policy,
                      bool agreed)
{
    char *const path = folders_config_file("sandbox");
    struct strings closed = find_closed(root, kinds, policy);
    const bool has_packages = kinds.has[KIND_PYTHON] || kinds.has[KIND_NODE] ||
                              kinds.has[KIND_RUST] || kinds.has[KIND_GO];
    struct document document;
    bool fine = document_load(&document, path);
    const bool services = has_packages && policy->network == NETWORK_BLOCKED &&
                          !mode_was_chosen(&document, root, policy);
    if (!fine) {
        log_error("%s", document.problem);
    } else if (services || closed.count > 0) {
        terminal_say(TONE_STRONG, "Settings in %s can let this project's commands:", path);
        for (size_t index = 0; index < closed.count; index++) {
            terminal_say(TONE_PLAIN, "  read your toolchain in %s", closed.items[index]);
        }
        if (services) {
            terminal_say(TONE_PLAIN, "  reach the common package and source services (%s)",
                         network_access_names[NETWORK_DEPENDENCIES]);
        }
        if (agreed || (terminal_is_attended() && terminal_confirm("Write them?"))) {
            fine = openings_add(root, &closed, services);
        } else {
            terminal_say(TONE_PLAIN, "They were not written; `sonbal init --yes` writes them.");
        }
    }
    document_free(&document);
    strings_free(&closed);
    free(path);
    return fine;
}
