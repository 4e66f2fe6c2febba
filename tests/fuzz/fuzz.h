/* What every fuzz target shares. A target defines fuzz_one, and aborts when a promise is broken. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* Once, before the first input. It is optional. */
void fuzz_prepare(void);

void fuzz_one(struct bytes input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Each takes from the front of the input: a byte, or 0 at the end; all up to a newline, which is
 * dropped; the same as text, which the caller frees; or at most `count` bytes. */
unsigned fuzz_byte(struct bytes *input);
struct bytes fuzz_line(struct bytes *input);
char *fuzz_text(struct bytes *input);
struct bytes fuzz_take(struct bytes *input, size_t count);

/* A copy with no byte after it, so that ASan sees a read past its end. The caller frees it. */
char *fuzz_exact(struct bytes bytes);

/* The bytes before the first NUL, as text that the caller frees. */
char *fuzz_string(struct bytes bytes);

/* With a byte order mark and CRLF. The caller frees it. */
char *fuzz_as_windows_saves(const char *text);

void fuzz_save(const char *path, struct bytes contents);

bool fuzz_equal(struct bytes first, struct bytes second);

/* A descriptor that yields the bytes and then ends. They must fit a pipe. */
int fuzz_source(struct bytes bytes);

/* libFuzzer's names, which replay.c calls in a build without it. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
