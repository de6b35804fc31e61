#include "grammar/tools/format.h"

#include <string.h>

#include "base/memory.h"

#define JSON_CALL "{ \"name\": \"$N\", \"arguments\": $A }"
#define REVERSED_CALL "{ \"arguments\": $A, \"name\": \"$N\" }"
#define LLAMA_CALL "\"name\": \"$N\", \"parameters\": $A }"

static const char alternative[] = "$|";

/* The model names the recipient after the channel, and its template before. */
static const char harmony_call[] =
    "<|channel|>commentary to=functions.$N <|constrain|>json<|message|>$A"
    "$|<|channel|>commentary to=functions.$N<|message|>$A"
    "$| to=functions.$N<|channel|>commentary json<|message|>$A"
    "$| to=functions.$N<|channel|>commentary <|constrain|>json<|message|>$A";

static const struct tool_format formats[] = {
    {
        .name = "hermes", /* Qwen2.5, Qwen3, Granite 4 */
        .parts = {[TOOL_CALL] = "<tool_call> " JSON_CALL " </tool_call>"
                                "$|<tool_call> " REVERSED_CALL " </tool_call>",
                  [TOOL_BETWEEN] = " "},
    },
    {
        .name = "qwen-xml", /* Qwen3-Coder, Qwen3.5 */
        .parts = {[TOOL_CALL] = "<tool_call> <function=$N> $A</function> </tool_call>",
                  [TOOL_BETWEEN] = " ",
                  [TOOL_KEY_OPEN] = "<parameter=",
                  [TOOL_KEY_CLOSE] = ">\n",
                  [TOOL_VALUE_CLOSE] = "\n</parameter>"},
    },
    {
        .name = "llama-3",
        .parts = {[TOOL_CALL] = "{ " LLAMA_CALL "$|{ \"type\": \"function\", " LLAMA_CALL
                                "$|<|python_tag|>{ " LLAMA_CALL
                                "$|<|python_tag|>{ \"type\": \"function\", " LLAMA_CALL},
        .stands_alone = true,
    },
    {
        .name = "mistral-list", /* Nemo */
        .parts = {[TOOL_BEFORE] = "[TOOL_CALLS] [ ",
                  [TOOL_CALL] =
                      JSON_CALL "$|{ \"name\": \"$N\", \"arguments\": $A, \"id\": \"$I\" }",
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ]"},
    },
    {
        .name = "mistral-args", /* Small 3.2 */
        .parts = {[TOOL_CALL] = "[TOOL_CALLS]$N[ARGS]$A$|[TOOL_CALLS]$N[CALL_ID]$I[ARGS]$A",
                  [TOOL_BETWEEN] = ""},
    },
    {
        .name = "gemma-4",
        .parts = {[TOOL_CALL] = "<|tool_call>call:$N$A<tool_call|>",
                  [TOOL_BETWEEN] = "",
                  [TOOL_QUOTE] = "<|\"|>"},
        .sorts_keys = true,
    },
    {
        .name = "granite-3", /* whose small models write the second opening */
        .parts = {[TOOL_BEFORE] = "<|tool_call|> [ $|<tool_call> [ ",
                  [TOOL_CALL] = JSON_CALL "$|" REVERSED_CALL,
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ]"},
        .instruction = "<|tool_call|> followed by a JSON list",
    },
    {
        .name = "harmony", /* gpt-oss */
        .parts = {[TOOL_CALL] = harmony_call,
                  [TOOL_REPLY_OPEN] = "<|channel|>final<|message|>",
                  [TOOL_PREFACE_OPEN] = "<|channel|>commentary<|message|>",
                  [TOOL_PREFACE_CLOSE] = "<|end|><|start|>assistant"},
        .stands_alone = true,
    },
    {
        .name = "glm",
        .parts = {[TOOL_CALL] = "<tool_call>$N $A</tool_call>",
                  [TOOL_BETWEEN] = " ",
                  [TOOL_KEY_OPEN] = "<arg_key>",
                  [TOOL_KEY_CLOSE] = "</arg_key>\n<arg_value>",
                  [TOOL_VALUE_CLOSE] = "</arg_value>"},
    },
    {
        .name = "minimax",
        .parts = {[TOOL_BEFORE] = "<minimax:tool_call> ",
                  [TOOL_CALL] = "<invoke name=\"$N\"> $A</invoke>",
                  [TOOL_BETWEEN] = " ",
                  [TOOL_AFTER] = " </minimax:tool_call>",
                  [TOOL_KEY_OPEN] = "<parameter name=\"",
                  [TOOL_KEY_CLOSE] = "\">",
                  [TOOL_VALUE_CLOSE] = "</parameter>"},
    },
    {
        .name = "kimi",
        .parts = {[TOOL_BEFORE] = "<|tool_calls_section_begin|>",
                  [TOOL_CALL] = "<|tool_call_begin|>functions.$N:$I"
                                "<|tool_call_argument_begin|>$A<|tool_call_end|>",
                  [TOOL_BETWEEN] = "",
                  [TOOL_AFTER] = "<|tool_calls_section_end|>"},
    },
    {
        .name = "command-r",
        .parts = {[TOOL_BEFORE] = "<|START_ACTION|> [ ",
                  [TOOL_CALL] =
                      "{ \"tool_call_id\": \"$I\", \"tool_name\": \"$N\", \"parameters\": $A }",
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ]<|END_ACTION|>"},
    },
    {
        .name = "nemotron",
        .parts = {[TOOL_BEFORE] = "<TOOLCALL> [ ",
                  [TOOL_CALL] = JSON_CALL,
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ] </TOOLCALL>"},
    },
    {
        .name = "apriel",
        .parts = {[TOOL_BEFORE] = "<tool_calls> [ ",
                  [TOOL_CALL] = JSON_CALL,
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ] </tool_calls>"},
    },
    {
        .name = "apertus",
        .parts = {[TOOL_BEFORE] = "<|tools_prefix|> [ ",
                  [TOOL_CALL] = "{ \"$N\": $A }",
                  [TOOL_BETWEEN] = ", ",
                  [TOOL_AFTER] = " ]<|tools_suffix|>"},
    },
    {
        .name = "solar",
        .parts = {[TOOL_BEFORE] = "<|tool_calls|>",
                  [TOOL_CALL] = "<|tool_call:begin|>$I<|tool_call:name|>$N"
                                "<|tool_call:args|>$A<|tool_call:end|>",
                  [TOOL_BETWEEN] = ""},
    },
    {
        .name = "gigachat",
        .parts = {[TOOL_CALL] = "<|function_call|> " JSON_CALL},
    },
};

const struct tool_format *tool_format_at(size_t index)
{
    return index < ARRAY_LENGTH(formats) ? &formats[index] : NULL;
}

size_t tool_pattern_size(const char *pattern)
{
    const char *end = strstr(pattern, alternative);
    return end ? (size_t)(end - pattern) : strlen(pattern);
}

const char *tool_pattern_next(const char *pattern)
{
    const char *end = strstr(pattern, alternative);
    return end ? end + strlen(alternative) : NULL;
}
