/* Dividing a reply at markers that ordinary tokens spell, and at those that have tokens. */
#include <string.h>

#include "base/memory.h"
#include "decoding/sequence.h"
#include "decoding/settings/settings.h"
#include "tests/support/test.h"

/* Those that begin with @ are special. */
static const char *const pieces[] = {
    "@end", "@open", "@close", "@channel", "@message", "<",  "<t", "t",     ">",     ">\n",  ">b.",
    ".</",  "</",    "a",      "b",        ".",        "\n", "/",  "final", " json", "call",
};

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    (void)vocabulary;
    *size = pieces[id][0] == '@' ? 0 : strlen(pieces[id]);
    return pieces[id];
}

static const char *special_text(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    (void)vocabulary;
    *size = pieces[id][0] == '@' ? strlen(pieces[id]) : 0;
    return pieces[id];
}

/* Of pieces with a bar after each. */
static struct token_list tokens_of(const char *text)
{
    struct token_list tokens = {0};
    for (size_t size = 0; *text; text += size + 1) {
        size = strcspn(text, "|");
        token_id id = 0;
        while (strlen(pieces[id]) != size || memcmp(pieces[id], text, size) != 0) {
            id++;
        }
        token_list_push(&tokens, id);
    }
    return tokens;
}

static struct marker marker_of(const char *text)
{
    struct marker marker = {.tokens = tokens_of(text)};
    for (size_t i = 0; i < marker.tokens.count; i++) {
        const char *piece = pieces[marker.tokens.ids[i]];
        if (piece[0] == '@') {
            token_list_push(&marker.symbols, marker.tokens.ids[i]);
            continue;
        }
        for (; *piece; piece++) {
            token_list_push(&marker.symbols, marker_byte_symbol(*piece));
        }
    }
    return marker;
}

struct reply {
    const char *tokens;
    const char *reasoning;
    const char *text;
    size_t reasoning_count;
    const char *stop;
};

/* The last token is the last that is allowed. */
static void require_reply(const struct thinking_markers *markers, const struct reply *reply)
{
    token_id end = 0;
    struct vocabulary vocabulary = {
        .eos_ids = {.ids = &end, .count = 1},
        .token_bytes = token_bytes,
        .special_text = special_text,
    };
    struct settings settings;
    settings_init(&settings);
    if (reply->stop) {
        struct error error;
        json_t *stops = json_pack("[s]", reply->stop);
        test_require(settings_set(&settings, "stop", stops, &error), &error);
        json_decref(stops);
    }

    struct token_list tokens = tokens_of(reply->tokens);
    struct decoder_request request = {
        .settings = &settings,
        .vocabulary = &vocabulary,
        .prompt = &end,
        .prompt_count = 1,
        .thinking = markers,
    };
    struct sequence_plan plan = {.request = &request, .token_limit = tokens.count};
    struct sequence sequence;
    sequence_init(&sequence, &plan);
    while (sequence.finish_reason == FINISH_NONE) {
        sequence_append(&sequence, tokens.ids[sequence.count], NULL);
    }

    struct decoder_output output = sequence_output(&sequence);
    assert_string_equal(output.reasoning ? output.reasoning : "none", reply->reasoning);
    assert_string_equal(output.text, reply->text);
    assert_int_equal(output.reasoning_count, reply->reasoning_count);

    sequence_free(&sequence);
    token_list_free(&tokens);
    settings_free(&settings);
}

static void require_replies(struct thinking_markers markers, const struct reply *replies,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        require_reply(&markers, &replies[i]);
    }
    marker_free(&markers.open);
    marker_free(&markers.close);
    marker_free(&markers.answer_open);
}

static void test_markers_of_ordinary_tokens(void **state)
{
    (void)state;
    static const struct reply replies[] = {
        {"<|t|>|a|</|t|>|b|", "a", "b", 7, NULL},
        {"\n|<t|>\n|a|.</|t|>\n|\n|b|", "a.", "b", 8, NULL},
        {"<t|>|<|<|/|t|>b.|a|", "<", "b.a", 7, NULL},
        {"<t|>|a|.</|t|>b.|a|", "a.", "b", 6, "."},
        {"<t|>|</|a|>|", "</a>", "", 5, NULL},
        {"<t|a|>|", "none", "<ta>", 0, NULL},
        {"<t|a|>|", "none", "<", 0, "t"},
        {"a|<t|>|", "none", "a<t>", 0, NULL},
        {"\n|<t|@end|a|", "none", "\n<t", 0, NULL},
        {"<t|", "none", "<t", 0, NULL},
    };
    struct thinking_markers markers = {.open = marker_of("<t|>|"), .close = marker_of("</|t|>|")};
    require_replies(markers, replies, ARRAY_LENGTH(replies));
}

static void test_an_answer_with_a_marker(void **state)
{
    (void)state;
    static const struct reply replies[] = {
        {"@open|a|@close|@channel|final|@message|b|", "a", "b", 6, NULL},
        {"@channel|final|@message|b|", "none", "b", 3, NULL},
        {"@channel|final| json|@message|b|", "none", "b", 4, NULL},
        {"@open|a|@close|@open|b|@close|@channel|final|", "a\nb", "", 8, NULL},
        {"@open|a|@close|@channel|call|@message|b|", "a", "callb", 3, NULL},
        {"@open|a|@end|b|", "a", "", 3, NULL},
    };
    struct thinking_markers markers = {
        .open = marker_of("@open|"),
        .close = marker_of("@close|"),
        .answer_open = marker_of("@channel|final|@message|"),
    };
    markers.answer_open.takes_attributes = true;
    require_replies(markers, replies, ARRAY_LENGTH(replies));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_markers_of_ordinary_tokens),
        cmocka_unit_test(test_an_answer_with_a_marker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
