/* gh's commands and flags, from Debian's release to the one that ./dev test installs.
 * test_gh_table.py compares them with the help of both. A flag that opens a browser or an editor is
 * left out, and so asks. */
#include "host/layers/host_tools/guards/gh.h"

#define REPO "repo,R~ "
#define JSON "json= jq,q? template,t= "
#define FORMAT "format= jq,q? template,t= "
#define ESCAPES "allow-escape-sequences "
#define BODY "body,b= body-file,F< "
#define LIST REPO JSON "app= assignee,a= author,A= label,l= limit,L= search,S= state,s= "
#define CREATE                                                                                     \
    REPO BODY "assignee,a= attach& label,l= milestone,m= project,p= recover< template,T= "         \
              "title,t= "
#define EDIT                                                                                       \
    REPO BODY "add-assignee= add-label= add-project= attach& milestone,m= remove-assignee= "       \
              "remove-label= remove-project= remove-milestone title,t= "
#define RELEASE                                                                                    \
    REPO "discussion-category= latest notes,n= notes-file,F< target= title,t= verify-tag "
#define SEARCH JSON "limit,L= order= owner= sort= visibility= "
#define SEARCH_ISSUES                                                                              \
    SEARCH "app= archived assignee= author= closed= commenter= comments= created= interactions= "  \
           "involves= label= language= locked match= mentions= milestone= no-assignee no-label "   \
           "no-milestone no-project project= reactions= repo,R= state= team-mentions= updated= "
#define VARIABLE REPO "env,e= org,o= "
#define SECRET VARIABLE "app,a= user,u "
#define VALUE "body,b= env-file,f< repos,r= visibility,v= "
#define ATTESTATION "digest-alg,d= hostname= limit,L= owner,o= predicate-type= repo,R* "
#define EXTENSION "extension|extensions|ext"
#define SKILL "skill|skills"
#define AGENT "agent-task|agent-tasks|agent|agents"

static const char login[] = "it prints or changes the user's login, which only the user may do";
static const char setup[] = "it changes what gh runs or trusts, which only the user may do";
static const char code[] = "it fetches code to run outside the sandbox, which only the user may do";
static const char key[] = "it adds a key, which only the user may do";
static const char lasting[] = "it deletes, moves or archives something for good";
static const char secret[] = "it changes a secret";
static const char on_host[] = "it can reach the host's own files or ports";
static const char unusual[] = "it is not one of gh's everyday commands";

#define READS GH_READS, VERDICT_RUN, NULL
#define WRITES GH_WRITES_REPOSITORY, VERDICT_RUN, NULL
#define RARELY_READS GH_READS, VERDICT_ASK, unusual
#define RARELY_WRITES GH_WRITES_REPOSITORY, VERDICT_ASK, unusual
#define WRITES_ACCOUNT GH_WRITES_ACCOUNT, VERDICT_ASK, unusual
#define ASKS(reason) GH_WRITES_REPOSITORY, VERDICT_ALWAYS_ASK, reason
#define USES_HOST GH_WRITES_ACCOUNT, VERDICT_ALWAYS_ASK, on_host, "", NULL
#define REFUSED(reason) GH_WRITES_ACCOUNT, VERDICT_REFUSE, reason, "", NULL

const struct gh_command gh_commands[] = {
    {"--version|--help|-h", READS, NULL, NULL},
    {"auth|issue|pr|release|repo|run|search --help|-h", READS, NULL, NULL},

    {"auth status", READS, "active,a hostname,h= jq? json= show-token,t template=", NULL},
    {"auth *", REFUSED(login)},
    {"config set", REFUSED(setup)},
    {"alias set|import", REFUSED(setup)},
    {EXTENSION " install|upgrade|create|browse", REFUSED(setup)},
    {"copilot", REFUSED(code)},
    {SKILL " install|add|update", REFUSED(code)},
    {"ssh-key|gpg-key add", REFUSED(key)},
    {"repo deploy-key add", REFUSED(key)},

    {"repo delete|archive|unarchive", ASKS(lasting), "yes,y confirm", "~"},
    {"repo rename|transfer", ASKS(lasting), REPO "yes,y confirm", NULL},
    {"repo autolink|deploy-key delete", ASKS(lasting), REPO "yes", NULL},
    {"release delete|delete-asset", ASKS(lasting), REPO "cleanup-tag yes,y", NULL},
    {"issue delete|transfer", ASKS(lasting), REPO "yes confirm", "%~"},
    {"run delete", ASKS(lasting), REPO, NULL},
    {"secret set", ASKS(secret), SECRET VALUE "no-repos-selected no-store", NULL},
    {"secret delete|remove", ASKS(secret), SECRET, NULL},
    {"codespace|cs code|cp|jupyter|ports|ssh", USES_HOST},
    {SKILL " publish", USES_HOST},

    /* Its method and its path say whether it writes. */
    {"api", READS,
     ESCAPES "cache= field,F@ header,H= hostname= include,i input< jq,q? method,X= paginate "
             "preview,p= raw-field,f= silent slurp template,t= verbose",
     "%"},

    {"issue list|ls", READS, LIST "mention= milestone,m= type=", NULL},
    {"issue create|new", WRITES, CREATE "blocked-by% blocking% parent% type=", NULL},
    {"issue edit", WRITES,
     EDIT "add-blocked-by% add-blocking% add-sub-issue% parent% remove-blocked-by% "
          "remove-blocking% remove-parent remove-sub-issue% remove-type type=",
     "%"},
    {"issue close", WRITES, REPO "comment,c= duplicate-of% reason,r=", "%"},
    {"issue develop", WRITES,
     REPO "base,b= branch-repo~ checkout,c issue-repo,i~ list,l name,n= worktree^", "%"},
    {"issue pin|unpin", WRITES, REPO, "%"},
    {"issue|pr view", READS, REPO JSON "comments,c", "%"},
    {"issue|pr status", READS, REPO JSON "conflict-status,c", NULL},
    {"issue|pr comment", WRITES, REPO BODY "attach& create-if-none !delete-last edit-last yes",
     "%"},
    {"issue|pr reopen", WRITES, REPO "comment,c=", "%"},
    {"issue|pr lock|unlock", WRITES, REPO "reason,r=", "%"},

    {"pr list|ls", READS, LIST "base,B= draft,d head,H=", NULL},
    {"pr create|new", WRITES,
     CREATE "base,B= draft,d dry-run fill,f fill-first fill-verbose head,H= no-maintainer-edit "
            "reviewer,r=",
     NULL},
    {"pr edit", WRITES, EDIT "add-reviewer= remove-reviewer= base,B=", "%"},
    {"pr checkout|co", READS, REPO "branch,b= detach force,f recurse-submodules worktree^", "%"},
    {"pr checks", READS, REPO JSON "fail-fast interval,i= required watch", "%"},
    {"pr close", WRITES, REPO "comment,c= !delete-branch,d", "%"},
    {"pr diff", READS, REPO ESCAPES "color= exclude,e= name-only patch", "%"},
    /* The branch that this deletes has been merged, so no history is lost. */
    {"pr merge", WRITES,
     REPO BODY "!admin author-email,A= auto delete-branch,d disable-auto match-head-commit= "
               "merge,m rebase,r squash,s subject,t=",
     "%"},
    {"pr ready", WRITES, REPO "undo", "%"},
    {"pr revert", WRITES, REPO BODY "draft,d title,t=", "%"},
    {"pr review", WRITES, REPO BODY "approve,a comment,c request-changes,r", "%"},
    {"pr update-branch", WRITES, REPO "!rebase", "%"},

    {"release list|ls", READS,
     REPO JSON "exclude-drafts exclude-pre-releases limit,L= order,O=", NULL},
    {"release view", READS, REPO JSON, NULL},
    {"release create|new", WRITES,
     RELEASE "draft,d fail-on-no-commits generate-notes notes-from-tag notes-start-tag= "
             "prerelease,p",
     "=#"},
    {"release edit", WRITES, RELEASE "draft prerelease tag=", NULL},
    {"release upload", WRITES, REPO "clobber", "=#"},
    {"release download", READS,
     REPO ESCAPES "archive,A= clobber dir,D/ output,O> pattern,p= skip-existing", NULL},
    {"release verify", READS, REPO FORMAT, NULL},
    {"release verify-asset", READS, REPO FORMAT, "=$"},

    {"run list|ls", READS,
     REPO JSON "all,a branch,b= commit,c= created= event,e= limit,L= status,s= user,u= workflow,w=",
     NULL},
    {"run view", READS, REPO JSON "attempt,a= exit-status job,j= log log-failed verbose,v", NULL},
    {"run watch", READS, REPO "compact exit-status interval,i=", NULL},
    {"run cancel", WRITES, REPO "force", NULL},
    {"run rerun", WRITES, REPO "debug,d failed job,j=", NULL},
    {"run download", READS, REPO "dir,D/ name,n= pattern,p=", NULL},

    {"search issues", READS, SEARCH_ISSUES "include-prs search-type=", NULL},
    {"search prs", READS,
     SEARCH_ISSUES "base,B= checks= draft head,H= merged merged-at= review= review-requested= "
                   "reviewed-by=",
     NULL},
    {"search repos", READS,
     SEARCH "archived created= followers= forks= good-first-issues= help-wanted-issues= "
            "include-forks= language= license= match= number-topics= size= stars= topic= updated=",
     NULL},
    {"search commits", READS,
     SEARCH "author= author-date= author-email= author-name= committer= committer-date= "
            "committer-email= committer-name= hash= merge parent= repo,R= tree=",
     NULL},
    {"search code", READS,
     JSON "extension= filename= language= limit,L= match= owner= repo,R= size=", NULL},

    {"repo view", READS, JSON "branch,b=", "~"},
    {"repo read-dir", READS, REPO JSON "ref=", NULL},
    {"repo read-file", READS, REPO JSON ESCAPES "clobber output,o> ref=", NULL},
    {"repo list|ls", READS,
     JSON "archived fork language,l= limit,L= no-archived source topic= visibility=", NULL},
    {"repo autolink|deploy-key list|ls|view", READS, REPO JSON, NULL},
    {"repo gitignore|license list|ls|view", READS, "", NULL},

    {"cache list|ls", READS, REPO JSON "key,k= limit,L= order,O= ref,r= sort,S=", NULL},
    {"discussion list|ls", READS,
     REPO JSON "after= answered author,A= category,c= label,l= limit,L= order= search,S= sort= "
               "state,s=",
     NULL},
    {"discussion view", READS, REPO JSON "after= comments,c limit,L= order=", "%"},
    {"gist list|ls", READS, "filter= include-content limit,L= public secret", NULL},
    {"gist view", READS, ESCAPES "filename,f= files raw,r", NULL},
    {"label list|ls", READS, REPO JSON "limit,L= order= search,S= sort=", NULL},
    {"org list|ls", READS, "limit,L=", NULL},
    {"project list|ls|view|field-list|item-list", READS,
     FORMAT "closed field= field-id= limit,L= owner= query=", NULL},
    {"ruleset|rs list|ls|view|check", READS, REPO "default limit,L= org,o= parents,p", NULL},
    {"secret list|ls", READS, SECRET JSON, NULL},
    {"status", READS, "exclude,e= org,o=", NULL},
    {"variable list|ls|get", READS, VARIABLE JSON, NULL},
    {"workflow list|ls", READS, REPO JSON "all,a limit,L=", NULL},
    {"workflow view", READS, REPO "ref,r= yaml,y", NULL},
    {"version|help|licenses", READS, "", NULL},

    /* The rest ask, and are here so that their files and their repositories are known. */
    {AGENT " create", RARELY_WRITES, REPO "base,b= custom-agent,a= follow from-file,F<", NULL},
    {"attestation|at download", RARELY_READS, ATTESTATION, "<"},
    {"attestation|at verify", RARELY_READS,
     ATTESTATION FORMAT "bundle,b< bundle-from-oci cert-identity= cert-identity-regex,i= "
                        "cert-oidc-issuer= custom-trusted-root< deny-self-hosted-runners "
                        "no-public-good signer-digest= signer-repo= signer-workflow= "
                        "source-digest= source-ref=",
     "<"},
    {"attestation|at trusted-root", RARELY_READS, "hostname= tuf-root< tuf-url% verify-only", NULL},
    {"cache delete", RARELY_WRITES, REPO "all,a ref,r= succeed-on-no-caches", NULL},
    {"codespace|cs create|delete|edit|rebuild|stop", WRITES_ACCOUNT, "", NULL},
    {"discussion comment", RARELY_WRITES, REPO BODY "!delete edit yes", "%"},
    {"discussion create", RARELY_WRITES, REPO BODY "category,c= label,l= title,t=", NULL},
    {"discussion edit", RARELY_WRITES,
     REPO BODY "add-label= category,c= remove-label= title,t=", "%"},
    {"gist create|new", WRITES_ACCOUNT, "desc,d= filename,f= public,p", "<"},
    {"gist edit", WRITES_ACCOUNT, "add,a< desc,d= filename,f= remove,r=", "%<"},
    {"gist delete|rename", WRITES_ACCOUNT, "yes", "%="},
    {"ssh-key|gpg-key delete", WRITES_ACCOUNT, "yes,y confirm", NULL},
    {"label clone", RARELY_WRITES, REPO "force,f", "*"},
    {"label create", RARELY_WRITES, REPO "color,c= description,d= force,f", NULL},
    {"label edit", RARELY_WRITES, REPO "color,c= description,d= name,n=", NULL},
    {"label delete", RARELY_WRITES, REPO "yes confirm", NULL},
    {"project close|copy|create|delete|edit|field-[cd]*|item-[acde]*|link|mark-template|unlink",
     WRITES_ACCOUNT, "", NULL},
    {"repo autolink create|new", RARELY_WRITES, REPO "numeric,n", NULL},
    {"repo create|new|fork", WRITES_ACCOUNT, "", NULL},
    {"repo edit", RARELY_WRITES,
     "accept-visibility-change-consequences add-topic= !allow-forking allow-update-branch "
     "!default-branch= delete-branch-on-merge description,d= !enable-advanced-security "
     "enable-auto-merge enable-discussions enable-issues enable-merge-commit enable-projects "
     "enable-rebase-merge !enable-secret-scanning !enable-secret-scanning-push-protection "
     "enable-squash-merge enable-wiki homepage,h= remove-topic= squash-merge-commit-message= "
     "!template !visibility=",
     "~"},
    {"repo sync", RARELY_WRITES, "branch,b= !force source,s*", "~"},
    {"variable set", RARELY_WRITES, VARIABLE VALUE, NULL},
    {"variable delete|remove", RARELY_WRITES, VARIABLE, NULL},
    {"workflow disable|enable", RARELY_WRITES, REPO, NULL},
    {"workflow run", RARELY_WRITES, REPO "field,F@ json raw-field,f= ref,r=", NULL},
    {0},
};
