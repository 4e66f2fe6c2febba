#include "tests/unit/unit.h"

#include "host/base/text/pattern.h"
#include "host/base/text/quote.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"

#include <string.h>

static const char *const refused[] = {
    "gh auth token",
    "gh auth status --show-token",
    "gh auth status -ath x",
    "gh auth status --show-token=true",
    "gh auth refresh",
    "gh auth login",
    "gh auth logout",
    "gh auth switch",
    "gh auth setup-git",
    "gh config set pager x",
    "gh config get oauth_token",
    "gh alias set a b",
    "gh alias import file",
    "gh ext install a/b",
    "gh copilot",
    "gh copilot -p hello",
    "gh skill install o/r",
    "gh skills add o/r",
    "gh skill update --all",
    "gh codespace ports -q env",
    "gh project create -q env",
    "gh issue create --attach=a.png#/../../b.png",
    "gh ssh-key add file",
    "gh gpg-key add file",
    "gh repo deploy-key add file",
    "gh api user/keys -f key=x",
    "gh api -X post /User//./%6beys?x=1",
    "gh api https://api.github.com/user/ssh_signing_keys --input file",
    "gh api repos/o/r/keys -Ftitle=x",
    "gh api user/x/../keys -X POST",
    "gh api -XPOST app/installations/1/access_tokens",
    "gh api user -q env.GH_TOKEN",
    "gh pr list --json title --jq=$ENV",
    "gh label list -q env",
    "gh label list -wqenv",
    "gh api {owner}/{repo} -f key=x",
    "gh api user/:repo -f key=x",
    "gh api repos/{owner}/{repo}/{repo} -f key=x",
    "gh api -X POST repos/o/{branch}",
    "gh api {branch}",
    "gh api https{repo}//elsewhere.invalid",
    "gh release create v1 --repo=o/r?",
    "gh release create v1 --repo=o/r%2Ftransfer",
    "gh label create x --repo=o/..",
    "aws configure get aws_secret_access_key",
    "aws configure export-credentials",
    "aws sts get-session-token",
    "aws sts assume-role",
    "aws ecr get-login-password",
    "aws eks get-token",
    "aws secretsmanager get-secret-value",
    "aws ssm get-parameter --with-dec",
    "aws s3 ls --debug",
    "aws s3 presign s3://bucket/key",
    "gcloud auth print_access_token",
    "az account @file",
    "npm config get //registry.invalid/:_authToken",
    "kubectl describe secret/default",
    "gcloud auth print-access-token",
    "gcloud beta auth application-default print-access-token",
    "gcloud config config-helper",
    "gcloud secrets versions access latest",
    "az account get-access-token",
    "az ACCOUNT Get-Access-Token",
    "az keyvault secret show",
    "vault read secret/x",
    "vault kv get secret/x",
    "vault print token",
    "kubectl config view --raw",
    "kubectl config view --raw=true",
    "kubectl config view --flatten",
    "kubectl create token default",
    "kubectl get secrets -oyaml",
    "kubectl get secret db -v=9",
    "kubectl -v 8 get secret db",
    "kubectl get secret db --v=8",
    "kubectl label secret db a=b --dry-run=client -o yaml",
    "kubectl annotate secret/db a=b -ojson",
    "kubectl patch secret db -p {} -o yaml",
    "kubectl edit secret db",
    "kubectl apply view-last-applied secret db",
    "kubectl set env deploy/web --list --resolve",
    "kubectl get pods --kuberc mine",
    "kubectl exec web -s elsewhere.invalid -- ls",
    "kubectl exec web -c -- -s elsewhere.invalid",
    "kubectl -n exec create -- token default",
    "minikube kubectl -- exec web -s elsewhere.invalid",
    "kubectl get pods,secret -Ao json",
    "kubectl get pods --server=https://elsewhere.invalid",
    "oc whoami -t",
    "docker login",
    "git credential fill",
    "heroku auth:token",
    "anything auth token",
};

static const char *const always_asking[] = {
    "gh repo delete o/r --yes",
    "gh repo archive",
    "gh repo rename new",
    "gh repo transfer",
    "gh release delete v1",
    "gh release -R o/r delete v1",
    "gh secret set NAME",
    "gh secret remove NAME",
    "gh api -X DELETE x",
    "gh api -XdElEtE x",
    "gh api -iX=delete x",
    "gh api x --method=DELETE",
    "gh api x -X GET --method DELETE",
    "gh api x -H X-HTTP-Method-Override:DELETE",
    "gh api x?_method=DELETE",
    "gh api repos/o/r -X PATCH -F archived=true",
    "gh api repos/o/r/transfer -f new_owner=x",
    "gh api -X PUT repos/o/r/actions/secrets/NAME",
    "gh api x --input file -H Content-Type:application/x-www-form-urlencoded",
    "gh api graphql -F query=mutation{{repo}(input:$i){id}}",
    "gh label list -R elsewhere.invalid/o/r",
    "gh label list --repo=elsewhere.invalid/o/r",
    "gh api graphql -f query=mutation{deleteIssue(input:$i){id}}",
    "gh api graphql -F query=@file",
    "gh api https://elsewhere.invalid/x",
    "gh api https://api.github.com@elsewhere.invalid/x",
    "gh api http://api.github.com/x",
    "gh api x --hostname elsewhere.invalid",
    "gh pr view https://elsewhere.invalid/o/r/pull/1",
    "gh pr list -R elsewhere.invalid/o/r",
    "gh repo view git@elsewhere.invalid:o/r",
    "gh api graphql -f query=mutation{addComment(input:$i){id}}",
    "gh api -X PATCH repos/o/r/git/refs/heads/main -f sha=1 -F force=true",
    "gh api repos/o/r/git/refs/heads/main -f sha=1 -f force=false",
    "gh api -X PATCH repos/o/r/git/refs/heads/main?force=true -f sha=1",
    "gh api -X PATCH repos/o/r/git/%72efs/heads/main --input file",
    "gh api -X PUT repos/o/r/collaborators/x",
    "gh api repos/o/r/hooks -f name=web",
    "gh api -X PUT repos/o/r/branches/main/protection --input file",
    "gh api repos/o/r/branches/main/rename -f new_name=x",
    "gh api repos/o/r/rulesets --input file",
    "gh api -X PUT repos/o/r/actions/permissions -F enabled=true",
    "gh api -X POST repos/o/r/actions/runs/5/approve",
    "gh api -X POST repos/o/r/pages",
    "gh api -X POST repos/o/r/forks",
    "gh repo edit --visibility public",
    "gh repo sync o/r --force",
    "gh repo create x --public",
    "gh repo deploy-key delete 1",
    "gh pr update-branch 7 --rebase",
    "gh pr close 7 -d",
    "gh pr merge 7 --admin",
    "gh pr comment 7 --delete-last --yes",
    "gh gist create file",
    "gh attestation verify oci://elsewhere.invalid/image -o o",
    "gh codespace cp a remote:b",
    "gh issue edit 1 --add-sub-issue https://github.com/o/r/issues/2,https://elsewhere.invalid/o/r",
    "gh pr view --web",
    "gh issue list -Z",
};

static const char *const running[] = {
    "gh",
    "gh --version",
    "gh pr --help",
    "gh pr view --help",
    "gh auth status",
    "gh issue create --title auth --label token --body --web",
    "gh search issues auth token",
    "gh pr view 7 --json title --jq .env -R github.com/o/r",
    "gh -R o/r pr list -dL5",
    "gh pr merge feature/a/b -sd",
    "gh pr view https://github.com/o/r/pull/1",
    "gh release create v1 app.tar --notes https://elsewhere.invalid",
    "gh run watch 5 --exit-status",
    "gh repo view o/r",
    "gh issue create --type Bug --parent 1 --attach a.png#Text",
    "gh pr comment 7 --edit-last --create-if-none",
    "gh run watch 5 --compact",
    "gh api repos/o/r/git/refs -f ref=refs/heads/new -f sha=1",
    "gh api -X PATCH repos/o/r/git/refs/heads/main -f sha=1 -F force=false",
    "gh api -X PUT repos/o/r/contents/hooks/a -f message=x",
    "gh api graphql -f query={__schema{mutationType{name}}}",
    "gh api user/keys",
    "gh api repos/{owner}/{repo}/commits/{branch}",
    "gh api /repos/:owner/:repo/issues -f title={repo}",
    "gh api search/issues?q=repo:{owner}/{repo}",
    "gh api graphql -F o={owner} -F query={a:repository(owner:$o){id}}",
    "gh pr list -R o/.github",
    "az deployment group create --parameters @values.json",
    "gh api repos/o/r/compare/a...b",
    "gh api repos/o/r/issues -f title=DELETE",
    "gh api graphql -f query={viewer{login}}",
    "gh api x --hostname own.invalid",
    "aws s3 ls",
    "aws sts get-caller-identity",
    "aws ssm get-parameter --name x",
    "gcloud auth list",
    "az account show",
    "vault status",
    "vault policy read default",
    "kubectl config view",
    "kubectl get secrets",
    "kubectl get pods -v=6",
    "kubectl label secret db a=b",
    "kubectl create secret generic db --dry-run=client -o yaml",
    "kubectl -n app exec web -- curl -s localhost",
    "kubectl run once --image=app -- serve --server",
    "kubectl get pods -ojson -nkube-system --selector=a",
    "terraform plan -var region=x",
};

static const struct host_tool_options defaults = {.auto_approve = true};

static struct strings words_of(const char *line)
{
    struct strings words = {0};
    char *const copy = memory_copy_text(line);
    char *rest = copy;
    for (const char *word = NULL; (word = strsep(&rest, " ")) != NULL;) {
        strings_add(&words, word);
    }
    free(copy);
    return words;
}

static void check(const char *line, struct grant grant, const struct host_tool_options *options,
                  enum verdict_kind expected)
{
    struct strings words = words_of(line);
    grant.name = words.items[0];
    const struct verdict verdict = guards_judge(
        &grant, &(struct strings){words.items + 1, words.count - 1}, options, "own.invalid");
    if (verdict.kind != expected || (verdict.reason == NULL) != (expected == VERDICT_RUN)) {
        fail_msg("%s: verdict %d, not %d", line, verdict.kind, expected);
    }
    strings_free(&words);
}

static char anything[] = "^";
static char *all_patterns[] = {anything, NULL};
static const struct grant allowing = {.allow = {all_patterns, 1}};
static const struct grant denying = {.allow = {all_patterns, 1}, .deny = {all_patterns, 1}};

static void guards_apply_in_their_order(void **state)
{
    (void)state;
    const struct host_tool_options asking = {.auto_approve = false};
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        check(refused[index], allowing, &defaults, VERDICT_REFUSE);
    }
    for (size_t index = 0; index < COUNT_OF(always_asking); index++) {
        check(always_asking[index], allowing, &defaults, VERDICT_ALWAYS_ASK);
        check(always_asking[index], denying, &defaults, VERDICT_REFUSE);
    }
    for (size_t index = 0; index < COUNT_OF(running); index++) {
        check(running[index], (struct grant){0}, &defaults, VERDICT_RUN);
        check(running[index], (struct grant){.ask = true}, &defaults, VERDICT_ASK);
        check(running[index], (struct grant){0}, &asking, VERDICT_ASK);
        check(running[index], allowing, &asking, VERDICT_RUN);
        check(running[index], denying, &defaults, VERDICT_REFUSE);
    }
    check("gh extension list", (struct grant){0}, &defaults, VERDICT_ASK);
    check("gh extension list", allowing, &defaults, VERDICT_RUN);
    check("gh pr -R view -R --json=title view", allowing, &defaults, VERDICT_REFUSE);
}

static void checking_out_is_opt_in(void **state)
{
    (void)state;
    const struct host_tool_options opted = {.auto_approve = true, .gh_pr_checkout = true};
    const char *const lines[] = {"gh pr checkout 7", "gh pr -Ro/r co 7", "gh issue develop 1 -c"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        check(lines[index], allowing, &defaults, VERDICT_REFUSE);
        check(lines[index], (struct grant){0}, &opted, VERDICT_RUN);
    }
    check("gh pr -f=true checkout 7", allowing, &defaults, VERDICT_REFUSE);
}

static bool takes_value(const char *word)
{
    return pattern_word_matches(bytes_of_text("-[XcfqF]|-Ao|--input"), word);
}

static void no_placing_of_flags_hides_a_refused_command(void **state)
{
    (void)state;
    static const char *const flags[] = {"--region x", "--profile=x", "-v", "-R o/r", "--quiet", ""};
    struct dice dice = {{2, 7, 1}};
    for (int round = 0; round < 4000; round++) {
        struct strings words = words_of(refused[dice_below(&dice, COUNT_OF(refused))]);
        struct buffer line = {0};
        for (size_t index = 0; index < words.count; index++) {
            buffer_printf(&line, "%s%s", index > 0 ? " " : "", words.items[index]);
            while (!takes_value(words.items[index]) && dice_below(&dice, 3) == 0) {
                buffer_printf(&line, " %s", flags[dice_below(&dice, COUNT_OF(flags))]);
            }
        }
        check(line.data, allowing, &defaults, VERDICT_REFUSE);
        buffer_free(&line);
        strings_free(&words);
    }
}

static void aliases_expand_as_either_release_of_gh_lists_them(void **state)
{
    (void)state;
    static const char listing[] = "co:\tpr checkout\n"
                                  "bugs: 'issue list --label=''a $1'' -S \"x y\"'\n"
                                  "issue mine: bugs me\n"
                                  "loop: loop\n"
                                  "open: api \"x\n"
                                  "sh: '!echo hello'\n"
                                  "long: |-\n    !gh auth \\\n    token\n";
    static const struct {
        const char *line;
        const char *expanded;
        enum verdict_kind kind;
    } cases[] = {
        {"co 7", "pr checkout 7", VERDICT_RUN},
        {"bugs b -L1", "issue list \"--label=a b\" -S \"x y\" -L1", VERDICT_RUN},
        {"issue mine", "issue list \"--label=a me\" -S \"x y\"", VERDICT_RUN},
        {"c", "c", VERDICT_RUN},
        {"bugs", "bugs", VERDICT_ALWAYS_ASK},
        {"loop", "loop", VERDICT_ALWAYS_ASK},
        {"open", "open", VERDICT_ALWAYS_ASK},
        {"sh", "sh", VERDICT_ALWAYS_ASK},
        {"long", "long", VERDICT_REFUSE},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct strings words = words_of(cases[index].line);
        assert_int_equal(gh_expand_aliases(listing, &words).kind, cases[index].kind);
        char *const expanded = quote_words(&words);
        assert_string_equal(expanded, cases[index].expanded);
        free(expanded);
        strings_free(&words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(guards_apply_in_their_order),
        cmocka_unit_test(checking_out_is_opt_in),
        cmocka_unit_test(no_placing_of_flags_hides_a_refused_command),
        cmocka_unit_test(aliases_expand_as_either_release_of_gh_lists_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
