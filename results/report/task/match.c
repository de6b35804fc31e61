#include "results/report/task/match.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"
#include "results/report/task/number.h"

static struct text text_of(const struct buffer *buffer)
{
    return (struct text){buffer_string(buffer), buffer->size};
}

static bool is_letter_or_number(int32_t character)
{
    char kind = utf8proc_category_string(character)[0];
    return kind == 'L' || kind == 'N';
}

static void append_plain(struct buffer *out, struct text text)
{
    for (size_t offset = 0; offset < text.size;) {
        int32_t character = utf8_next(text.bytes, &offset);
        if (character >= 0x80 || !ispunct(character)) {
            utf8_append_character(out, utf8proc_tolower(character));
        }
    }
}

/* The size of the article that the word at `begin` is, or 0. */
static size_t article_size(struct text text, size_t begin)
{
    size_t end = begin;
    for (size_t next = end;
         next < text.size && is_letter_or_number(utf8_next(text.bytes, &next));) {
        end = next;
    }

    static const char *const articles[] = {"a", "an", "the", NULL};
    for (size_t i = 0; articles[i] != NULL; i++) {
        if (strlen(articles[i]) == end - begin &&
            memcmp(articles[i], text.bytes + begin, end - begin) == 0) {
            return end - begin;
        }
    }
    return 0;
}

/* With one space between words. */
static void append_words(struct buffer *out, struct text text, bool keeps_articles)
{
    bool is_in_word = false;
    bool needs_space = false;
    for (size_t offset = 0; offset < text.size;) {
        size_t begin = offset;
        size_t skipped = is_in_word || keeps_articles ? 0 : article_size(text, begin);
        int32_t character = utf8_next(text.bytes, &offset);
        is_in_word = is_letter_or_number(character);

        if (skipped > 0 || words_is_space(character)) {
            offset = skipped > 0 ? begin + skipped : offset;
            needs_space = out->size > 0;
        } else {
            buffer_append_string(out, needs_space ? " " : "");
            buffer_append(out, text.bytes + begin, offset - begin);
            needs_space = false;
        }
    }
}

/* As SQuAD's script: lower case, without ASCII punctuation or articles. That would leave nothing of
 * the option "A" or the label "+", and so make them equal. Those keep what they need. */
static void normalise(struct text text, bool keeps_articles, struct buffer *out)
{
    struct buffer plain = {0};
    append_plain(&plain, text);
    append_words(out, text_of(&plain), keeps_articles);
    if (out->size == 0) {
        append_words(out, text_of(&plain), true);
    }
    if (out->size == 0) {
        append_words(out, text, true);
    }
    buffer_free(&plain);
}

void match_make_key(enum match_rule rule, struct text text, struct buffer *key)
{
    buffer_truncate(key, 0);
    if (rule == MATCH_NUMBER) {
        number_append_last(key, text);
    } else if (rule == MATCH_NORMALISED || rule == MATCH_CONTAINS) {
        normalise(text, false, key);
    } else {
        buffer_append(key, text.bytes, text.size);
    }
}

bool match_has_same_key(const struct buffer *one, const struct buffer *other)
{
    return one->size > 0 && one->size == other->size &&
           memcmp(one->data, other->data, one->size) == 0;
}

/* Scripts without spaces, whose characters are wide, have no ends of words to respect. */
static bool joins(int32_t left, int32_t right)
{
    return is_letter_or_number(left) && is_letter_or_number(right) &&
           utf8proc_charwidth(left) < 2 && utf8proc_charwidth(right) < 2;
}

static bool is_inside_word(const struct buffer *text, size_t offset)
{
    size_t before = offset;
    return offset > 0 && offset < text->size &&
           joins(utf8_previous(text->data, &before), utf8_next(text->data, &offset));
}

static bool contains_words(const struct buffer *text, const struct buffer *part)
{
    for (size_t offset = 0; part->size > 0 && offset + part->size <= text->size; offset++) {
        if (memcmp(text->data + offset, part->data, part->size) == 0 &&
            !is_inside_word(text, offset) && !is_inside_word(text, offset + part->size)) {
            return true;
        }
    }
    return false;
}

bool match_agrees(enum match_rule rule, struct text answer, const struct buffer *answer_key,
                  const struct buffer *reference_key)
{
    if (rule != MATCH_CONTAINS) {
        return match_has_same_key(answer_key, reference_key);
    }

    /* A reference such as "A" is an article. */
    struct buffer whole = {0};
    normalise(answer, true, &whole);
    bool holds = contains_words(answer_key, reference_key) || contains_words(&whole, reference_key);
    buffer_free(&whole);
    return holds;
}

static struct words sorted_words(struct text text)
{
    struct buffer key = {0};
    normalise(text, false, &key);

    struct words words = {0};
    words_add_text(&words, text_of(&key));
    words_sort_hashes(words.hashes, words.count);
    buffer_free(&key);
    return words;
}

double match_token_f1(struct text answer, struct text reference)
{
    struct words given = sorted_words(answer);
    struct words expected = sorted_words(reference);
    size_t shared = words_count_shared(given.hashes, given.count, expected.hashes, expected.count);
    double f1 = shared == 0 ? 0 : 2 * (double)shared / (double)(given.count + expected.count);

    words_free(&given);
    words_free(&expected);
    return f1;
}
