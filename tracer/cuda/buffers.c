#include "cuda/buffers.h"

#include "core/sync.h"
#include "core/system.h"

/*
 * CUPTI holds a buffer back while any record in it is unfinished, so a slow trickle of records gets
 * only the start of a buffer, and still reaches the disk soon.
 */
enum {
    BUFFER_BYTES = 512 << 10,
    TRICKLE_BYTES = 64 << 10,
    MAX_ON_LOAN = 512,
    MAX_SPARE = 32,
    STOCKED_SPARE = 4,
};

#define TRICKLE_INTERVAL (50 * MILLISECOND)

static struct {
    pthread_mutex_t lock;
    uint8_t *spare[MAX_SPARE];
    size_t spare_count, on_loan;
    int64_t last_loan_ns;
} pool = {PTHREAD_MUTEX_INITIALIZER};

void buffers_lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    int64_t now = clock_now();
    lock_acquire(&pool.lock);
    *buffer = NULL;
    if (pool.on_loan < MAX_ON_LOAN)
        *buffer = pool.spare_count ? pool.spare[--pool.spare_count] : pages_allocate(BUFFER_BYTES);
    pool.on_loan += *buffer != NULL;
    bool trickle = now - pool.last_loan_ns > TRICKLE_INTERVAL;
    pool.last_loan_ns = now;
    lock_release(&pool.lock);
    *size = !*buffer ? 0 : trickle ? TRICKLE_BYTES : BUFFER_BYTES;
    *max_records = 0;
}

static void keep_or_free(uint8_t *buffer, size_t returned_loans)
{
    lock_acquire(&pool.lock);
    pool.on_loan -= returned_loans;
    bool kept = pool.spare_count < MAX_SPARE;
    if (kept)
        pool.spare[pool.spare_count++] = buffer;
    lock_release(&pool.lock);
    if (!kept)
        pages_free(buffer, BUFFER_BYTES);
}

void buffers_take_back(uint8_t *buffer, size_t size)
{
    if (!buffer)
        return;
    memset(buffer, 0, size && size < BUFFER_BYTES ? size : BUFFER_BYTES);
    keep_or_free(buffer, 1);
}

void buffers_stock_up(void)
{
    lock_acquire(&pool.lock);
    size_t count = pool.spare_count;
    lock_release(&pool.lock);
    for (uint8_t *buffer; count < STOCKED_SPARE && (buffer = pages_allocate(BUFFER_BYTES));
         count++) {
        memset(buffer, 0, BUFFER_BYTES);
        keep_or_free(buffer, 0);
    }
}
