#include "helpers/history/autorun.h"

#include "helpers/history/content.h"
#include "helpers/history/git.h"
#include "host/base/text/pattern.h"
#include "runtime/base/path.h"

#include <jansson.h>
#include <stdlib.h>

enum { MANIFEST_BYTES_MAX = 1024 * 1024 };

/* A git hook counts by its name alone, since core.hooksPath can name any folder. */
static const char names[] =
    "pre-commit|prepare-commit-msg|commit-msg|post-commit|pre-merge-commit|post-merge|pre-rebase|"
    "post-checkout|post-rewrite|pre-push|reference-transaction|.pre-commit-config.y*ml|"
    "lefthook*.*ml|.lefthook*.*ml|.lintstagedrc*|lint-staged.config.*|.huskyrc*|.overcommit.yml|"
    ".envrc|mise.toml|.mise.toml|*.code-workspace|.devcontainer.json|.dir-locals.el|.exrc|"
    ".nvim.lua|.mcp.json|.pnpmfile.cjs|setup.py|build.rs|.gitlab-ci.yml|.travis.yml|.drone.yml|"
    ".cirrus.yml|.woodpecker.y*ml|Jenkinsfile|azure-pipelines.y*ml|bitbucket-pipelines.yml|"
    "appveyor.yml|.appveyor.yml|cloudbuild.y*ml|buildspec.yml";

/* These are matched against the path with a slash before it. */
static const char places[] =
    "*/.husky/*|*/.githooks/*|*/.git-hooks/*|*/.hooks/*|*/.vscode/tasks.json|*/.vscode/launch.json|"
    "*/.vscode/settings.json|*/.vscode/mcp.json|*/.zed/tasks.json|*/.zed/settings.json|"
    "*/.idea/runConfigurations/*|*/.idea/workspace.xml|*/.idea/*Tasks.xml|*/.devcontainer/*|"
    "*/.claude/settings*.json|*/.claude/hooks/*|*/.cursor/mcp.json|*/.cursor/hooks.json|"
    "*/.codex/config.toml|"
    "*/.github/workflows/*|*/.github/actions/*|*/.gitea/workflows/*|*/.forgejo/workflows/*|"
    "*/.circleci/*|*/.buildkite/*|*/.woodpecker/*|*/.gitlab/ci/*";

/* Gives the members of a package's manifest that hold commands, or NULL if it cannot be read. */
static json_t *scripts_of(const struct state *state)
{
    static const char *const keys[] = {"scripts", "husky", "lint-staged", "simple-git-hooks"};
    struct buffer text = {0};
    const bool loaded =
        state->mode != 0 && state->size <= MANIFEST_BYTES_MAX && content_load(&state->hash, &text);
    json_t *const manifest = loaded ? json_loadb(buffer_text(&text), text.length, 0, NULL) : NULL;
    json_t *const scripts = manifest != NULL || state->mode == 0 ? json_object() : NULL;
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        json_object_set(scripts, keys[index], json_object_get(manifest, keys[index]));
    }
    json_decref(manifest);
    buffer_free(&text);
    return scripts;
}

bool autorun_is_affected(const struct change *change)
{
    const char *const name = path_last_name(change->path);
    if (S_ISDIR(change->after.mode != 0 ? change->after.mode : change->before.mode)) {
        return false;
    }
    if (git_is_inner(change->path)) {
        return git_is_setting(change->path, change->after.mode) && strstr(name, ".sample") == NULL;
    }
    if (strcmp(name, "package.json") == 0 || strcmp(name, "composer.json") == 0) {
        json_t *const before = scripts_of(&change->before);
        json_t *const after = scripts_of(&change->after);
        const bool differ = !json_equal(before, after);
        json_decref(before);
        json_decref(after);
        return differ;
    }
    char *const path = text_format("/%s", change->path);
    const bool fits = pattern_word_matches(bytes_of_text(names), name) ||
                      pattern_word_matches(bytes_of_text(places), path);
    free(path);
    return fits;
}
