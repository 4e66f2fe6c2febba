/* libcurl copies the key into each request, and a refusal can quote it. So libcurl gets an
 * allocator that wipes all that it frees. */
#include "libcurl.h"

#include <curl/curl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void wipe_and_free(void *memory)
{
    if (memory != NULL) {
        explicit_bzero(memory, malloc_usable_size(memory));
        free(memory);
    }
}

static void *wipe_and_resize(void *memory, size_t size)
{
    const size_t held = memory != NULL ? malloc_usable_size(memory) : 0;
    void *const moved = malloc(size);
    if (moved != NULL && memory != NULL) {
        memcpy(moved, memory, held < size ? held : size);
        wipe_and_free(memory);
    }
    return moved;
}

const char *libcurl_open(void)
{
    if (curl_global_init_mem(CURL_GLOBAL_DEFAULT, malloc, wipe_and_free, wipe_and_resize, strdup,
                             calloc) != CURLE_OK) {
        return "libcurl cannot start";
    }
    const char *const tls = curl_version_info(CURLVERSION_NOW)->ssl_version;
    return tls != NULL && strncmp(tls, "OpenSSL/", strlen("OpenSSL/")) == 0
               ? NULL
               : "this libcurl does not use OpenSSL";
}

void libcurl_close(void)
{
    curl_global_cleanup();
}
