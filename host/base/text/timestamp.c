#include "host/base/text/timestamp.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, WEEK = 7 * DAY };

int64_t timestamp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct timestamp timestamp_format(int64_t time_ms)
{
    struct timestamp stamp = {{0}};
    struct tm parts = {0};
    const int64_t since_1970 = time_ms > 0 ? time_ms : 0;
    const time_t seconds = (time_t)(since_1970 / 1000);
    gmtime_r(&seconds, &parts);
    const size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(since_1970 % 1000));
    return stamp;
}

struct timestamp timestamp_age(int64_t time_ms)
{
    struct timestamp stamp;
    const int64_t now = timestamp_now();
    const int64_t age = now > time_ms ? (now - time_ms) / 1000 : 0;
    const int64_t unit = age / MINUTE < 2 ? 1 : age / HOUR < 2 ? MINUTE : HOUR;
    snprintf(stamp.text, sizeof stamp.text, "%" PRId64 " %s ago", age / unit,
             unit == 1        ? "s"
             : unit == MINUTE ? "min"
                              : "h");
    return stamp;
}

static bool parse_age(const char *text, int64_t *time_ms)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", MINUTE}, {"hours", HOUR}, {"days", DAY}, {"weeks", WEEK}};
    uint64_t count = 0;
    if (!text_read_number(&text, &count) || count > UINT32_MAX) {
        return false;
    }
    text += strspn(text, " ");
    const size_t length = strcspn(text, " ");
    if (length == 0 || (text[length] != '\0' && strcmp(text + length, " ago") != 0)) {
        return false;
    }
    for (size_t index = 0; index < COUNT_OF(units); index++) {
        if (strncmp(units[index].name, text, length) == 0) {
            *time_ms = timestamp_now() - (int64_t)count * units[index].seconds * 1000;
            return true;
        }
    }
    return false;
}

static int64_t local_time(struct tm parts)
{
    parts.tm_isdst = -1;
    return (int64_t)mktime(&parts) * 1000;
}

static int64_t midnight(int days_ago)
{
    const time_t now = time(NULL);
    struct tm today = {0};
    localtime_r(&now, &today);
    return local_time((struct tm){
        .tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday - days_ago});
}

/* Reads the time that follows a date, and returns the rest of the text or NULL. */
static const char *parse_clock(const char *text, struct tm *parts, int64_t *milliseconds)
{
    text = *text == 'T' || *text == ' ' ? strptime(text + 1, "%H:%M", parts) : NULL;
    text = text != NULL && *text == ':' ? strptime(text, ":%S", parts) : text;
    if (text != NULL && *text == '.') {
        for (int64_t weight = 100; isdigit((unsigned char)*++text); weight /= 10) {
            *milliseconds += weight * (*text - '0');
        }
    }
    return text;
}

static bool parse_date(const char *text, int64_t *time_ms)
{
    struct tm parts = {0};
    int64_t milliseconds = 0;
    text = strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    text = text != NULL && *text != '\0' ? parse_clock(text, &parts, &milliseconds) : text;
    /* timegm would take February 30 for a day in March. */
    struct tm day = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    timegm(&day);
    if (text == NULL || day.tm_mday != parts.tm_mday) {
        return false;
    }
    if (*text == '\0') {
        *time_ms = local_time(parts) + milliseconds;
        return true;
    }
    struct tm zone = {0};
    text += strspn(text, " ");
    text = strcmp(text, "Z") == 0 || strcmp(text, "UTC") == 0 ? "" : strptime(text, "%z", &zone);
    *time_ms = ((int64_t)timegm(&parts) - zone.tm_gmtoff) * 1000 + milliseconds;
    return text != NULL && *text == '\0';
}

bool timestamp_parse(const char *text, int64_t *time_ms)
{
    if (strcmp(text, "today") == 0 || strcmp(text, "yesterday") == 0) {
        *time_ms = midnight(text[0] == 'y');
        return true;
    }
    if (text[0] == '@') {
        uint64_t seconds = 0;
        text++;
        const bool read = text_read_number(&text, &seconds) && seconds <= UINT32_MAX;
        *time_ms = read ? (int64_t)seconds * 1000 : 0;
        return read && *text == '\0';
    }
    return parse_age(text, time_ms) || parse_date(text, time_ms);
}
