#include "collector/secrets.h"

#include <string.h>

#include "base/table.h"
#include "collector/output/directory.h"

#define MASK "***"
#define IN_NAMES PCNTR_LETTERS_AND_DIGITS "_.-"
#define QUOTES "\"'"

enum { LONGEST_NAME = 128 };

/* The first count anywhere in a name. The others are parts of harmless words, and count only as its last word. */
static const char *const anywhere[] = {"password", "passwd",    "passphrase", "secret",   "credential", "authorization",
                                       "apikey",   "accesskey", "privatekey", "apitoken", "authtoken",  "accesstoken"};
static const char *const last_words[] = {"pass", "pw",     "pwd",    "token", "key",
                                         "auth", "bearer", "cookie", "sig",   "signature"};

static bool is_upper(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

/* Words are set apart by punctuation, or as in camelCase. */
static bool is_secret(const char *name, size_t size)
{
    char letters[LONGEST_NAME + 1];
    size_t count = 0;
    size_t last_word = 0;
    for (size_t at = pcntr_ahead(size, LONGEST_NAME); at < size; at++) {
        if (!strchr(PCNTR_LETTERS_AND_DIGITS, name[at]))
            continue;
        if (at > 0 && (strchr("_.-", name[at - 1]) || (is_upper(name[at]) && !is_upper(name[at - 1]))))
            last_word = count;
        letters[count++] = (char)(is_upper(name[at]) ? name[at] - 'A' + 'a' : name[at]);
    }
    letters[count] = '\0';
    bool found = false;
    for (size_t at = 0; at < PCNTR_COUNT_OF(anywhere); at++)
        found |= strstr(letters, anywhere[at]) != NULL;
    for (size_t at = 0; at < PCNTR_COUNT_OF(last_words); at++)
        found |= strcmp(letters + last_word, last_words[at]) == 0;
    return found;
}

/* What stands between a name and its value, as in NAME=, "NAME": and --NAME followed by a space. 0 if it has none. */
static size_t size_of_link(const char *name, size_t size)
{
    const char *at = name + size;
    at += strspn(at, QUOTES);
    size_t spaces = strspn(at, " ");
    if (at[spaces] == '=' || at[spaces] == ':')
        spaces += 1 + strspn(at + spaces + 1, " ");
    else if (*name != '-' || !spaces)
        return 0;
    return (size_t)(at + spaces - name) - size;
}

/* Of a value inside a longer argument. */
static size_t size_of_value(const char *value)
{
    if (!*value || !strchr(QUOTES, *value))
        return strcspn(value, "&; ");
    size_t size = 1;
    while (value[size] && value[size] != *value)
        size += value[size] == '\\' && value[size + 1] ? 2 : 1;
    return size + (value[size] != '\0');
}

/* Of what follows :// up to the last @. People leave slashes and @ in a password, so those do not end one. */
static size_t size_of_credentials(const char *rest)
{
    size_t authority = strcspn(rest, "/ ");
    const char *end = memrchr(rest, '@', memchr(rest, ':', authority) ? strcspn(rest, " ") : authority);
    return end ? (size_t)(end - rest) : 0;
}

const char *pcntr_mask_secrets(struct pcntr_text *room, const char *argument, const char *before)
{
    if (*before == '-' && !before[strspn(before, IN_NAMES)] && is_secret(before, strlen(before)))
        return MASK;
    pcntr_text_clear(room);
    for (const char *at = argument; *at;) {
        size_t shown = strspn(at, IN_NAMES);
        size_t hidden = 0;
        size_t link = shown && is_secret(at, shown) ? size_of_link(at, shown) : 0;
        if (link) {
            shown += link;
            hidden = at == argument ? strlen(at + shown) : size_of_value(at + shown);
        } else if (strncmp(at, "://", strlen("://")) == 0) {
            shown = strlen("://");
            hidden = size_of_credentials(at + shown);
        }
        shown += !shown;
        pcntr_text_bytes(room, at, shown);
        pcntr_text_add(room, hidden ? MASK : "");
        at += shown + hidden;
    }
    pcntr_text_bytes(room, "", 1);
    return room->failed ? MASK : room->data;
}
