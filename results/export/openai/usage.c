#include "results/export/openai/usage.h"

#include "results/export/fields.h"

static void put_reasoning(struct buffer *out, const char *key, struct reply_usage usage)
{
    fields_put_json(out, key, "{");
    fields_put_count(out, "reasoning_tokens", usage.reasoning_tokens);
    buffer_append_byte(out, '}');
}

void usage_put_completion(struct buffer *out, struct reply_usage usage)
{
    fields_put_json(out, "usage", "{");
    fields_put_count(out, "prompt_tokens", usage.prompt_tokens);
    fields_put_count(out, "completion_tokens", usage.completion_tokens);
    fields_put_count(out, "total_tokens", usage.prompt_tokens + usage.completion_tokens);
    put_reasoning(out, "completion_tokens_details", usage);
    buffer_append_byte(out, '}');
}

/* What was cached differs between runs, and equal jobs must export equal bytes. */
void usage_put_response(struct buffer *out, struct reply_usage usage)
{
    fields_put_json(out, "usage", "{");
    fields_put_count(out, "input_tokens", usage.prompt_tokens);
    fields_put_json(out, "input_tokens_details", "{\"cached_tokens\":0,\"cache_write_tokens\":0}");
    fields_put_count(out, "output_tokens", usage.completion_tokens);
    put_reasoning(out, "output_tokens_details", usage);
    fields_put_count(out, "total_tokens", usage.prompt_tokens + usage.completion_tokens);
    buffer_append_byte(out, '}');
}
