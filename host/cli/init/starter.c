#include "host/cli/init/starter.h"

#include "host/base/json/value.h"
#include "host/layers/project/rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100, ITEM_INDENT = 6 };

#define JAVA_COMMANDS "java,javac,jar,javap,javadoc,kotlinc,"

/* Each list has a comma after every item. */
static const char *const kind_commands[KIND_COUNT] = {
    [KIND_PYTHON] =
        "python,python3,pip,pip3,pytest,coverage,tox,nox,uv,poetry,pdm,pipenv,ruff,black,isort,"
        "flake8,pylint,mypy,pyright,",
    [KIND_NODE] = "node,npm,npx,pnpm,yarn,bun,tsc,tsx,eslint,prettier,jest,vitest,mocha,vite,",
    [KIND_C] = "cc,c++,gcc,g++,clang,clang++,ar,nm,cmake,ctest,meson,ninja,autoreconf,pkg-config,"
               "clang-format,clang-tidy,gdb,valgrind,./*,build/*,",
    [KIND_RUST] = "cargo,rustc,rustfmt,target/*,./target/*,",
    [KIND_GO] = "go,gofmt,./*,",
    [KIND_MAVEN] = "mvn,./mvnw," JAVA_COMMANDS,
    [KIND_GRADLE] = "gradle,./gradlew," JAVA_COMMANDS,
};

static const char everyday_commands[] =
    "make,sh,bash,ls,cat,head,tail,wc,grep,rg,find,tree,stat,file,du,diff,cmp,sort,uniq,cut,tr,sed,"
    "awk,jq,echo,printf,pwd,which,date,sleep,true,false,test,basename,dirname,realpath,sha256sum,"
    "mkdir,rmdir,touch,cp,mv,rm,ln,chmod,patch,tar,gzip,gunzip,zip,unzip,curl,wget,gh,"
    "sonbal tools,";

static const char git_commands[] =
    "git status,git diff,git log,git show,git blame,git grep,git add,git rm,git mv,git commit,"
    "git branch,git checkout,git switch,git restore,git reset,git revert,git merge,git rebase,"
    "git cherry-pick,git stash,git tag,git apply,git am,git format-patch,git bisect,git clean,"
    "git init,git clone,git fetch,git pull,git push,git remote,git submodule,git config,"
    "git describe,git reflog,git shortlog,git ls-files,git ls-tree,git cat-file,git rev-parse,"
    "git rev-list,git merge-base,git check-ignore,git ls-remote,git worktree list,git "
    "--version,git --no-pager status,git --no-pager diff,"
    "git --no-pager log,git --no-pager show,git --no-pager branch,git --no-pager grep,git "
    "--no-pager blame,";

static const char *const kind_dotfiles[KIND_COUNT] = {
    [KIND_PYTHON] = ".python-version,.flake8,.pylintrc,.coveragerc,.ruff.toml,.readthedocs.y*ml,",
    [KIND_NODE] = ".nvmrc,.npmignore,.eslint*,.prettier*,.babelrc*,.mocharc*,.browserslistrc,",
    [KIND_C] = ".clang-format,.clang-tidy,.clangd,",
    [KIND_RUST] = ".rustfmt.toml,.clippy.toml,",
    [KIND_GO] = ".golangci.*,.goreleaser.*,",
    [KIND_MAVEN] = ".java-version,.sdkmanrc,",
    [KIND_GRADLE] = ".java-version,.sdkmanrc,",
};

static const char everyday_dotfiles[] = ".gitignore,.gitattributes,.gitkeep,.gitmodules,.mailmap,."
                                        "gitlab-ci.yml,.editorconfig,.dockerignore,"
                                        ".pre-commit-config.yaml,.env.example,.env.sample,";

/* Appends the items as JSON strings, from a new line on, wrapped for a person to read. */
static void append_group(struct buffer *text, const char *items)
{
    size_t column = LINE_WIDTH;
    for (size_t length = 0; *items != '\0'; items += length + 1) {
        length = strcspn(items, ",");
        const size_t width = length + strlen(" \"\",");
        buffer_append_text(text, text->data[text->length - 1] == '[' ? "" : ",");
        if (column + width > LINE_WIDTH) {
            column = ITEM_INDENT - 1;
            buffer_printf(text, "\n%*s", (int)column, "");
        }
        buffer_printf(text, " \"%.*s\"", (int)length, items);
        column += width;
    }
}

static void append_groups(struct buffer *text, struct kinds kinds, const char *const *groups)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        append_group(text, kinds.has[kind] ? groups[kind] : "");
    }
}

char *starter_rules(struct kinds kinds)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\n  \"version\": %d,\n  \"commands\": {\n    \"allowed\": [",
                  RULES_VERSION);
    append_groups(&text, kinds, kind_commands);
    append_group(&text, everyday_commands);
    append_group(&text, git_commands);
    buffer_append_text(&text,
                       "\n    ],\n"
                       "    \"blocked_args\": [\"-c\", \"-e\", \"--eval\"],\n"
                       "    \"warn_patterns\": [\"rm -rf\", \"git push\", \"git reset --hard\"]\n"
                       "  },\n"
                       "  \"files\": {\n"
                       "    \"allowed_extensions\": [],\n"
                       "    \"allowed_names\": [");
    append_groups(&text, kinds, kind_dotfiles);
    append_group(&text, everyday_dotfiles);
    buffer_append_text(&text, "\n    ]\n  },\n  \"limits\": {");
    for (size_t limit = 0; limit < RULES_LIMIT_COUNT; limit++) {
        buffer_printf(&text, "%s\n    \"%s\": %" PRId64, limit > 0 ? "," : "",
                      rules_limit_keys[limit].name, rules_default_limits[limit]);
    }
    buffer_append_text(&text, "\n  },\n  \"tools\": []\n}\n");
    return text.data;
}

char *starter_sandbox(void)
{
    return memory_copy_text("{\n  \"enabled\": true,\n  \"rules\": []\n}\n");
}
