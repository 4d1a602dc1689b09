/* A libFuzzer target. The input is a PyTorch profiler's trace, in any encoding, or gzipped. */
#include "import_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_bytes(data, size);
    return 0;
}
