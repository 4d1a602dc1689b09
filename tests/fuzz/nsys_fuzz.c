/* A libFuzzer target. The input is an Nsight Systems export. */
#include "import_bytes.h"

#define SQLITE_MAGIC "SQLite format 3"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(SQLITE_MAGIC) || memcmp(data, SQLITE_MAGIC, sizeof(SQLITE_MAGIC)) != 0)
        return -1; /* not kept in the corpus */
    import_bytes(data, size);
    return 0;
}
