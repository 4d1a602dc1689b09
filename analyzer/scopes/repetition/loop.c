/*
 * A step opens with the earliest burst that keeps coming back, if the rounds from one return to the
 * next run much the same kernels. A loop's body begins before any loop inside it, so this finds a
 * pass rather than its layers, and a step rather than the stretch between two evaluations.
 */
#include "scopes/repetition/repetition.h"

#define FEWEST_ROUNDS 3
#define SEVERAL_ROUNDS 8
#define MANY_ROUNDS 128  /* more than a model has layers */
#define FEWEST_KERNELS 3 /* different ones; with fewer, a loop may only be filling arrays */
#define MOST_CANDIDATES 256

NAMED_VEC(rounds, struct round);

#define for_kernels_in(kernel, bursts, round)                                \
    for (const struct kernel *(kernel) = first_kernel(bursts, (round).from); \
         (kernel) < &(bursts)->kernels.items[(bursts)->items[(round).to - 1].to]; (kernel)++)

static size_t launches_in(const struct bursts *bursts, struct round round)
{
    return bursts->items[round.to - 1].to - bursts->items[round.from].from;
}

struct share *mix_share(const struct mix *mix, uint32_t name)
{
    size_t at = name & mix->mask;

    while (mix->shares[at].launches && mix->shares[at].name != name)
        at = (at + 1) & mix->mask;
    return &mix->shares[at];
}

static struct mix mix_of(const struct bursts *bursts, struct round round)
{
    struct mix mix = {launches_in(bursts, round), 0, launches_in(bursts, round)};
    AUTO_FREE VEC(int64_t) latest_first = {0};

    while (mix.mask < 2 * mix.launches && mix.mask < bursts->last_launches.count)
        mix.mask = mix.mask * 2 + 1;
    mix.shares = xcalloc(mix.mask + 1, sizeof(*mix.shares));
    for_kernels_in (kernel, bursts, round) {
        struct share *share = mix_share(&mix, kernel->name);
        share->name = kernel->name;
        mix.different += !share->launches++;
        vec_push(&latest_first, -(int64_t)bursts->last_launches.items[kernel->name]);
    }
    mix.reach = (size_t)-median64(latest_first.items, latest_first.count);
    for_kernels_in (kernel, bursts, round)
        while (mix_share(&mix, kernel->name)->launches % mix.divisor || mix.launches % mix.divisor)
            mix.divisor--;
    return mix;
}

bool mix_is_run_by(const struct mix *mix, const struct bursts *bursts, struct round round)
{
    size_t shared = 0;

    if (bursts->items[round.from].from > mix->reach)
        return false;
    for_kernels_in (kernel, bursts, round) {
        struct share *share = mix_share(mix, kernel->name);
        share->unmet = share->launches;
    }
    for_kernels_in (kernel, bursts, round) {
        struct share *share = mix_share(mix, kernel->name);
        shared += share->unmet;
        share->unmet = 0;
    }
    return shared == mix->launches ||
           (shared * 2 >= mix->launches && launches_in(bursts, round) * 2 >= mix->launches);
}

void loop_free(struct loop *loop)
{
    free(loop->opening.shares);
    free(loop->closing.shares);
    *loop = (struct loop){0};
}

bool loop_opens_with(const struct loop *loop, const struct bursts *bursts, size_t burst)
{
    bool has_head = loop->head == NONE || first_kernel(bursts, burst)->name == loop->head;

    if (burst <= loop->first) /* set-up may have run into it */
        for_kernels_in (kernel, bursts, BURST(burst))
            has_head |= kernel->name == loop->head;
    return has_head && mix_is_run_by(&loop->opening, bursts, BURST(burst));
}

/* Begins a loop that opens as that burst does, and lists the rounds that were seen whole. */
static void divide(const struct bursts *bursts, struct round all, size_t opening, bool by_head,
                   struct loop *loop, struct rounds *rounds)
{
    AUTO_FREE VEC(int64_t) lengths = {0};

    loop_free(loop);
    *loop = (struct loop){.first = NONE,
                          .head = by_head ? first_kernel(bursts, opening)->name : NONE,
                          .opening = mix_of(bursts, BURST(opening))};
    rounds->count = 0;
    for (size_t i = all.from, from = NONE;
         i < all.to && bursts->items[i].from <= loop->opening.reach; i++) {
        bool opens = loop_opens_with(loop, bursts, i);
        if (opens && from != NONE) {
            vec_push(rounds, (struct round){from, i});
            vec_push(&lengths, (int64_t)launches_in(bursts, *vec_last(rounds)));
        }
        loop->first = opens && loop->first == NONE ? i : loop->first;
        from = bursts->items[i].after & CUE_SILENCE ? NONE : opens ? i : from;
    }

    size_t median = (size_t)median64(lengths.items, lengths.count);
    vec_for_each (round, rounds)
        loop->usual = launches_in(bursts, *round) == median ? *round : loop->usual;
}

/* Whether each round ends in a sync, or takes input and returns a result. Layers do neither. */
static bool is_marked(const struct loop *loop)
{
    return loop->cues & CUE_SYNC || (loop->cues & CUE_INPUT && loop->cues & CUE_CALLS);
}

/* Whether the loop ran before its first round: all of it, or the part up to a wait in mid-step. */
static bool began_earlier(const struct bursts *bursts, size_t from, const struct loop *loop,
                          const struct mix *usual)
{
    const struct kernel *first = first_kernel(bursts, loop->first);
    const struct kernel *next = first_kernel(bursts, loop->usual.to);
    int same = 0; /* kernels before both */

    for (size_t i = from; i < loop->first; i++) /* recording stopped amid its kernels */
        if (bursts->items[i].after & CUE_SILENCE &&
            mix_share(usual, first_kernel(bursts, i + 1)[-1].name)->launches)
            return true;
    while (same < first - first_kernel(bursts, from) &&
           first[-1 - same].name == next[-1 - same].name)
        same++;
    if (first->name != next->name &&
        launches_in(bursts, BURST(loop->first)) * 4 < loop->opening.launches * 3)
        return true;
    return same >= FEWEST_KERNELS ||
           (loop->first > from && mix_is_run_by(usual, bursts, (struct round){from, loop->first}));
}

/* Whether the round is several parts that each have the same kernels, launches and uploads. */
static bool has_equal_parts(const struct bursts *bursts, struct round round, const struct mix *mix)
{
    struct interval when = {first_kernel(bursts, round.from)->start_ns,
                            first_kernel(bursts, round.to)->start_ns};
    size_t calls = 0, uploads = 0;

    for_kernels_in (kernel, bursts, round)
        calls += !shares_its_launch(bursts, (size_t)(kernel - bursts->kernels.items));
    vec_for_starting (launch, &bursts->process->launches, &when)
        uploads += gpu_op_is_upload(launch->op);
    for (size_t parts = 2; parts <= mix->divisor; parts++)
        if (mix->divisor % parts == 0 && calls % parts == 0 && uploads % parts == 0)
            return true;
    return false;
}

/* Notes what the rounds that are like the usual one share. Returns whether they are steps. */
static bool compare_rounds(const struct bursts *bursts, struct round all,
                           const struct rounds *rounds, struct loop *loop)
{
    struct mix usual = mix_of(bursts, loop->usual);
    size_t alike = 0, even = 0, waited = 0, launches = usual.launches, votes[CUE_BITS] = {0};

    vec_for_each (round, rounds) {
        if (!mix_is_run_by(&usual, bursts, *round))
            continue;
        loop->first = alike++ ? loop->first : round->from;
        even += round->to - round->from == loop->usual.to - loop->usual.from;
        waited += (bursts->items[round->from].after & ~CUE_UPLOAD) != 0;
        launches += launches_in(bursts, *round);
        for (int bit = 0; bit < CUE_BITS; bit++)
            votes[bit] += bursts->items[round->to - 1].after >> bit & 1;
    }
    for (int bit = 0; bit < CUE_BITS; bit++)
        loop->cues |= (unsigned)(votes[bit] * 2 > alike) << bit;
    loop->rounds = alike + 1; /* the last is still open */
    loop->is_even = even > 1 && even * 4 >= alike * 3;
    loop->closing = mix_of(bursts, BURST(loop->usual.to - 1));

    bool varied = usual.different >= FEWEST_KERNELS, marked = is_marked(loop);
    size_t fewest = loop->cues & ~CUE_UPLOAD || waited * 2 > alike
                        ? FEWEST_ROUNDS - (varied && marked)
                        : MANY_ROUNDS;
    /* A round that only repeats itself may be several steps, and then a line of log. */
    bool is_one =
        varied ? marked || !has_equal_parts(bursts, loop->usual, &usual) : loop->cues & CUE_CALLS;
    /* Among many other launches, a few rounds are set-up unless they look like a timed model's. */
    bool matters = launches * 2 >= launches_in(bursts, all) ||
                   (varied && marked && loop->rounds > fewest && loop->rounds < SEVERAL_ROUNDS);
    bool are_steps = loop->rounds >= fewest && alike * 4 >= rounds->count * 3 && is_one &&
                     matters && !began_earlier(bursts, all.from, loop, &usual);
    free(usual.shares);
    return are_steps;
}

struct loop loop_find(const struct bursts *bursts, struct round all, bool last_chance)
{
    struct loop best = {.first = NONE}, loop = {0};
    AUTO(intern_free) struct intern tried = {0};
    AUTO_FREE struct rounds rounds = {0};

    for (size_t i = all.from; i < all.to && tried.entries.count < MOST_CANDIDATES; i++) {
        if (best.rounds && i > best.usual.to)
            break;
        size_t key[] = {first_kernel(bursts, i)->name, launches_in(bursts, BURST(i))};
        bool is_new = intern_is_new(&tried, key, sizeof(key));
        for (int by_head = 0; is_new && by_head < 2; by_head++) {
            divide(bursts, all, i, by_head, &loop, &rounds);
            if (rounds.count) /* again by a usual opening, which the first is not */
                divide(bursts, all, loop.usual.from > loop.first ? loop.usual.from : loop.usual.to,
                       by_head, &loop, &rounds);
            if (!rounds.count || !compare_rounds(bursts, all, &rounds, &loop))
                continue;
            /* Layers may resemble the burst that opens their pass, but for its first kernel. */
            bool is_outer = loop.is_even && loop.usual.to - loop.usual.from > 1 &&
                            !is_marked(&best) && loop.rounds < best.rounds;
            if (loop.first < best.first || (loop.first == best.first && is_outer)) {
                loop_free(&best);
                best = loop;
                loop = (struct loop){0};
            }
        }
    }
    loop_free(&loop);
    if (!last_chance && best.rounds < (is_marked(&best) ? SEVERAL_ROUNDS : MANY_ROUNDS))
        loop_free(&best);
    return best;
}

size_t loop_find_beat(const struct bursts *bursts, size_t to)
{
    struct rhythm {
        size_t at, distance, beats;
    } *rhythms = xcalloc(bursts->last_launches.count, sizeof(*rhythms));
    size_t beat = NONE;

    for (size_t at = 0; at < to && beat == NONE; at++) {
        if (shares_its_launch(bursts, at))
            continue;

        struct rhythm *own = &rhythms[bursts->kernels.items[at].name];
        size_t distance = at - own->at, beats = distance == own->distance ? own->beats + 1 : 2;
        *own = (struct rhythm){at, distance, own->beats ? beats : 1};
        /* Of those that keep this time, the one that ran first opens the round. */
        for (size_t name = 0;
             own->beats >= MANY_ROUNDS && distance >= FEWEST_KERNELS && beat == NONE; name++)
            beat = rhythms[name].distance == distance && rhythms[name].at + distance > at ? name
                                                                                          : NONE;
    }
    free(rhythms);
    return beat;
}
