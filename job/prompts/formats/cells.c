#include "job/prompts/formats/cells.h"

static bool is_white(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n';
}

struct cell cell_trim(struct cell cell)
{
    while (cell.size > 0 && is_white(cell.text[0])) {
        cell.text++;
        cell.size--;
    }
    while (cell.size > 0 && is_white(cell.text[cell.size - 1])) {
        cell.size--;
    }
    return cell;
}

static bool ends_cell(struct cell line, size_t at, struct dialect dialect)
{
    if (line.text[at] != dialect.delimiter) {
        return false;
    }
    bool has_space_after = at + 1 < line.size && line.text[at + 1] == ' ';
    return !has_space_after || dialect.delimiter == '\t' || dialect.is_padded;
}

bool plain_cell_next(struct cell *rest, struct dialect dialect, struct cell *out)
{
    if (!rest->text) {
        return false;
    }

    size_t size = 0;
    while (size < rest->size && !ends_cell(*rest, size, dialect)) {
        size++;
    }
    *out = cell_trim((struct cell){rest->text, size});

    if (size == rest->size) {
        *rest = (struct cell){0};
    } else {
        *rest = (struct cell){rest->text + size + 1, rest->size - size - 1};
    }
    return true;
}
