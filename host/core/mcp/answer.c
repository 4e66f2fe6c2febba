#include "host/core/mcp/answer.h"

#include "host/base/json/value.h"
#include "host/base/text/image.h"
#include "host/core/mcp/elicitation.h"
#include "host/core/tools/pacing.h"
#include "host/core/tools/unread.h"

#include <stdlib.h>

/* JSON writes a control character as \u0001. */
enum { ESCAPE_BYTES = 6 };

/* A result that waits to be encoded. */
struct answer {
    struct paced_answer paced;
    struct pending pending;
    struct request *request;
    json_t *text;
    json_t *fields;      /* NULL for a tool that has none. */
    struct buffer image; /* A content block and a comma, or empty. */
    bool is_error;
    ptrdiff_t counted; /* Its share of the unread bytes. */
};

/* The fields hold about what the text does, so the reply is about twice the encoded text. */
static ptrdiff_t estimate_reply(struct bytes text)
{
    ptrdiff_t size = 0;
    for (size_t index = 0; index < text.length; index++) {
        const unsigned char byte = (unsigned char)text.data[index];
        size += byte < ' ' && byte != '\n' ? ESCAPE_BYTES : 1;
    }
    return 2 * size;
}

static void release(struct answer *answer)
{
    unread_count(-answer->counted);
    json_decref(answer->text);
    json_decref(answer->fields);
    buffer_free(&answer->image);
    free(answer);
}

static void encode(struct paced_answer *paced)
{
    struct answer *const answer = CONTAINER_OF(paced, struct answer, paced);
    struct request *const request = answer->request;
    struct buffer *const reply = request_begin_result(request);
    buffer_append_text(reply, "\"content\":[");
    buffer_append(reply, answer->image.data, answer->image.length);
    buffer_append_text(reply, "{\"type\":\"text\",\"text\":");
    value_append(reply, answer->text);
    buffer_append_text(reply, "}]");
    if (answer->fields != NULL) {
        buffer_append_text(reply, ",\"structuredContent\":");
        value_append(reply, answer->fields);
    }
    buffer_append_text(reply, answer->is_error ? ",\"isError\":true" : ",\"isError\":false");
    release(answer);
    request_end_result(request);
}

static void cancel(struct pending *pending)
{
    struct answer *const answer = CONTAINER_OF(pending, struct answer, pending);
    struct request *const request = answer->request;
    pacing_remove(&answer->paced);
    release(answer);
    request_accept(request, HTTP_ACCEPTED);
}

void answer_call(struct call *call, const struct result *result)
{
    struct request *const request = CONTAINER_OF(call, struct request, call);
    if (request->cancelled) {
        request_accept(request, HTTP_ACCEPTED);
        return;
    }
    /* A poll that does not wait can still carry its job's question. */
    elicitation_review();
    const struct bytes text = buffer_bytes(&result->text);
    struct answer *const answer = memory_allocate(sizeof *answer);
    *answer = (struct answer){
        .paced = {.call = call, .bytes = text.length, .make = encode},
        .pending = {cancel},
        .request = request,
        .text = json_stringn_nocheck(text.data, text.length),
        .fields = call->tool->has_no_fields ? NULL : json_incref(result->fields),
        .is_error = result->is_error,
        .counted = estimate_reply(text),
    };
    if (result->image.length > 0) {
        buffer_printf(&answer->image, "{\"type\":\"image\",\"mimeType\":\"%s\",\"data\":\"",
                      image_media_type(result->image));
        value_append_base64(&answer->image, result->image);
        buffer_append_text(&answer->image, "\"},");
        answer->paced.bytes += answer->image.length;
        answer->counted += (ptrdiff_t)answer->image.length;
    }
    unread_count(answer->counted);
    call_defer(call, &answer->pending);
    pacing_add(&answer->paced);
}
