/* cuRAND: generators, whose state is set up by the first call that draws from them. */
#include "libraries/library_span.h"

static const struct library curand = {"libcurand", 101 /* CURAND_STATUS_NOT_INITIALIZED */};

static void record_draw(const struct library_call *call, word generator)
{
    bool first = library_is_first_use(call->function, &generator, sizeof generator);
    if (library_run_matters(call, first))
        library_record_run(call, NULL, 0, first);
}

#define DRAW(name)                     \
    WRAPPER(curand, name, 3)           \
    {                                  \
        TIMED(name, FORWARD(name, 3)); \
        record_draw(&call, a1);        \
        return status;                 \
    }

#define DRAW_NORMAL(name, type)                                          \
    WRAPPER_WITH(curand, name, WORDS_3(word), type mean, type deviation) \
    {                                                                    \
        TIMED(name, FORWARD_WITH(name, WORDS_3(), mean, deviation));     \
        record_draw(&call, a1);                                          \
        return status;                                                   \
    }

SETUP_WRAPPER(curand, curandCreateGenerator, 2, "generator")
DRAW(curandGenerate)
DRAW(curandGenerateLongLong)
DRAW(curandGenerateUniform)
DRAW(curandGenerateUniformDouble)
DRAW_NORMAL(curandGenerateNormal, float)
DRAW_NORMAL(curandGenerateNormalDouble, double)
DRAW_NORMAL(curandGenerateLogNormal, float)
DRAW_NORMAL(curandGenerateLogNormalDouble, double)

/* Some programs seed again in every step, so this is cold only when it is slow. */
WRAPPER(curand, curandGenerateSeeds, 1)
{
    TIMED(curandGenerateSeeds, FORWARD(curandGenerateSeeds, 1));
    library_record_setup(&call, "seeds", NULL, 0);
    return status;
}
