/* Which files a project's rules let the file tools touch. Every function here is pure. */
#ifndef RUNTIME_FILES_FILE_RULES_H
#define RUNTIME_FILES_FILE_RULES_H

#include <stdbool.h>

/* The first byte of a rule. Its text follows. */
enum file_rule_kind { FILE_RULE_EXTENSION = 'e', FILE_RULE_NAME = 'n' };

enum file_verdict {
    FILE_VERDICT_ALLOWED,
    FILE_VERDICT_SECRET,    /* Its name says that it holds credentials. */
    FILE_VERDICT_PROTECTED, /* A write in .git or .sonbal. */
    FILE_VERDICT_DOTFILE,
    FILE_VERDICT_EXTENSION,
};

/* Whether a file's name is .env or one of its variants, other than a template. */
bool file_rules_is_dotenv(const char *name);

/* Judges a path by its spelling alone. `rules` ends with NULL. */
enum file_verdict file_rules_judge(char *const *rules, const char *path, bool writing);

#endif
