#include "host/layers/events/names.h"

#include "host/base/text/pattern.h"

#include <ctype.h>
#include <string.h>

enum { NAME_BYTES_MAX = 128, COLUMN_DIGITS_MAX = 2 };

/* These count at the end of any part of a name, as in PGPASSWORD and DB_PASS_PROD. */
static const char *const endings[] = {
    "token",  "secret",        "password",      "passwd",    "passphrase", "pass",
    "passin", "passout",       "passcode",      "pwd",       "apikey",     "credential",
    "cookie", "credentials",   "authorization", "bearer",    "accesskey",  "privatekey",
    "pw",     "encryptionkey", "signingkey",    "masterkey", "licensekey",
};

/* These count only as a whole part, since ordinary words end with them. */
static const char whole_parts[] = " key psw pswd psk auth pat pin otp jwt sig signature creds "
                                  "secretkey authkey sessionid ";

/* After one of these as its last part, a name says where a secret is, or what it is called. */
static const char references[] = " file path dir stdin fd env name type url ";

size_t names_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] != '\0' && strchr("_-.", text[length]) != NULL)) {
        length++;
    }
    return length;
}

static bool is_secret_part(struct bytes part)
{
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        const size_t size = strlen(endings[index]);
        if (part.length >= size &&
            memcmp(part.data + part.length - size, endings[index], size) == 0) {
            return true;
        }
    }
    return pattern_lists_word(whole_parts, part);
}

bool names_mark_secret(struct bytes name, const char *value)
{
    char letters[NAME_BYTES_MAX];
    struct bytes part = {letters, 0};
    bool secret = false;
    /* A part is a run of letters, and in camel case a capital starts another. */
    for (size_t index = name.length - size_min(name.length, sizeof letters); index < name.length;) {
        size_t length = 0;
        while (index < name.length && isalpha((unsigned char)name.data[index]) &&
               !(length > 0 && isupper((unsigned char)name.data[index]) &&
                 islower((unsigned char)name.data[index - 1]))) {
            letters[length++] = (char)tolower((unsigned char)name.data[index++]);
        }
        if (length == 0) {
            index++;
        } else {
            part.length = length;
            secret = secret || is_secret_part(part);
        }
    }
    /* A key that is a small number is a column or an index, as in `sort --key=2`. */
    const size_t digits = strspn(value, "0123456789");
    const bool is_index = pattern_lists_word(" key ", part) && digits > 0 &&
                          digits <= COLUMN_DIGITS_MAX && strchr(" ,", value[digits]) != NULL;
    return secret && !is_index && !pattern_lists_word(references, part);
}
