#include "host/layers/host_tools/grants/variables.h"

#include "host/base/config/settings.h"
#include "host/base/text/pattern.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VARIABLES_PASSED_MAX = 256, JOINED_PREFIX_MIN = 3 };

/* Set before the first call, and only read after that. */
static bool counts_own_environment;

/* The lists in this file are shell patterns separated by '|'. Names are matched in upper case. */

/* These describe the place where the caller runs. The host has its own, so they are ignored. */
static const char local_names[] =
    "PATH|HOME|USER|LOGNAME|SHELL|PWD|OLDPWD|TMPDIR|VIRTUAL_ENV|XDG_*|SONBAL_*|PAGER|*_PAGER|"
    "HTTP_PROXY|HTTPS_PROXY|ALL_PROXY|NO_PROXY|YARN_HTTP*_PROXY|NODE_USE_ENV_PROXY|"
    "*EDITOR|VISUAL|*BROWSER|PYTHONUNBUFFERED|GH_PROMPT_DISABLED|GH_NO_*_NOTIFIER";

/* These choose the code that a process loads or starts, so no grant can let a caller set them. */
static const char loader_names[] =
    "LD_*|DYLD_*|*PATH|*PATHS|GLIBC_TUNABLES|ENV|BASH*|SHELLOPTS|IFS|PS4|ZDOTDIR|PYTHON*|PERL*|"
    "RUBYOPT|RUBYLIB|GEM_HOME|BUNDLE_GEMFILE|NODE_OPTIONS|*JAVA*_OPTIONS|JAVA_OPTS|JAVA_HOME|"
    "LUA_INIT*|PHPRC|PHP_INI_SCAN_DIR|DOTNET_STARTUP_HOOKS|OPENSSL_*|"
    "*ASKPASS|GIT_SSH*|GIT_CONFIG*|GIT_EXTERNAL_DIFF|GIT_PROXY_COMMAND|CLOUDSDK_PYTHON*";

#define CLOUDS "AWS_*|GOOGLE_*|CLOUDSDK_*|ARM_*|AZURE_*|KUBECONFIG|KUBE_*"

/* What well-known tools read, beside the variables that start with their own names. */
static const struct {
    const char *tools;
    const char *names;
} families[] = {
    {"aws*|sam|cdk|eksctl|copilot|serverless|sls|s5cmd", "AWS_*"},
    {"kube*|oc|k3s|k9s|microk8s|minikube|helm*|kustomize|flux|argo*|istioctl|eksctl|kind|stern|"
     "skaffold|velero",
     "KUBECONFIG|KUBERC|KUBE_*|KUBECTL_*|AWS_PROFILE"},
    {"terraform*|tofu*|opentofu|terragrunt|tf", "TF_*|TG_*|" CLOUDS},
    {"pulumi|packer|sops", CLOUDS},
    {"gcloud|gsutil|bq|firebase", "CLOUDSDK_*|GOOGLE_*|GCLOUD_*|BOTO_*"},
    {"az|azd|azcopy", "AZURE_*"},
    {"gh", "GITHUB_TOKEN|GITHUB_ENTERPRISE_TOKEN"},
    {"glab", "GITLAB_*"},
    {"docker*|podman*|nerdctl", "DOCKER_*|COMPOSE_*|BUILDKIT_*|BUILDX_*|CONTAINER_*"},
    {"psql|pg_*|pgcli|pgbench|createdb|dropdb", "PG*"},
    {"mysql*|mariadb*", "MYSQL_*|MARIADB_*"},
    {"redis-cli", "REDISCLI_*"},
    {"vault|bao", "VAULT_*"},
    {"ansible*", "ANSIBLE_*"},
    {"doctl", "DIGITALOCEAN_*"},
    {"flyctl", "FLY_*"},
    {"wrangler", "CLOUDFLARE_*"},
};

/* Returns the start of `text` as a variable would spell it. The caller frees it. */
static char *as_variable(const char *text, size_t length)
{
    char *const name = text_format("%.*s", (int)length, text);
    for (char *letter = name; *letter != '\0'; letter++) {
        *letter = (char)(isalnum((unsigned char)*letter) ? toupper((unsigned char)*letter) : '_');
    }
    return name;
}

static bool is_among(const char *patterns, const char *name)
{
    char *const upper = as_variable(name, strlen(name));
    const bool found = pattern_word_matches(bytes_of_text(patterns), upper);
    free(upper);
    return found;
}

/* The prefix may be joined to one word, as in KUBECONFIG, and may lose its own separators. */
static bool has_prefix(const char *name, const char *tool, size_t length)
{
    char *const prefix = as_variable(tool, length);
    struct buffer joined = {0};
    for (const char *letter = prefix; *letter != '\0'; letter++) {
        buffer_append(&joined, letter, *letter != '_');
    }
    const bool is_one_word = joined.length >= JOINED_PREFIX_MIN && strchr(name, '_') == NULL;
    char *const patterns =
        text_format("%s_*|%s%s", prefix, buffer_text(&joined), is_one_word ? "?*" : "_*");
    const bool found = length > 0 && is_among(patterns, name);
    free(patterns);
    buffer_free(&joined);
    free(prefix);
    return found;
}

static bool belongs_to(const struct grant *grant, const char *name)
{
    /* DEPLOY_* also belongs to deploy.sh and to deploy-1.5. */
    const char *const tool = grant->name;
    size_t stem = strcspn(tool, ".");
    while (stem > 0 && !isalpha((unsigned char)tool[stem - 1])) {
        stem--;
    }
    bool found = strings_contain(&grant->pass_env, name) || has_prefix(name, tool, stem) ||
                 has_prefix(name, tool, strcspn(tool, "."));
    for (size_t index = 0; !found && index < COUNT_OF(families); index++) {
        found = pattern_word_matches(bytes_of_text(families[index].tools), tool) &&
                is_among(families[index].names, name);
    }
    return found;
}

char *variables_check_name(const char *name)
{
    const size_t length = strlen(name);
    char *const fixed =
        text_format("%.*s", (int)length - (length > 0 && name[length - 1] == '*'), name);
    char *problem = NULL;
    if (!environment_name_is_valid(fixed)) {
        problem = text_format("\"%.*s\" is not a variable's name; give the name alone, or a prefix "
                              "followed by *",
                              (int)strcspn(name, "=") + (strchr(name, '=') != NULL), name);
    } else if (is_among(local_names, fixed) || is_among(loader_names, fixed)) {
        problem = text_format("no caller may set %s, since it can choose what runs on the host; "
                              "give the tool the server's value with --pass-env",
                              name);
    }
    free(fixed);
    return problem;
}

static bool is_open_to_callers(const struct grant *grant, const char *name)
{
    bool found = false;
    for (size_t index = 0; !found && index < grant->caller_env.count; index++) {
        found = pattern_word_matches(bytes_of_text(grant->caller_env.items[index]), name);
    }
    return found;
}

enum treatment { TREATMENT_IGNORE, TREATMENT_PASS, TREATMENT_REFUSE };

static enum treatment treat(const struct grant *grant, struct variable_sources sources,
                            const char *name, const char *value)
{
    /* gh_judge_destination judges this one, and passes it on. */
    if (strcmp(grant->name, "gh") == 0 && strcmp(name, "GH_REPO") == 0) {
        return TREATMENT_IGNORE;
    }
    /* Any program shows its times in the caller's zone. A path could name any file of the host. */
    const bool is_zone =
        strcmp(name, "TZ") == 0 && value[value[0] == ':'] != '/' && strstr(value, "..") == NULL;
    const bool open = is_zone || is_open_to_callers(grant, name);
    if (!environment_name_is_valid(name) || (!open && !belongs_to(grant, name)) ||
        is_among(local_names, name)) {
        return TREATMENT_IGNORE;
    }
    const char *const own = environment_value(sources.tool->items, name);
    const char *const given = environment_value(sources.server->items, name);
    const bool from_server = given != NULL && strcmp(given, value) == 0;
    if (own != NULL && (from_server || strcmp(own, value) == 0)) {
        return TREATMENT_IGNORE;
    }
    const bool loads_code = is_among(loader_names, name);
    if (open && !loads_code) {
        return TREATMENT_PASS;
    }
    if (own == NULL && value[0] == '\0') {
        return TREATMENT_IGNORE;
    }
    /* The user chose this value for all commands. A path may mean another file on the host, or
     * one that the agent wrote, so that still needs the grant's consent. */
    return from_server && !loads_code && strchr(value, '/') == NULL ? TREATMENT_PASS
                                                                    : TREATMENT_REFUSE;
}

static char *explain_refusal(const struct grant *grant, const char *name)
{
    return is_among(loader_names, name)
               ? text_format("%.80s is set, and a host tool never takes that from a caller; run "
                             "it with `env -u %.80s`",
                             name, name)
               : text_format("%.80s is set, and the tool would not get it; use a flag of the tool "
                             "and `env -u %.80s`, or have the user add `--caller-env %.80s` to its "
                             "flags in `sonbal tools add %s`",
                             name, name, name, grant->name);
}

void variables_count_own_environment(void)
{
    counts_own_environment = true;
}

/* Takes the variables that the sandboxed command did not inherit. A shell exports much that its
 * user has forgotten, secrets included, so a grant's prefix does not open these. */
static char *select_own(const struct grant *grant, struct variable_sources sources,
                        struct strings *passed)
{
    char *problem = NULL;
    for (char *const *variable = environ; problem == NULL && *variable != NULL; variable++) {
        const size_t length = strcspn(*variable, "=");
        char *const name = text_format("%.*s", (int)length, *variable);
        const char *const value = *variable + length + ((*variable)[length] == '=');
        const enum treatment treatment =
            environment_value(sources.caller->items, name) == NULL && !is_among(loader_names, name)
                ? treat(grant, sources, name, value)
                : TREATMENT_IGNORE;
        if (treatment == TREATMENT_PASS && strings_contain(&grant->caller_env, name)) {
            environment_set(passed, name, value);
        } else if (treatment != TREATMENT_IGNORE && belongs_to(grant, name)) {
            problem = text_format("%.80s is set, and the tool would not get it; run `env -u %.80s "
                                  "sonbal exec`, or add `--pass-env %.80s` to its flags in `sonbal "
                                  "tools add %s`",
                                  name, name, name, grant->name);
        }
        free(name);
    }
    return problem;
}

char *variables_select(const struct grant *grant, struct variable_sources sources,
                       struct strings *passed)
{
    char *problem = counts_own_environment ? select_own(grant, sources, passed) : NULL;
    for (size_t index = 0; problem == NULL && index < sources.caller->count; index++) {
        const char *const variable = sources.caller->items[index];
        const size_t length = strcspn(variable, "=");
        char *const name = text_format("%.*s", (int)length, variable);
        const enum treatment treatment = variable[length] == '='
                                             ? treat(grant, sources, name, variable + length + 1)
                                             : TREATMENT_IGNORE;
        if (treatment == TREATMENT_REFUSE) {
            problem = explain_refusal(grant, name);
        } else if (treatment == TREATMENT_PASS && passed->count >= VARIABLES_PASSED_MAX) {
            problem =
                text_format("over %d of its variables are set; unset some", VARIABLES_PASSED_MAX);
        } else if (treatment == TREATMENT_PASS) {
            environment_set(passed, name, variable + length + 1);
        }
        free(name);
    }
    return problem;
}
