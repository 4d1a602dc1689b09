/* The text of each word in the shared vocabulary. */
#ifndef COLDSPOT_BASE_NAMES_H
#define COLDSPOT_BASE_NAMES_H

#include "schema/vocabulary.h"

extern const char *const span_kind_names[SPAN_KIND_COUNT];
extern const char *const place_kind_names[PLACE_KIND_COUNT];
extern const char *const thread_state_names[THREAD_STATE_COUNT];
extern const char *const channel_kind_names[CHANNEL_KIND_COUNT];
extern const char *const transfer_kind_names[TRANSFER_KIND_COUNT];
extern const char *const memory_kind_names[MEMORY_KIND_COUNT];
extern const char *const detail_level_names[DETAIL_LEVEL_COUNT];
extern const char *const property_kind_names[PROPERTY_KIND_COUNT];
extern const char *const notice_code_names[NOTICE_CODE_COUNT];

/* The index of `name` in one of the tables above, or -1. */
int names_find(const char *const *names, int count, const char *name);

#endif
