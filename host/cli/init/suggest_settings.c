#include "host/cli/init/suggest_settings.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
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

static void warn_of_versions(const char *root, struct kinds kinds)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain toolchain = toolchain_find(kind, root);
        if (kinds.has[kind] && toolchain.warning != NULL) {
            log_warning("%s", toolchain.warning);
        }
        toolchain_free(&toolchain);
    }
}

bool suggest_settings(const struct setup *setup)
{
    const struct policy *const policy = setup_policy(setup);
    if (policy == NULL) {
        return false;
    }
    const struct kinds kinds = setup->kinds;
    warn_of_versions(setup->root, kinds);
    char *const path = folders_config_file("sandbox");
    struct strings closed = find_closed(setup->root, kinds, policy);
    const bool has_packages = kinds.has[KIND_PYTHON] || kinds.has[KIND_NODE] ||
                              kinds.has[KIND_RUST] || kinds.has[KIND_GO];
    struct document document;
    bool fine = document_load(&document, path);
    if (fine) {
        struct offer offer = {.entry = json_object()};
        for (size_t index = 0; index < closed.count; index++) {
            strings_take(&offer.lines,
                         text_format("read your toolchain in %s", closed.items[index]));
        }
        if (has_packages && policy->network == NETWORK_BLOCKED &&
            !mode_was_chosen(&document, setup->root, policy)) {
            const char *const mode = network_access_names[NETWORK_DEPENDENCIES];
            strings_take(&offer.lines,
                         text_format("reach the common package and source services (%s)", mode));
            json_object_set_new(offer.entry, "networkAccess", json_string(mode));
        }
        if (closed.count > 0) {
            json_object_set_new(offer.entry, "rules",
                                json_pack("[{s:s,s:o,s:s}]", "capability", "fs_read", "match",
                                          value_of_texts(&closed), "effect", "allow"));
        }
        fine = setup_offer(setup, offer);
    } else {
        log_error("%s", document.problem);
    }
    document_free(&document);
    strings_free(&closed);
    free(path);
    return fine;
}
