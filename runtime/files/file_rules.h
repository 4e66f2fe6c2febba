/* Which files a project's rules let the file tools touch. Every function here is pure. */
#ifndef RUNTIME_FILES_FILE_RULES_H
#define RUNTIME_FILES_FILE_RULES_H

#include <stdbool.h>

/* The first byte of a rule. Its text follows. */
enum file_rule_kind { FILE_RULE_EXTENSION = 'e', FILE_RULE_NAME = 'n' };

enum file_verdict {
    FILE_VERDICT_ALLOWED,
    FILE_VERDICT_SECRET, /* A write to a file with a secret's name, or any use of a hidden one. */
    FILE_VERDICT_PROTECTED, /* A write in .git or .sonbal. */
    FILE_VERDICT_DOTFILE,
    FILE_VERDICT_EXTENSION,
};

/* Judges a path by its spelling alone. `rules` ends with NULL. */
enum file_verdict file_rules_judge(char *const *rules, const char *path, bool writing);

#endif
