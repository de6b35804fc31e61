/* sheaf tokenize: text to token ids and back, with a model's tokenizer alone. */
#include <stdio.h>
#include <unistd.h>

#include "base/json.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/display/terminal.h"
#include "cli/flags/tokenizer_flag.h"
#include "text/tokenizer/token_json.h"
#include "text/tokenizer/tokenizer.h"

static bool encode(const struct tokenizer *tokenizer, const struct buffer *input,
                   struct error *error)
{
    struct token_list tokens = {0};
    bool ok = tokenizer_encode_framed(tokenizer, input->data, input->size, &tokens, error);
    if (ok) {
        putchar('[');
        for (size_t i = 0; i < tokens.count; i++) {
            printf("%s%d", i > 0 ? ", " : "", tokens.ids[i]);
        }
        puts("]");
    }

    token_list_free(&tokens);
    return ok;
}

/* A pipe gets exactly the text. A terminal gets it made safe, on a line of its own. */
static void print_text(const struct buffer *bytes)
{
    if (isatty(STDOUT_FILENO)) {
        terminal_write_text(stdout, buffer_string(bytes), bytes->size);
        putchar('\n');
        return;
    }

    struct buffer text = {0};
    utf8_append_repaired(&text, buffer_string(bytes), bytes->size);
    fwrite(buffer_string(&text), 1, text.size, stdout);
    buffer_free(&text);
}

static bool decode(const struct tokenizer *tokenizer, const struct buffer *input,
                   struct error *error)
{
    json_t *list = json_parse(buffer_string(input), input->size, JSON_DECODE_ANY, error);
    struct buffer bytes = {0};

    bool ok = list != NULL && token_json_decode(tokenizer, list, &bytes, error);
    if (ok) {
        print_text(&bytes);
    }

    buffer_free(&bytes);
    json_decref(list);
    return ok;
}

static bool read_input(struct buffer *input, struct error *error)
{
    char chunk[BUFSIZ];
    while (!feof(stdin)) {
        buffer_append(input, chunk, fread(chunk, 1, sizeof chunk, stdin));
        if (ferror(stdin)) {
            return error_set_errno(error, "reading");
        }
        if (input->size > TOKENIZER_TEXT_LIMIT_BYTES) {
            return error_set(error, ERROR_BAD_INPUT, "larger than the limit of %d bytes",
                             TOKENIZER_TEXT_LIMIT_BYTES);
        }
    }
    return true;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *model = arguments_text(arguments, "model");
    if (model == NULL) {
        error_set(&error, ERROR_BAD_INPUT,
                  "tokenize needs --model, a folder, a GGUF file or a hub name");
        return command_fail(&error);
    }

    struct tokenizer *tokenizer = tokenizer_flag_open(model, &error);
    if (tokenizer == NULL) {
        return command_fail(&error);
    }

    struct buffer input = {0};
    bool ok = read_input(&input, &error);
    if (ok && arguments_switch(arguments, "decode")) {
        ok = decode(tokenizer, &input, &error);
    } else if (ok) {
        ok = encode(tokenizer, &input, &error);
    }

    buffer_free(&input);
    tokenizer_free(tokenizer);
    if (!ok) {
        error_prefix(&error, "standard input");
        return command_fail(&error);
    }
    return STATUS_DONE;
}

static const struct flag flags[] = {
    {"model", "MODEL", "a folder, a GGUF file, or a hub name: OWNER/NAME[:TYPE][@REVISION]"},
    {"decode", NULL, "read a JSON array of ids, and write their text"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

const struct command command_tokenize = {
    .name = "tokenize",
    .summary = "turn text into token ids, or back",
    .description = "Reads standard input and writes its ids as a JSON array, with any start token, "
                   "and with each special token that it spells. Every byte counts, a final newline "
                   "too. Only the "
                   "tokenizer is downloaded, not the weights.",
    .example = "printf 'Hello world' | sheaf tokenize --model openai-community/gpt2\n"
               "echo '[15496, 995]' | sheaf tokenize --model openai-community/gpt2 --decode",
    .groups = {&group},
    .run = run,
};
