#include "timeline/call_kind.h"

#include "base/memory.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

/* Patterns for a name without "cuda", "cu" or ROCm's "hip". The first match wins. */
static const struct {
    const char *pattern;
    enum call_kind kind;
} patterns[] = {
    {"LaunchHostFunc*", CALL_OTHER},
    {"Launch*", CALL_LAUNCH},
    {"*Launch*Kernel*", CALL_LAUNCH},
    {"GraphLaunch*", CALL_GRAPH_LAUNCH},
    {"Memcpy*Async*", CALL_COPY_ASYNC},
    {"Memcpy*", CALL_COPY},
    {"Memset*", CALL_MEMSET},
    {"DeviceSynchronize*", CALL_DEVICE_SYNC},
    {"ThreadSynchronize*", CALL_DEVICE_SYNC},
    {"*CtxSynchronize*", CALL_DEVICE_SYNC},
    {"StreamSynchronize*", CALL_STREAM_SYNC},
    {"EventSynchronize*", CALL_EVENT_SYNC},
    {"EventCreate*", CALL_EVENT_CREATE},
    {"EventRecord*", CALL_EVENT_RECORD},
    {"*CtxRecordEvent*", CALL_EVENT_RECORD},
    {"EventDestroy*", CALL_EVENT_DESTROY},
    {"M*[aA]llocAsync*", CALL_ALLOCATE_ASYNC},
    {"M*[aA]llocFromPoolAsync*", CALL_ALLOCATE_ASYNC},
    {"M*[aA]llocHost*", CALL_ALLOCATE_PINNED},
    {"*Host*[aA]lloc*", CALL_ALLOCATE_PINNED},
    {"*HostRegister*", CALL_ALLOCATE_PINNED},
    {"Malloc*", CALL_ALLOCATE},
    {"MemAlloc*", CALL_ALLOCATE},
    {"MemCreate*", CALL_ALLOCATE},
    {"*Array*Create*", CALL_ALLOCATE},
    {"MemMap*", CALL_ALLOCATE},
    {"MemSetAccess*", CALL_ALLOCATE},
    {"MemAddressReserve*", CALL_ALLOCATE},
    {"MemPoolCreate*", CALL_ALLOCATE},
    {"*FreeAsync*", CALL_FREE_ASYNC},
    {"Free*", CALL_FREE},
    {"HostFree*", CALL_FREE},
    {"MemFree*", CALL_FREE},
    {"MemRelease*", CALL_FREE},
    {"MemUnmap*", CALL_FREE},
    {"MemAddressFree*", CALL_FREE},
    {"MemPoolTrimTo*", CALL_FREE},
    {"MemPoolDestroy*", CALL_FREE},
    {"*HostUnregister*", CALL_FREE},
    {"MemGetInfo*", CALL_MEMORY_INFO},
    {"ModuleLoad*", CALL_MODULE_LOAD},
    {"LibraryLoad*", CALL_MODULE_LOAD},
    {"FuncLoad*", CALL_MODULE_LOAD},
    {"ModuleUnload*", CALL_MODULE_UNLOAD},
    {"LibraryUnload*", CALL_MODULE_UNLOAD},
    {"ModuleGetLoadingMode*", CALL_OTHER},
    {"ModuleGet*", CALL_FUNCTION_QUERY},
    {"LibraryGet*", CALL_FUNCTION_QUERY},
    {"Kernel[GS]et*", CALL_FUNCTION_QUERY},
    {"Func[GS]et*", CALL_FUNCTION_QUERY},
    {"Occupancy*", CALL_FUNCTION_QUERY},
    {"GetSymbol*", CALL_FUNCTION_QUERY},
    {"Link*", CALL_LINK},
    {"Init", CALL_DRIVER_INIT},
    {"CtxCreate*", CALL_CONTEXT_CREATE},
    {"DevicePrimaryCtxRetain*", CALL_CONTEXT_CREATE},
    {"InitDevice*", CALL_CONTEXT_CREATE},
    {"*StreamCreate*", CALL_CONTEXT_SETUP},
    {"GreenCtxCreate*", CALL_CONTEXT_SETUP},
    {"GetDeviceProperties*", CALL_CONTEXT_SETUP},
    {"*SetLimit*", CALL_CONTEXT_SETUP},
    {"*EnablePeerAccess*", CALL_CONTEXT_SETUP},
    {"StreamBegin*[cC]apture*", CALL_CAPTURE_BEGIN},
    {"StreamEndCapture*", CALL_CAPTURE_END},
    {"GraphInstantiate*", CALL_GRAPH_BUILD},
    {"GraphUpload*", CALL_GRAPH_BUILD},
    {"GraphExecUpdate*", CALL_GRAPH_BUILD},
    {"GraphExecDestroy*", CALL_GRAPH_BUILD},
};

enum call_kind call_kind_of(const char *name)
{
    if (text_starts_with(name, "cu"))
        name += strlen(text_starts_with(name, "cuda") ? "cuda" : "cu");
    else if (text_starts_with(name, "hip"))
        name += strlen("hip");
    else
        return CALL_OTHER;
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (fnmatch(patterns[i].pattern, name, 0) == 0)
            return patterns[i].kind;
    return CALL_OTHER;
}
