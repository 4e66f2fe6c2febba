#include "host/layers/sandbox/mount_rules.h"

#include "host/base/config/folders.h"
#include "host/base/config/secret_paths.h"
#include "host/base/config/settings.h"
#include "host/base/config/zone.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/homes.h"
#include "runtime/system/system.h"

#include <stdlib.h>
#include <string.h>

static struct {
    struct strings git_settings;
    char *real_home;
    char *zone_file; /* NULL if the system folders show it. */
} known;

static void add_git_settings(const char *start, const char *rest)
{
    if (start != NULL && start[0] == '/') {
        char *const path = text_format("%s%s", start, rest);
        strings_add_once(&known.git_settings, path);
        free(path);
    }
}

void mount_rules_find_git_settings(char *const *variables)
{
    add_git_settings("/etc", "/gitconfig");
    add_git_settings(folders()->home, "/.config/git/config");
    add_git_settings(folders()->home, "/.gitconfig");
    if (variables != NULL) {
        add_git_settings(environment_value(variables, "XDG_CONFIG_HOME"), "/git/config");
        add_git_settings(environment_value(variables, "GIT_CONFIG_GLOBAL"), "");
    }
}

void mount_rules_open(void)
{
    known.real_home = path_resolve_partly(folders()->home);
    mount_rules_find_git_settings(environ);
    known.zone_file = zone_file_to_show(&settings()->environment);
}

char *sandbox_home(const char *root)
{
    return homes_locate(folders()->homes, root);
}

const char *mount_rules_home(void)
{
    /* It is where the user's own is, so that what a rule opens there is where programs look. */
    const char *const real = known.real_home;
    const bool usable =
        !place_is_reserved(real) && !place_holds_system(real) && strcmp(real, "/tmp") != 0;
    return usable ? folders()->home : "/home/sandbox";
}

static void add_each(struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind,
                     const struct strings *paths)
{
    for (size_t index = 0; index < paths->count; index++) {
        sandbox_spec_add(sandbox_spec, kind, paths->items[index]);
    }
}

static void add_taken(struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind, char *path)
{
    sandbox_spec_add(sandbox_spec, kind, path);
    free(path);
}

bool mount_rules_add(const struct root_sandbox *sandbox, struct sandbox_spec *sandbox_spec)
{
    static const enum mount_rule_kind kinds[][2] = {
        [CAPABILITY_READ] = {MOUNT_RULE_DENY_READ, MOUNT_RULE_READ},
        [CAPABILITY_WRITE] = {MOUNT_RULE_DENY_WRITE, MOUNT_RULE_WRITE},
    };
    const struct policy *const policy = &sandbox->policy_files.policy;
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability != CAPABILITY_NETWORK) {
            add_each(sandbox_spec, MOUNT_RULE_EXCEPT, &rule->exceptions);
            sandbox_spec_add(sandbox_spec, kinds[rule->capability][rule->allow], rule->match);
        }
    }
    add_each(sandbox_spec, MOUNT_RULE_SHOW, &policy->shown_secrets);
    if (known.zone_file != NULL) {
        sandbox_spec_add(sandbox_spec, MOUNT_RULE_READ, known.zone_file);
    }
    for (size_t index = 0;
         index < sandbox->policy_files.file_count + sandbox->policy_files.inner_count; index++) {
        const char *const path = sandbox->policy_files.files[index]->path;
        if (sandbox->policy_files.files[index]->format->is_project) {
            add_taken(sandbox_spec, MOUNT_RULE_PROJECT, path_parent(path));
        }
    }
    add_each(sandbox_spec, MOUNT_RULE_OWN, &folders()->all_config);
    add_each(sandbox_spec, MOUNT_RULE_OWN, &folders()->all_state);
    add_each(sandbox_spec, MOUNT_RULE_DENY_READ, &folders()->all_config);
    add_each(sandbox_spec, MOUNT_RULE_DENY_READ, &folders()->all_state);
    /* A folder's files may be links into a workspace, such as a repository of dotfiles. */
    for (size_t index = 0; index < folders()->all_config.count; index++) {
        add_taken(sandbox_spec, MOUNT_RULE_DENY_READ,
                  text_format("%s/*", folders()->all_config.items[index]));
    }
    add_each(sandbox_spec, MOUNT_RULE_DENY_READ, secret_paths());
    add_each(sandbox_spec, MOUNT_RULE_GIT, &known.git_settings);
    sandbox_spec_add(sandbox_spec, MOUNT_RULE_HOMES, folders()->homes);
    add_taken(sandbox_spec, MOUNT_RULE_SOURCE, sandbox_home(sandbox->root));
    sandbox_spec_add(sandbox_spec, MOUNT_RULE_HOME, mount_rules_home());
    if (policy->bubblewrap != NULL) {
        sandbox_spec_add(sandbox_spec, MOUNT_RULE_BUBBLEWRAP, policy->bubblewrap);
    }
    return strings_size(&sandbox_spec->mount_rules) <= MOUNT_RULES_BYTES_MAX;
}
