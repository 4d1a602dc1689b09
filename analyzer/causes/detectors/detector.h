/* Each cause has one detector, which claims its time and later puts the evidence into words. */
#ifndef COLDSPOT_CAUSES_DETECTORS_DETECTOR_H
#define COLDSPOT_CAUSES_DETECTORS_DETECTOR_H

#include "base/text.h"
#include "causes/claims.h"
#include "causes/scene.h"
#include "causes/tally.h"

/* The records behind one finding: those that lie in the time charged to it. */
struct evidence {
    const struct explanation *explanation;
    struct segments segments;
    VEC(const struct span *) spans;
    VEC(const struct call *) calls;
    struct tally labels; /* its time by the segments' labels */
};

struct detector {
    void (*claim)(const struct scene *scene, const struct thread *thread, struct claims *claims);
    /* Sets finding->evidence, and corrects finding->recurs where the evidence knows better. */
    void (*describe)(struct evidence *evidence, struct finding *finding);
};

/* By cause. `work` and `unexplained` claim nothing. */
extern const struct detector *const detectors[CAUSE_COUNT];

extern const struct detector driver_init_detector, context_init_detector, lazy_loading_detector,
    allocation_detector, autotuning_detector, library_setup_detector, jit_detector,
    graph_capture_detector, import_detector, io_detector, host_stall_detector, tracer_detector,
    remainder_detector;

/* Claims each span of a kind. A NULL label means the span's name. */
void claim_spans(const struct thread *thread, enum span_kind kind, const char *label,
                 enum cause cause, enum claim_rank rank, struct claims *claims);

/* Whether a span of this kind starts inside the window. */
bool thread_has_span(const struct thread *thread, enum span_kind kind, struct interval window);

size_t evidence_count_spans(const struct evidence *evidence, enum span_kind kind);
size_t evidence_count_calls(const struct evidence *evidence, enum call_kind kind);

/* Whether the finding's time includes a segment of this thread around time_ns. */
bool evidence_covers(const struct evidence *evidence, const struct thread *thread, int64_t time_ns);

/* The commonest description: the heaviest labels. */
void describe_by_labels(struct evidence *evidence, struct finding *finding);

int64_t evidence_driver_cache_would_save(const struct evidence *evidence);

/* Appends what is known of the driver's cache, if the finding holds time that it could save. */
void describe_driver_cache(struct evidence *evidence, struct finding *finding);

/* The label of PTX that the driver found in its cache. */
#define LABEL_PTX_HIT "PTX cache hits"

#endif
