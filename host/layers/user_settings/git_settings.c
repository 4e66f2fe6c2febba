#include "host/layers/user_settings/git_settings.h"

#include "host/base/config/folders.h"
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/protocol/places.h"
#include "host/layers/sandbox/mount_rules.h"
#include "host/layers/user_settings/shell.h"
#include "host/layers/user_settings/stand_in.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"
#include "runtime/git/settings.h"
#include "runtime/sandbox/places.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The depth is git's own limit. */
enum { INCLUDE_DEPTH_MAX = 10, SOURCES_MAX = 100 };

/* A pattern that ends in a wildcard is for a section that has only switches, numbers and names. */
static const char plain_keys[] =
    "user.name|user.email|user.useconfigonly|author.name|author.email|committer.name|"
    "committer.email|core.autocrlf|core.eol|core.safecrlf|core.filemode|core.symlinks|"
    "core.ignorecase|core.precomposeunicode|core.quotepath|core.whitespace|core.abbrev|"
    "core.commentchar|core.commentstring|core.compression|core.sharedrepository|core.trustctime|"
    "core.checkstat|core.logallrefupdates|core.bigfilethreshold|core.checkroundtripencoding|"
    "init.defaultbranch|init.defaultobjectformat|init.defaultrefformat|add.ignoreerrors|"
    "am.keepcr|am.threeway|am.messageid|apply.whitespace|apply.ignorewhitespace|blame.date|"
    "blame.showemail|branch.autosetupmerge|branch.autosetuprebase|branch.sort|checkout.guess|"
    "checkout.defaultremote|clean.requireforce|clone.defaultremotename|commit.cleanup|"
    "commit.verbose|commit.gpgsign|diff.algorithm|diff.context|diff.renames|diff.renamelimit|"
    "diff.noprefix|diff.mnemonicprefix|diff.relative|diff.submodule|diff.ignoresubmodules|"
    "diff.indentheuristic|fetch.all|fetch.prune|fetch.prunetags|fetch.recursesubmodules|"
    "*.fsckobjects|format.pretty|format.signoff|gc.auto|gc.*expire|gc.*expireunreachable|"
    "grep.linenumber|grep.patterntype|grep.extendedregexp|i18n.*encoding|index.version|log.date|"
    "log.decorate|log.follow|log.abbrevcommit|log.mailmap|maintenance.auto|merge.ff|merge.log|"
    "merge.conflictstyle|merge.autostash|merge.renames|merge.renamelimit|merge.renormalize|"
    "merge.directoryrenames|merge.defaulttoupstream|merge.verifysignatures|notes.rewrite.*|"
    "notes.rewritemode|notes.rewriteref|protocol.version|protocol.allow|protocol.*.allow|pull.ff|"
    "pull.rebase|pull.autostash|pull.twohead|push.default|push.autosetupremote|push.followtags|"
    "push.gpgsign|push.recursesubmodules|push.useforceifincludes|rebase.auto*|rebase.backend|"
    "rebase.forkpoint|rebase.updaterefs|rebase.rebasemerges|rebase.missingcommitscheck|"
    "rebase.abbreviatecommands|rerere.enabled|rerere.autoupdate|revert.reference|safe.directory|"
    "safe.barerepository|stash.index|stash.show*|status.short|status.branch|status.show*|"
    "status.relativepaths|status.renames|submodule.recurse|tag.gpgsign|tag.forcesignannotated|"
    "tag.sort|trailer.separators|trailer.where|trailer.ifexists|trailer.ifmissing|"
    "versionsort.suffix|worktree.guessremote|worktree.userelativepaths|filter.*.required|"
    "remote.pushdefault|remote.*.prune|remote.*.prunetags|remote.*.tagopt|branch.*.mergeoptions|"
    "branch.*.rebase|trailer.*.key|trailer.*.where|trailer.*.ifexists|trailer.*.ifmissing|"
    "core.notesref|format.subjectprefix|pretty.*|tar.umask|merge.suppressdest|merge.branchdesc|"
    "grep.fullname|status.submodulesummary|clone.rejectshallow|lfs.fetchinclude|lfs.fetchexclude";

static const char hook_names[] =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc "
    "reference-transaction post-index-change";

/* git before 2.42 drops what gpg prints, so the cure goes to git's own standard error. Some
 * versions make a tag without its signature if ssh-keygen fails, and give up only if it succeeds
 * without having written one, so the script exits with 0 for a tag. */
static const char signer_script[] =
    "#!/bin/sh\n"
    "case $1/$(git config gpg.format) in\n"
    "  -Y/*) program=ssh-keygen ;; */x509) program=gpgsm ;; *) program=gpg ;;\n"
    "esac\n"
    "case \" $* \" in *' -bsau '* | ' -Y sign '*) ;; *) exec $program \"$@\" ;; esac\n"
    "$program \"$@\" && exit\n"
    "cure=\"sonbal: git is set to sign this, and the user's key is outside the sandbox. Do not \\\n"
    "turn signing off; ask the user to run \\`sonbal allow --sign\\` in the project.\"\n"
    "{ echo \"$cure\" >>/proc/$PPID/fd/2; } 2>/dev/null || echo \"$cure\" >&2\n"
    "for signed; do :; done\n"
    "[ \"$1\" = -Y ] && head -n 1 \"$signed\" | grep -q '^object '\n";

/* Which file is being read, and where its settings go. */
struct reading {
    struct carried *carried;
    const char *source;
    bool is_exposed; /* Commands could have written it, or the file that includes it. */
    unsigned depth;
    struct strings *kept; /* Keys and values in turn. */
    struct totals {
        unsigned sources;
        bool chooses_key; /* Some file has gpg.format or user.signingKey. */
    } * totals;
};

static bool fits(const char *patterns, const char *word)
{
    return pattern_word_matches(bytes_of_text(patterns), word);
}

bool git_settings_key_is_plain(const char *key)
{
    return fits(plain_keys, key) && strchr(key, '/') == NULL;
}

/* Takes the pairs. */
static void add_settings(struct carried *carried, const char *name, struct strings *pairs)
{
    struct buffer text = {0};
    git_config_render(pairs, &text);
    carried_add_file(carried, name, buffer_finish(&text), SYNTAX_LINES);
    strings_free(pairs);
}

/* Has `key` name the path `name` of the private home. */
static void point_at(struct strings *pairs, const char *key, const char *name)
{
    char *const inside = text_format("%s/%s", mount_rules_home(), name);
    git_config_add(pairs, key, inside);
    free(inside);
}

/* A name in the private home that stays the same for the same one of the user's paths. */
static char *name_for(const char *kind, const char *path)
{
    return text_format(CARRIED_FOLDER "/%s-%08x", kind, (unsigned)text_hash(TEXT_HASH_START, path));
}

/* These files are copied whole. Where a command could have chosen the path, as in a repository of
 * dotfiles, it could name a key, so the file's real name must then show what it is. */
static void copy_whole(struct carried *carried, const char *path, bool is_exposed, const char *name)
{
    char *const real = carried_look(carried, path) ? realpath(path, NULL) : NULL;
    if (real == NULL) {
        return;
    }
    struct buffer text = {0};
    if ((is_exposed || carried_is_exposed(carried, path)) &&
        !fits("*ignore*|*exclude*|*attributes*|*message*|*commit*|*allowed?signers*|*mailmap*",
              path_last_name(real))) {
        strings_take(&carried->problems,
                     text_format("git here goes without the user's %s, because commands could have "
                                 "chosen that file; ask the user to put \"ignore\", \"attributes\" "
                                 "or \"message\" in its name",
                                 path));
    } else if (io_read_file(AT_FDCWD, real, O_NOFOLLOW, CARRIED_BYTES_MAX, &text)) {
        carried_add_file(carried, name, memory_copy_text(buffer_text(&text)), SYNTAX_OPAQUE);
    } else {
        /* That reports the cause. */
        free(carried_read(carried, path));
    }
    buffer_free(&text);
    free(real);
}

static void carry_file(const struct reading *reading, const char *key, const char *path)
{
    char *const name = name_for(strrchr(key, '.') + 1, path);
    copy_whole(reading->carried, path, reading->is_exposed, name);
    point_at(reading->kept, key, name);
    free(name);
}

/* A hook is a script, which can hold anything, and git skips one that is missing. */
static void carry_hooks(const struct reading *reading, const char *key, const char *path)
{
    char *const folder = name_for("hooks", path);
    char *const cure =
        text_format("the user's git runs the hooks in %s, which is outside the "
                    "sandbox; ask the user to run `sonbal init` and accept its offer",
                    path);
    carried_look(reading->carried, path);
    for (const char *hook = hook_names; *hook != '\0'; hook += strspn(hook, " ")) {
        const int length = (int)strcspn(hook, " ");
        char *const program = text_format("%s/%.*s", path, length, hook);
        char *const name = text_format("%s/%.*s", folder, length, hook);
        if (access(program, X_OK) == 0) {
            carried_add_file(reading->carried, name, stand_in_script(program, cure), SYNTAX_OPAQUE);
        }
        free(name);
        free(program);
        hook += length;
    }
    point_at(reading->kept, key, folder);
    free(cure);
    free(folder);
}

static void carry_path(const struct reading *reading, const char *key, const char *value)
{
    struct carried *const carried = reading->carried;
    char *const path = folders_expand(value);
    const bool is_folder = fits("core.hookspath|init.templatedir", key);
    if (path[0] == '/' && is_folder && !reading->is_exposed && !carried_is_exposed(carried, path)) {
        strings_add_once(&carried->git_folders, path);
    }
    if (path[0] != '/' || path_beneath(carried->root, path) != NULL ||
        (is_folder && (key[0] == 'i' || path_beneath_any(&carried->readable, path)))) {
        git_config_add(reading->kept, key, path);
    } else {
        (is_folder ? carry_hooks : carry_file)(reading, key, path);
    }
    free(path);
}

/* A command line can hold a credential. One that is not known to be harmless is replaced by one
 * that fails, since git would otherwise store or merge the file without it. */
static void carry_command(const struct reading *reading, const char *key, const char *value)
{
    const bool is_alias = text_starts_with(key, "alias.");
    const bool is_harmless =
        is_alias
            ? pattern_text_matches("^[a-z-]{1,20}( +(--?[a-zA-Z-]{0,24}[0-9]{0,3}|[a-z.]{1,12}|"
                                   "HEAD[~^]?[0-9]?))*$",
                                   value, false)
            : fits("|true|false|cat|git-lfs clean -- %f|git-lfs smudge -- %f|"
                   "git-lfs smudge --skip -- %f|git-lfs filter-process|"
                   "git-lfs filter-process --skip",
                   value);
    /* The key goes into a shell command. */
    const bool can_name = key[strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                          "0123456789._-")] == '\0';
    char *const failure = text_format(
        "%secho 'sonbal: %s was left out of the global git settings here, because a command line "
        "can hold a secret; %s' >&2; exit 1; :",
        is_alias ? "!" : "", can_name ? key : "this program",
        is_alias ? "write the git command out" : "ask the user for it, and set it with git config");
    git_config_add(reading->kept, key, is_harmless ? value : failure);
    if (!is_harmless && text_starts_with(key, "filter.")) {
        char *const required = text_format("%.*s.required", (int)(strrchr(key, '.') - key), key);
        git_config_add(reading->kept, required, "true");
        free(required);
    }
    free(failure);
}

/* The sandbox has no ssh key, so a rewrite to ssh would only break what works over https. */
static void carry_rewrite(const struct reading *reading, const char *key, const char *value)
{
    const char *const name = strrchr(key, '.');
    char *const base = text_format("%.*s", (int)(name - key), key);
    char *const clean_base = git_url_without_login(base);
    char *const clean_key = text_format("%s%s", clean_base, name);
    char *const clean_value = git_url_without_login(value);
    if (fits("url.http://*|url.https://*|url.file://*|url./*", base)) {
        git_config_add(reading->kept, clean_key, clean_value);
    }
    free(clean_value);
    free(clean_key);
    free(clean_base);
    free(base);
}

static void read_source(struct reading reading);

/* The file of a conditional include is filtered into one of its own, and git inside judges the
 * condition. Every path is the same there. */
static void carry_include(const struct reading *reading, const char *key, const char *value)
{
    char *const path = folders_resolve_setting(reading->source, value);
    char *const clean_key = git_url_without_login(key);
    const bool is_conditional = strcmp(key, "include.path") != 0;
    struct strings own = {0};
    struct reading inner = *reading;
    inner.source = path;
    inner.depth++;
    inner.kept = is_conditional ? &own : reading->kept;
    read_source(inner);
    if (is_conditional) {
        const char *const pattern = strchr(clean_key, ':') + 1;
        char *const folder = path_parent(reading->source);
        char *const whole = text_starts_with(pattern, "./")
                                ? text_format("%.*s%s%s", (int)(pattern - clean_key), clean_key,
                                              folder, pattern + 1)
                                : memory_copy_text(clean_key);
        char *const name = name_for("include", path);
        add_settings(reading->carried, name, &own);
        point_at(reading->kept, whole, name);
        free(name);
        free(whole);
        free(folder);
    }
    free(clean_key);
    free(path);
}

/* A signing key is named by its id, its path or its public half. */
static void carry_key_choice(const struct reading *reading, const char *key, const char *value)
{
    reading->totals->chooses_key = true;
    git_config_add(reading->kept, key,
                   fits("*command", key)          ? "echo key::outside"
                   : fits("*PRIVATE KEY*", value) ? "outside"
                                                  : value);
}

static const struct {
    const char *keys;
    void (*carry)(const struct reading *reading, const char *key, const char *value);
} special_keys[] = {
    {"include.path|includeif.*:*.path", carry_include},
    {"core.excludesfile|core.attributesfile|commit.template|gpg.ssh.allowedsignersfile|"
     "core.hookspath|init.templatedir|mailmap.file|blame.ignorerevsfile|diff.orderfile",
     carry_path},
    {"alias.*|filter.*.clean|filter.*.smudge|filter.*.process|merge.*.driver", carry_command},
    {"url.*.insteadof|url.*.pushinsteadof", carry_rewrite},
    {"gpg.format|user.signingkey|gpg.ssh.defaultkeycommand", carry_key_choice},
};

static void read_source(struct reading reading)
{
    struct carried *const carried = reading.carried;
    char *const text = reading.depth <= INCLUDE_DEPTH_MAX && reading.totals->sources++ < SOURCES_MAX
                           ? carried_read(carried, reading.source)
                           : NULL;
    if (text == NULL) {
        return;
    }
    struct strings pairs = {0};
    reading.is_exposed = reading.is_exposed || carried_is_exposed(carried, reading.source);
    if (!git_config_parse(text, &pairs)) {
        strings_take(&carried->problems,
                     text_format("git here has only the start of the user's %s, which has a syntax "
                                 "error; ask the user to mend that file",
                                 reading.source));
    }
    for (size_t index = 0; index < pairs.count; index += 2) {
        const char *const key = pairs.items[index];
        const char *const value = pairs.items[index + 1];
        if (git_settings_key_is_plain(key)) {
            git_config_add(reading.kept, key, value);
        }
        for (size_t kind = 0; kind < COUNT_OF(special_keys); kind++) {
            if (fits(special_keys[kind].keys, key)) {
                special_keys[kind].carry(&reading, key, value);
            }
        }
    }
    strings_free(&pairs);
    free(text);
}

void git_settings_carry(struct carried *carried)
{
    char *const config = shell_folder(&carried->variables, "XDG_CONFIG_HOME", ".config");
    char *const usual = text_format("%s/.gitconfig", folders()->home);
    char *const chosen = shell_folder(&carried->variables, "GIT_CONFIG_GLOBAL", ".gitconfig");
    char *const lower = text_format("%s/git/config", config);
    struct strings users = {0};
    struct totals totals = {0};
    if (strcmp(chosen, usual) == 0) {
        read_source((struct reading){carried, lower, .kept = &users, .totals = &totals});
    }
    read_source((struct reading){carried, chosen, .kept = &users, .totals = &totals});
    static const char *const default_files[] = {"git/ignore", "git/attributes"};
    for (size_t index = 0; index < COUNT_OF(default_files); index++) {
        char *const path = text_format("%s/%s", config, default_files[index]);
        char *const name = text_format(".config/%s", default_files[index]);
        copy_whole(carried, path, false, name);
        free(name);
        free(path);
    }
    /* Sonbal's own settings go in the file that git reads first, so that `git config --global`
     * lists only the user's. What `sonbal allow` grants must override the choice of a key too. */
    struct strings own = {0};
    point_at(&own, "gpg.program", CARRIED_FOLDER "/sign");
    point_at(&own, "gpg.ssh.program", CARRIED_FOLDER "/sign");
    point_at(&own, "gpg.x509.program", CARRIED_FOLDER "/sign");
    /* A cover is read-only. The same path in another worktree, or in a copy, is an ordinary file.
     */
    git_config_add(&own, "filter." SANDBOX_GIT_FILTER ".clean",
                   "if test -w %f; then cat; else git cat-file blob HEAD:%f; fi");
    git_config_add(totals.chooses_key ? &users : &own, "include.path", INSIDE_GIT_SETTINGS);
    carried_add_file(carried, CARRIED_FOLDER "/sign", memory_copy_text(signer_script),
                     SYNTAX_OPAQUE);
    add_settings(carried, ".config/git/config", &own);
    add_settings(carried, ".gitconfig", &users);
    free(lower);
    free(chosen);
    free(usual);
    free(config);
}
