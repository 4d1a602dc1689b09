/* The few driver and CUPTI calls that doctor makes, with answers taken from the environment. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CAPABILITY_MAJOR 75

int cuInit(unsigned flags);
int cuDriverGetVersion(int *version);
int cuDeviceGetCount(int *count);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetName(char *name, int size, int device);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuptiGetVersion(uint32_t *version);

static int answer(const char *variable, int usual)
{
    const char *value = getenv(variable);

    return value ? (int)strtol(value, NULL, 10) : usual;
}

int cuInit(unsigned flags)
{
    return flags ? 1 : answer("INIT_RESULT", 0);
}

int cuDriverGetVersion(int *version)
{
    *version = answer("DRIVER", 13000);
    return answer("VERSION_RESULT", 0);
}

int cuDeviceGetCount(int *count)
{
    *count = 2;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Test GPU %d", device);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    (void)device;
    *value = attribute == CAPABILITY_MAJOR ? answer("CAPABILITY", 9) : 0;
    return 0;
}

int cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)answer("CUPTI", 130001);
    return 0;
}
