#include "cli/display/thinking_display.h"

#include "cli/display/terminal.h"
#include "job/models/thinking.h"
#include "job/variant.h"
#include "store/reader.h"

void thinking_display_say(struct totals totals, const Sheaf__Seal *seal)
{
    bool thinks = false;
    for (size_t i = 0; i < variant_count(seal); i++) {
        thinks |= job_thinking_of(variant_at(seal, i))->open != NULL;
    }
    if (totals.cut > 0 && thinks) {
        terminal_say("a result that was cut while the model was thinking has no text; "
                     "--thinking-budget closes the thinking in time for an answer");
    }
}

void thinking_display_say_for(struct totals totals, const char *folder)
{
    struct error ignored;
    struct reader *reader = folder && totals.cut > 0 ? reader_open(folder, &ignored) : NULL;
    if (reader) {
        thinking_display_say(totals, reader_header(reader)->seal);
    }
    reader_close(reader);
}
