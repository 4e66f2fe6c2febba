#include "tests/fuzz/fuzz.h"

#include "runtime/base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Noreturn void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* The linker sends fork, vfork and connect here. */
_Noreturn void fuzz_forbidden(void);
_Noreturn void fuzz_forbidden(void)
{
    fuzz_fail("a target starts no process and opens no connection", __FILE__, __LINE__);
}

/* The linker sends the product's log lines here, where they are formatted and dropped. */
void fuzz_log(const char *format, ...) PRINTF_LIKE(1, 2);
void fuzz_log(const char *format, ...)
{
    struct buffer line = {0};
    BUFFER_FORMAT_ARGUMENTS(&line, format);
    buffer_free(&line);
}

struct bytes fuzz_take(struct bytes *input, size_t count)
{
    const struct bytes taken = {input->data, size_min(count, input->length)};
    *input = (struct bytes){input->data + taken.length, input->length - taken.length};
    return taken;
}

unsigned fuzz_byte(struct bytes *input)
{
    return input->length > 0 ? (unsigned char)fuzz_take(input, 1).data[0] : 0;
}

struct bytes fuzz_line(struct bytes *input)
{
    const char *const end = memchr(input->data, '\n', input->length);
    const struct bytes line =
        fuzz_take(input, end != NULL ? (size_t)(end - input->data) : input->length);
    fuzz_byte(input);
    return line;
}

char *fuzz_string(struct bytes bytes)
{
    char *const text = strndup(bytes.data, bytes.length);
    REQUIRE(text != NULL);
    return text;
}

char *fuzz_text(struct bytes *input)
{
    return fuzz_string(fuzz_line(input));
}

char *fuzz_as_windows_saves(const char *text)
{
    struct buffer saved = {0};
    buffer_append_text(&saved, "\xEF\xBB\xBF");
    for (; *text != '\0'; text++) {
        buffer_printf(&saved, "%s%c", *text == '\n' ? "\r" : "", *text);
    }
    return buffer_finish(&saved);
}

void fuzz_save(const char *path, struct bytes contents)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && io_write_all(file, contents.data, contents.length));
    io_close(&file);
}

char *fuzz_exact(struct bytes bytes)
{
    return memcpy(memory_allocate(bytes.length), bytes.data, bytes.length);
}

bool fuzz_equal(struct bytes first, struct bytes second)
{
    return first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

int fuzz_source(struct bytes bytes)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && io_write_all(ends[1], bytes.data, bytes.length));
    close(ends[1]);
    return ends[0];
}

__attribute__((weak)) void fuzz_prepare(void)
{
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    fuzz_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct bytes){(const char *)data, size});
    return 0;
}
