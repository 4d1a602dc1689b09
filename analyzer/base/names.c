#include "base/names.h"

#include <string.h>

const char *const span_kind_names[] = {SPAN_KINDS(VOCABULARY_TEXT)};
const char *const place_kind_names[] = {PLACE_KINDS(VOCABULARY_TEXT)};
const char *const thread_state_names[] = {THREAD_STATES(VOCABULARY_TEXT)};
const char *const channel_kind_names[] = {CHANNEL_KINDS(VOCABULARY_TEXT)};
const char *const transfer_kind_names[] = {TRANSFER_KINDS(VOCABULARY_TEXT)};
const char *const memory_kind_names[] = {MEMORY_KINDS(VOCABULARY_TEXT)};
const char *const detail_level_names[] = {DETAIL_LEVELS(VOCABULARY_TEXT)};
const char *const property_kind_names[] = {PROPERTY_KINDS(VOCABULARY_TEXT)};
const char *const notice_code_names[] = {NOTICE_CODES(VOCABULARY_TEXT)};

int names_find(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (*names[i] == *name && strcmp(names[i], name) == 0)
            return i;
    return -1;
}
