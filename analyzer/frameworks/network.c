/* Waits for the network, and for Hugging Face's hub, which is asked even about cached files. */
#include "frameworks/framework.h"
#include "timeline/python.h"

#define HUB "*/huggingface_hub/*"
#define SKIPPING "in the background, keep its answer from run to run, or turn it off"
#define REQUEST_SET_UP (100 * MILLISECONDS)

static bool downloads(const struct python_frame *frame)
{
    return python_frame_find(frame, HUB, "http_get") || python_frame_find(frame, HUB, "xet_get");
}

bool is_in_web_client(const struct python_frame *frame)
{
    static const char *const clients[] = {
        "*/http/client.py", "*/urllib/request.py",  "*/urllib3/*",           "*/httpcore/*",
        "*/httpx/*",        "*/aiohttp/client*.py", "*/botocore/endpoint.py"};

    for (size_t i = 0; i < ARRAY_LENGTH(clients); i++)
        if (python_frame_find(frame, clients[i], "*"))
            return true;
    return false;
}

enum reason network_reason(const struct python_frame *frame, enum thread_state state)
{
    if (downloads(frame))
        return REASON_NETWORK;
    if (python_frame_find(frame, "*/filelock/*", "*"))
        return REASON_NONE;
    if (python_frame_find(frame, HUB, "*http*") || python_frame_find(frame, HUB, "*metadata*") ||
        python_frame_find(frame, HUB, "*_info") || python_frame_find(frame, HUB, "*paginate"))
        return REASON_HUB;
    /* A client sleeps before it tries again. */
    if (state == STATE_SLEEP && is_in_web_client(frame))
        return REASON_NETWORK;
    return python_frame_matches(frame, "*/socket.py", "get*") ? REASON_NETWORK : REASON_NONE;
}

/* Offline, a run that had to download something would fail. */
static bool has_all_files(const struct symptom *symptom)
{
    AUTO(intern_free) struct intern seen = {0};

    vec_for_each (process, &symptom->timeline->processes)
        vec_for_each (thread, &process->threads)
            vec_for_each (sample, &thread->python)
                if (intern_is_new(&seen, &sample->frame, sizeof(sample->frame)) &&
                    downloads(sample->frame))
                    return false;
    return !text_is(process_property(symptom->process, PROPERTY_ENV, "HF_HUB_OFFLINE"), "1");
}

static int64_t time_in_web_client_ns(const struct thread *thread, struct interval window)
{
    int64_t ns = 0;

    vec_for_overlapping (sample, &thread->python, &window)
        ns += is_in_web_client(sample->frame) ? OVERLAP(sample, &window) : 0;
    return ns;
}

/* A sleep that follows a slow request, in the same function, comes before another try. */
static bool backs_off(const struct segment *sleep)
{
    struct interval before = {sleep->start_ns - DURATION(sleep), sleep->start_ns};
    const struct python_frame *sleeper = python_user_frame(python_amid(sleep));
    const struct python_frame *asker =
        thread_python_at(sleep->thread, sleep->start_ns - DURATION(sleep) / 4);

    return sleeper && time_in_web_client_ns(sleep->thread, before) > DURATION(sleep) / 4 &&
           python_frame_find(asker, sleeper->file, sleeper->function);
}

/* Other waits for the network may be for input, or for a job's other ranks. */
static double web_requests(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->answers_request)
        return 1;
    if (segment->reason != REASON_NETWORK || !segment->thread)
        return segment->reason == REASON_SLEEP && segment->thread && backs_off(segment);

    const struct python_frame *frame = python_amid(segment);
    if (!python_awaits_events(frame) &&
        !python_frame_find(frame, "*/asyncio/base_events.py", "*_run_once"))
        return is_in_web_client(frame);

    /* A coroutine is off the stack while it waits, so look at what ran just before. */
    struct interval before = {segment->start_ns - REQUEST_SET_UP, segment->start_ns};
    return time_in_web_client_ns(segment->thread, before) > 0;
}

/* The finding names the server's line, if that was traced. */
static char *say_which_request(const struct symptom *symptom)
{
    if (symptom->segment->answers_request)
        vec_for_each (thread, &symptom->process->threads) {
            const struct python_frame *frame =
                thread_python_amid(thread, segment_wait(symptom->segment));
            if (thread != symptom->segment->thread && is_in_web_client(frame) &&
                *python_user_site(frame))
                return xasprintf("Make the web request at %s " SKIPPING,
                                 basename(python_user_site(frame)));
        }
    return NULL;
}

static const struct remedy_rule remedies[] = {
    {"skip_web_request", IN_STARTUP | IN_WARM_UP | IN_LATE_SPIKE | IN_PHASES,
     "Make that web request " SKIPPING,
     "only if its answer is not needed at once, or does not change", web_requests,
     .word = say_which_request},
    {"fewer_web_requests", IN_EVERY_STEP,
     "Take each step's web requests out of its way: join them into one, or make them on another "
     "thread",
     "at most, and not if the request waits for the step's input to exist", web_requests},
    {"hub_offline", ANYWHERE, "Set HF_HUB_OFFLINE=1, so that cached files are used without asking",
     "the files must be in the cache, and are no longer updated", .fits = has_all_files,
     .reason = REASON_HUB,
     .experiment = {CAUSE_BIT(CAUSE_HOST_STALL), .variable = "HF_HUB_OFFLINE", .value = "1"}},
};

const struct framework network_framework = {.remedies = LIST(remedies)};
