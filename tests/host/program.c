/* Looks like a program with device code, but only sleeps, and ends main() by pthread_exit. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((used, section(".nv_fatbin"))) static const char device_code[] = "none";

static void *finish(void *unused)
{
    usleep(50000);
    puts("finished");
    return unused;
}

int main(void)
{
    usleep(200000);
    pthread_t thread;
    pthread_create(&thread, NULL, finish, NULL);
    pthread_exit(NULL);
}
