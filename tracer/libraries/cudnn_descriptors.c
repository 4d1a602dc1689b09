#include "libraries/cudnn_descriptors.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/sync.h"

/* Values of cudnnBackendAttributeName_t and cudnnBackendAttributeType_t. */
enum {
    ATTRIBUTE_GRAPH_OPERATIONS = 801,
    ATTRIBUTE_TENSOR_DIMENSIONS = 902,
    ELEMENT_INT64 = 3,
    ELEMENT_DESCRIPTOR = 15,
};

enum {
    BUCKET_COUNT = 4096,
    SHAPE_CAPACITY = 40
};

/* In order of how well each names a graph. An attribute of 0 means the first tensor that is set. */
static const struct operation {
    int type;
    const char *name;
    int operands[2];
} operations[] = {
    {10, "conv forward", {704, 703}},
    {12, "conv backward data", {710, 709}},
    {11, "conv backward filter", {716, 715}},
    {41, "attention forward", {2800, 2801}},
    {43, "attention backward", {0, -1}},
    {19, "matmul", {1520, 1521}},
    {29, "norm forward", {0, -1}},
    {30, "norm backward", {0, -1}},
    {25, "resample forward", {0, -1}},
    {26, "resample backward", {0, -1}},
    {22, "reduction", {0, -1}},
    {13, "pointwise", {0, -1}},
};

struct descriptor {
    struct descriptor *next;
    const void *handle;
    const struct operation *operation;
    char shapes[2][SHAPE_CAPACITY]; /* a tensor's own, or an operation's operands' */
    struct description description;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct descriptor *buckets[BUCKET_COUNT];
static int64_t plan_count;

static struct descriptor **find_link(const void *handle)
{
    struct descriptor **link = &buckets[hash_mix(0, (uintptr_t)handle) % BUCKET_COUNT];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

static const struct operation *find_operation(int type)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].type == type)
            return &operations[i];
    return NULL;
}

void descriptor_destroyed(const void *handle)
{
    lock_acquire(&lock);
    struct descriptor **link = find_link(handle), *found = *link;
    if (found)
        *link = found->next;
    lock_release(&lock);
    free(found);
}

void descriptor_created(const void *handle, int type)
{
    descriptor_destroyed(handle); /* cuDNN may have freed one itself */
    const struct operation *operation = find_operation(type);
    if (!operation && type != DESCRIPTOR_TENSOR && type != DESCRIPTOR_GRAPH &&
        (type < DESCRIPTOR_ENGINE || type > DESCRIPTOR_PLAN))
        return;
    int saved_errno = errno;
    struct descriptor *created = malloc(sizeof *created);
    errno = saved_errno;
    if (!created)
        return;
    *created =
        (struct descriptor){.handle = handle, .operation = operation, .description.type = type};
    lock_acquire(&lock);
    if (type == DESCRIPTOR_PLAN)
        created->description.plan = ++plan_count;
    *find_link(handle) = created;
    lock_release(&lock);
}

static void set_operand(struct descriptor *target, int attribute, const struct descriptor *tensor)
{
    for (int i = 0; i < 2; i++) {
        int wanted = target->operation->operands[i];
        if (wanted == attribute || (wanted == 0 && !target->shapes[i][0]))
            memcpy(target->shapes[i], tensor->shapes[0], SHAPE_CAPACITY);
    }
}

static void describe_graph(struct descriptor *graph, const void *const *handles, int64_t count)
{
    const struct descriptor *chief = NULL;
    for (int64_t i = 0; i < count; i++) {
        const struct descriptor *part = *find_link(handles[i]);
        if (part && part->operation && (!chief || part->operation < chief->operation))
            chief = part;
    }
    if (!chief)
        return;
    char others[24] = "";
    if (count > 1)
        snprintf(others, sizeof others, " (%d fused ops)", (int)(count % 100000));
    snprintf(graph->description.problem, PROBLEM_CAPACITY, "%.20s %.39s%s%.39s%s",
             chief->operation->name, chief->shapes[0], chief->shapes[1][0] ? " * " : "",
             chief->shapes[1], others);
}

static void inherit_problem(struct descriptor *heir, const struct descriptor *source)
{
    if (heir && heir != source && source->description.problem[0])
        memcpy(heir->description.problem, source->description.problem, PROBLEM_CAPACITY);
}

static void link_descriptors(struct descriptor *target, int attribute, const void *const *handles,
                             int64_t count)
{
    if (attribute == ATTRIBUTE_GRAPH_OPERATIONS) {
        describe_graph(target, handles, count);
        return;
    }
    const struct descriptor *source = *find_link(handles[0]);
    if (source && target->operation && source->description.type == DESCRIPTOR_TENSOR)
        set_operand(target, attribute, source);
    else if (source)
        inherit_problem(target, source);
}

void descriptor_attribute_set(const void *handle, int attribute, int type, int64_t count,
                              const void *elements)
{
    bool is_shape = attribute == ATTRIBUTE_TENSOR_DIMENSIONS && type == ELEMENT_INT64;
    if ((!is_shape && type != ELEMENT_DESCRIPTOR) || count < 1 || !elements)
        return;
    lock_acquire(&lock);
    struct descriptor *target = *find_link(handle);
    if (target && is_shape)
        library_format_shape(target->shapes[0], SHAPE_CAPACITY, elements, count);
    else if (target)
        link_descriptors(target, attribute, elements, count);
    lock_release(&lock);
}

void descriptor_attribute_read(const void *handle, int type, int64_t count, const void *elements)
{
    if (type != ELEMENT_DESCRIPTOR || !elements)
        return;
    lock_acquire(&lock);
    const struct descriptor *source = *find_link(handle);
    for (int64_t i = 0; source && i < count; i++)
        inherit_problem(*find_link(((const void *const *)elements)[i]), source);
    lock_release(&lock);
}

void descriptor_describe(const void *handle, bool runs, struct description *description)
{
    lock_acquire(&lock);
    struct descriptor *found = *find_link(handle);
    *description = found ? found->description : (struct description){0};
    if (found && runs)
        found->description.has_run = true;
    lock_release(&lock);
}

void descriptors_after_fork_in_child(void)
{
    lock_reset(&lock);
}
