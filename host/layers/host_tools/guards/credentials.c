/* Commands that print a credential, or send or store one elsewhere. */
#include "host/layers/host_tools/guards/guard.h"

#include "host/base/text/pattern.h"

#include <ctype.h>
#include <string.h>

/* `tools` and each of `words` are shell patterns separated by '|'. The words must come in this
 * order with anything between them, so no flag can hide one; after '^', the first must come before
 * all other words. If there are `flags`, one of them must be there too. */
struct row {
    const char *tools;
    const char *words;
    const char *flags;
};

#define KUBECTL "kubectl*|oc|k3s|microk8s|minikube"
#define SECRETS "secret|secret[s/.,]*|*,secret*"
#define VAULT "vault|bao"
#define TERRAFORM "terraform*|tofu|terragrunt"
#define CONTAINERS "docker|podman|nerdctl|buildah|skopeo|crane|oras|helm"

static const struct row rows[] = {
    {"*", "auth token|tokens|print-*token|git-credential|docker-helper", NULL},
    {"*", "auth status", "--show-token -t"},
    {"*", "auth:token|auth:login|authorizations:*", NULL},
    {"*", "auth login|logout|refresh|switch", NULL},
    {"*", "config get *token*|*password*|*secret*|*-auth*", NULL},

    {"aws*", "configure get|set|import|export-credentials", NULL},
    {"aws*", "sts get-*-token|assume-*", NULL},
    {"aws*", "get-*token|get-*password*|get-*credentials*|generate-*-token|create-token*", NULL},
    {"aws*", "iam create-access-key|*-service-specific-credential|create-login-profile", NULL},
    {"aws*", "secretsmanager get-secret-value|batch-get-secret-value", NULL},
    {"aws*", "ssm get-parameter*", "--with-decryption --cli-input-json --cli-input-yaml"},
    {"aws*", "codeartifact|ecr login|get-login", NULL},
    {"aws*", "credential-helper", NULL},
    {"aws*", "s3 presign", NULL},
    {"aws*", "", "--debug --endpoint-url"},
    {"aws-vault", "exec|export|login", NULL},

    {"gcloud", "print-*-token|config-helper", NULL},
    {"gcloud", "auth describe|activate-service-account", NULL},
    {"gcloud", "secrets versions access", NULL},
    {"gcloud", "service-accounts keys|sign-jwt|sign-blob", NULL},
    {"gcloud", "api-keys get-key-string", NULL},
    {"gcloud", "artifacts print-settings", NULL},
    {"gcloud", "config set", NULL},
    {"gcloud", "", "--log-http --flags-file"},

    {"az", "account get-access-token", NULL},
    {"az", "keyvault secret show|download|backup", NULL},
    {"az", "ad create-for-rbac|credential", NULL},
    {"az", "acr login|credential", NULL},
    {"az", "keys list|renew", NULL},
    {"az", "get-credentials|show-connection-string|list-publishing-*|generate-sas", NULL},
    {"az", "rest", "--resource"},
    /* az puts a file's text in place of @FILE, also among the command's words. */
    {"az", "^@*", NULL},
    {"az", "account|keyvault @*", NULL},
    {"az", "", "--debug"},

    {VAULT, "^read|write|unwrap|login|print|token|agent|proxy|ssh", NULL},
    {VAULT, "^kv get", NULL},
    {VAULT, "^operator init|generate-root|rekey|raft", NULL},
    {VAULT, "", "-output-curl-string -address -agent-address"},

    {KUBECTL, "config view", "--raw --flatten"},
    {KUBECTL, "config set|set-cluster|set-credentials", NULL},
    {KUBECTL, "create token", NULL},
    /* A command that changes an object can print it too, and -v logs each response. */
    {KUBECTL, "get|label|annotate|patch|apply|wait|delete " SECRETS,
     "--output -o --template -v --vmodule"},
    {KUBECTL, "describe|edit|*-last-applied " SECRETS, NULL},
    {KUBECTL, "set env", "--resolve"},
    {KUBECTL, "extract|view-secret|proxy", NULL},
    {KUBECTL, "get", "--raw"},
    {KUBECTL, "whoami", "--show-token -t"},
    {KUBECTL, "", "--server -s --kubeconfig --kuberc"},
    {"helm", "", "--kube-apiserver --kubeconfig"},

    {TERRAFORM, "^login|logout|console", NULL},
    {"pulumi", "", "--show-secrets"},
    {CONTAINERS, "login", NULL},
    {"docker-credential-*|git-credential-*", "", NULL},
    {"git", "credential|credential-*", NULL},
    {"npm|pnpm|yarn", "token|login|adduser", NULL},
    {"doctl", "kubeconfig show|exec-credential", NULL},
    {"doctl", "registry docker-config", NULL},
    {"fly|flyctl", "tokens create", NULL},
    {"op", "^read|inject|run|signin", NULL},
    {"op", "item|document get", NULL},
    {"gpg|gpg2", "", "--export-secret-keys --export-secret-subkeys"},
};

static bool has_words(const char *words, const struct strings *arguments)
{
    bool anchored = words[0] == '^';
    bool may_be_value = false;
    words += anchored;
    for (size_t index = 0; *words != '\0' && index < arguments->count; index++) {
        const char *const argument = arguments->items[index];
        const size_t length = strcspn(words, " ");
        if (pattern_word_matches((struct bytes){words, length}, argument)) {
            words += length + (words[length] == ' ');
            anchored = false;
        } else if (anchored && argument[0] != '-' && argument[0] != '\0' && !may_be_value) {
            return false;
        }
        may_be_value = argument[0] == '-' && strchr(argument, '=') == NULL;
    }
    return *words == '\0';
}

/* Parsers differ, so this takes every spelling that any of them does: one dash or two, a joined
 * value, '_' for '-', an abbreviation, and a letter among others. */
static bool is_flag(struct bytes flag, const char *argument)
{
    const size_t dashes = strspn(argument, "-");
    const size_t length = strcspn(argument, "=") - dashes;
    if (flag.length == 2) {
        /* What follows one of these letters is its value, as in -ojson. */
        const size_t letters = dashes == 1 ? strcspn(argument + 1, "=nlcLo") + 1 : 0;
        return memchr(argument + dashes, flag.data[1], size_min(letters, length)) != NULL;
    }
    const size_t skipped = strspn(flag.data, "-");
    const size_t whole = flag.length - skipped;
    bool same = dashes > 0 && length > 0 && (length == whole || (dashes == 2 && length < whole));
    for (size_t index = 0; same && index < length; index++) {
        const char letter = argument[dashes + index];
        same = (letter == '_' ? '-' : letter) == flag.data[skipped + index];
    }
    return same;
}

/* How many of the arguments could be the tool's own flags. Those of a command for a container are
 * not, unless the "--" before them could be a flag's value. */
static size_t count_own(const char *tool, const struct strings *arguments)
{
    const bool passes_on = pattern_word_matches(bytes_of_text("kubectl|oc"), tool) &&
                           has_words("^exec|run|debug", arguments);
    for (size_t index = 1; passes_on && index < arguments->count; index++) {
        const char *const before = arguments->items[index - 1];
        if (strcmp(arguments->items[index], "--") == 0 &&
            (before[0] != '-' || (before[1] == '-' && strchr(before, '=') != NULL))) {
            return index;
        }
    }
    return arguments->count;
}

static bool has_flag(const char *flags, const struct strings *arguments)
{
    while (*flags != '\0') {
        const size_t length = strcspn(flags, " ");
        for (size_t index = 0; index < arguments->count; index++) {
            if (is_flag((struct bytes){flags, length}, arguments->items[index])) {
                return true;
            }
        }
        flags += length + (flags[length] == ' ');
    }
    return false;
}

const char guards_credential_reason[] =
    "it prints or moves a credential, which is never allowed; run the command that needs the "
    "credential instead, which gets it on the host";

bool guards_exposes_credential(const char *tool, const struct strings *arguments)
{
    /* Some programs take their commands in any case, and gcloud takes '_' for '-'. */
    struct strings lowered = {0};
    for (size_t index = 0; index < arguments->count; index++) {
        strings_add(&lowered, arguments->items[index]);
        for (char *letter = lowered.items[index]; lowered.items[index][0] != '-' && *letter != '\0';
             letter++) {
            *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
        }
    }
    const struct strings own = {lowered.items, count_own(tool, &lowered)};
    bool found = false;
    for (const struct row *row = rows; !found && row < rows + COUNT_OF(rows); row++) {
        found = pattern_word_matches(bytes_of_text(row->tools), tool) &&
                has_words(row->words, &lowered) &&
                (row->flags == NULL || has_flag(row->flags, &own));
    }
    strings_free(&lowered);
    return found;
}
