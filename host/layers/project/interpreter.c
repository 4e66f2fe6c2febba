#include "host/layers/project/interpreter.h"

#include "host/base/text/pattern.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

/* Each list is words with a space on both sides. */
struct family {
    const char *names;  /* A version may follow. */
    const char *code;   /* The options that take code. To block one is to block them all. */
    const char *valued; /* Those whose value is the rest of the word, or else the next word. */
    const char *joined; /* Those whose value can only be the rest of the word. */
    const char *final;  /* Those that name the program, as a script would. */
};

static const struct family families[] = {
    {" python pypy ", " -c ", " -W -X --check-hash-based-pycs ", "", " -m "},
    {" sh bash dash ash zsh ksh mksh csh tcsh ", " -c ", " -o -O --rcfile --init-file ", "", ""},
    {" fish ", " -c -C --command --init-command ", " -d -o -p -f ", "", ""},
    {" node nodejs bun tsx ts-node ", " -e -p --eval --print ",
     " -r -C --require --import --loader --experimental-loader --conditions --input-type --title "
     "--env-file --env-file-if-exists --inspect-port --disable-warning --unhandled-rejections "
     "--redirect-warnings --dns-result-order --icu-data-dir --openssl-config --watch-path "
     "--test-reporter --test-reporter-destination --test-name-pattern ",
     "", " --run "},
    {" ruby ", " -e ", " -C -E -I -r --encoding --enable --disable ", " -F -i -x -W ", " -S "},
    {" perl ", " -e -E ", " -I ", " -M -m -F -i -x -C -D -V ", ""},
    {" php ", " -r -B -R -E --run ", " -c -d -z ", "", " -f "},
    {" lua luajit ", " -e ", " -l ", "", ""},
    {" Rscript ", " -e ", "", "", ""},
};

/* Programs that run the command in their later arguments. */
static const char wrappers[] = " env nice nohup setsid stdbuf time timeout xargs find busybox "
                               "uv poetry pipenv npx pnpm yarn ";

/* These take code in one family, and in another mean something harmless, as in `sh -e`. */
static const char code_elsewhere[] = " -c -e -E -p -r ";

static bool names(const char *list, const char *program)
{
    const char *const name = path_last_name(program);
    const size_t stem = strcspn(name, "0123456789");
    return strchr(name + stem, '-') == NULL && pattern_lists_word(list, (struct bytes){name, stem});
}

static const struct family *family_of(const char *program)
{
    for (size_t index = 0; index < COUNT_OF(families); index++) {
        if (names(families[index].names, program)) {
            return &families[index];
        }
    }
    return NULL;
}

static const char *blocker(const struct family *family, struct bytes option,
                           const struct strings *blocked)
{
    const bool takes_code = pattern_lists_word(family->code, option);
    const char *synonym = NULL;
    if (!takes_code && pattern_lists_word(code_elsewhere, option)) {
        return NULL;
    }
    for (size_t index = 0; index < blocked->count; index++) {
        const char *const item = blocked->items[index];
        if (strlen(item) == option.length && memcmp(item, option.data, option.length) == 0) {
            return item;
        }
        if (takes_code && synonym == NULL &&
            pattern_lists_word(family->code, bytes_of_text(item))) {
            synonym = item;
        }
    }
    return synonym;
}

enum sequel { SEQUEL_OPTION, SEQUEL_VALUE, SEQUEL_PROGRAM };

/* Looks at one word: a long option, or a cluster of short ones. Says what the next word is. */
static const char *scan_word(const struct family *family, const char *word,
                             const struct strings *blocked, enum sequel *sequel)
{
    const bool is_long = word[1] == '-';
    for (const char *rest = word + 1; *rest != '\0';) {
        const char letter[] = {'-', *rest};
        const struct bytes option =
            is_long ? (struct bytes){word, strcspn(word, "=")} : (struct bytes){letter, 2};
        const char *const item = blocker(family, option, blocked);
        rest = is_long ? word + option.length : rest + 1;
        if (item != NULL || pattern_lists_word(family->final, option)) {
            *sequel = SEQUEL_PROGRAM;
            return item;
        }
        if (pattern_lists_word(family->valued, option)) {
            /* A shell takes the value from the next word, and goes on with the cluster. */
            const bool is_shell = names(family->names, "sh");
            *sequel = *rest == '\0' || is_shell ? SEQUEL_VALUE : SEQUEL_OPTION;
            if (!is_shell) {
                break;
            }
        }
        if (is_long || pattern_lists_word(family->joined, option)) {
            break;
        }
    }
    return NULL;
}

const char *interpreter_blocked(char *const *arguments, const struct strings *blocked)
{
    const bool wrapped = names(wrappers, arguments[0]);
    const struct family *family = family_of(*arguments++);
    while (wrapped && family == NULL && *arguments != NULL) {
        family = family_of(*arguments++);
    }
    const char *item = NULL;
    enum sequel sequel = SEQUEL_OPTION;
    for (; family != NULL && sequel != SEQUEL_PROGRAM && *arguments != NULL; arguments++) {
        const char *const word = *arguments;
        if (sequel == SEQUEL_VALUE) {
            sequel = SEQUEL_OPTION;
        } else if ((word[0] == '-' || word[0] == '+') && word[1] != '\0' &&
                   strcmp(word, "--") != 0) {
            item = scan_word(family, word, blocked, &sequel);
        } else {
            sequel = SEQUEL_PROGRAM;
        }
    }
    return item;
}
