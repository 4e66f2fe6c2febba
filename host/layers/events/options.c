#include "host/layers/events/options.h"

#include "host/base/text/pattern.h"
#include "host/layers/events/names.h"

#include <string.h>
#include <strings.h>

/* Lists are as pattern_lists_word takes them. */
struct program_options {
    const char *names;   /* Programs, or subcommands that mean the same in many programs. */
    const char *letters; /* The short options that take a secret. NULL if any operand may be one. */
    const char *switches; /* Those without a value, which may come before one in the same word. */
    const char *long_options;
};

static const struct program_options programs[] = {
    {" curl ", "uUbE", "#0146BfgGiIjJkLlMnNOpqRsSvZ", " --user --proxy-user --cert --proxy-cert "},
    {" mysql mysqldump mysqladmin mysqlimport mysqlshow mysqlcheck mysqlpump mysqlbinlog mysqlsh "
     "mariadb mariadb-dump mariadb-admin mariadb-import mariadb-check mycli ",
     "p", "ABCEfHNnqrstvX", ""},
    {" login sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh twine "
     "cypher-shell rabbitmqadmin useradd usermod 7z 7za 7zz rar unrar xfreerdp rdesktop ",
     "p", "", ""},
    {" sqlcmd bcp osql tsql ipmitool mosquitto_pub mosquitto_sub ", "P", "", ""},
    {" zip unzip ", "P", "0123456789ejoqrv", ""},
    {" redis-cli valkey-cli redis-benchmark http https xh ", "a", "", ""},
    {" ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd ", "w", "xLvZ", ""},
    {" smbclient rpcclient ", "U", "", " --user "},
    {" lftp ", "u", "", ""},
    {" openssl ", "", "", " -k -K "},
    {" ssh-keygen ", "NP", "q", ""},
    {" snmpget snmpwalk snmpset ", "cAX", "", ""},
    {" add-generic-password add-internet-password unlock-keychain ", "wp", "", ""},
    {" secret ", "b", "", " --body --value --from-literal "},
    {" htpasswd sqlplus wpa_passphrase add_user change_password ", NULL, "", ""},
    /* These follow sshpass, and their -p is a port. */
    {" ssh scp sftp rsync ", "", "", ""},
};

static const char user_options[] = " -u -U --user --username --proxy-user --login ";

static bool is_word(struct bytes word, const char *text)
{
    return word.length == strlen(text) && strncasecmp(word.data, text, word.length) == 0;
}

static const struct program_options *find_program(struct bytes word)
{
    const char *const slash = memrchr(word.data, '/', word.length);
    const size_t folder = slash != NULL ? (size_t)(slash + 1 - word.data) : 0;
    const struct bytes name = {word.data + folder, word.length - folder};
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        if (pattern_lists_word(programs[index].names, name)) {
            return &programs[index];
        }
    }
    return NULL;
}

static bool is_secret(const struct option_reader *reader, struct bytes value)
{
    switch (reader->next) {
    case OPTION_VALUE_USER:
        /* Numbers alone are a user's and a group's ids. */
        return memchr(value.data, ':', value.length) != NULL &&
               strspn(value.data, "0123456789:") < value.length;
    case OPTION_VALUE_NAMED:
        return names_mark_secret(reader->name, value.data);
    default:
        return reader->next == OPTION_VALUE_SECRET;
    }
}

/* Sets what kind of value the option takes, and returns where in the word that would start. */
static size_t read_option(struct option_reader *reader, struct bytes word)
{
    const struct program_options *const program = reader->program;
    const struct bytes name = {word.data, size_min(names_length(word.data), word.length)};
    const bool ends = name.length == word.length || word.data[name.length] == '=';
    const size_t after_name = size_min(name.length + 1, word.length);
    const bool is_short = word.data[1] != '-';
    const size_t letter =
        program != NULL && is_short ? 1 + strspn(word.data + 1, program->switches) : word.length;
    if (letter < word.length && program->letters != NULL &&
        strchr(program->letters, word.data[letter]) != NULL) {
        reader->next = OPTION_VALUE_SECRET;
        return letter + 1;
    }
    if (program != NULL && pattern_lists_word(program->long_options, name)) {
        reader->next = OPTION_VALUE_SECRET;
        return after_name;
    }
    if (ends && pattern_lists_word(user_options, name)) {
        reader->next = OPTION_VALUE_USER;
        return after_name;
    }
    if (pattern_lists_word(user_options, (struct bytes){word.data, 2}) &&
        memchr(word.data, ':', word.length) != NULL) {
        reader->next = OPTION_VALUE_USER;
        return 2;
    }
    reader->next = ends ? OPTION_VALUE_NAMED : OPTION_VALUE_PLAIN;
    reader->name = name;
    return after_name;
}

static size_t read_operand(struct option_reader *reader, struct bytes word)
{
    const struct program_options *const program = find_program(word);
    if (reader->program != NULL && reader->program->letters == NULL) {
        return 0;
    }
    reader->program = program != NULL ? program : reader->program;
    if (is_word(word, "bearer") || (is_word(word, "by") && is_word(reader->name, "identified"))) {
        reader->next = OPTION_VALUE_SECRET;
    } else if ((reader->is_setting && memchr(word.data, '=', word.length) == NULL) ||
               is_word(word, "password") || (word.length == 4 && !memcmp(word.data, "AUTH", 4))) {
        reader->next = OPTION_VALUE_NAMED;
    }
    reader->name = word;
    reader->is_setting = reader->is_setting || is_word(word, "set") || is_word(word, "config") ||
                         is_word(word, "setenv");
    return word.length;
}

size_t options_read(struct option_reader *reader, struct bytes word)
{
    const bool is_option = word.length > 1 && word.data[0] == '-';
    /* A password may start with a dash, but these are options after one that had no value. */
    const bool is_surely_option = is_option && (word.length == 2 || word.data[1] == '-');
    const bool secret = !is_surely_option && is_secret(reader, word);
    reader->next = OPTION_VALUE_PLAIN;
    if (secret) {
        return 0;
    }
    if (!is_option) {
        return read_operand(reader, word);
    }
    const size_t start = read_option(reader, word);
    if (start == word.length) {
        return start;
    }
    const bool is_joined =
        is_secret(reader, (struct bytes){word.data + start, word.length - start});
    reader->next = OPTION_VALUE_PLAIN;
    return is_joined ? start : word.length;
}
