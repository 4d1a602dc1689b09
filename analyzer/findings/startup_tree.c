#include "findings/startup_tree.h"

#include "base/text.h"
#include "findings/call_path.h"
#include "timeline/python.h"
#include "timeline/waits.h"

/* A node is kept if it has 1/200 of the wait, or 1/1000 of the wait and 1/10 of its parent. */
#define PARTS_OF_WAIT 200
#define SMALLER_PARTS_OF_WAIT 1000
#define PARTS_OF_PARENT 10
#define PASSED_ON_PERCENT 90
#define DEEPEST_PATH 100
#define FIRST_STEP "step 0"

const char *const node_kind_names[] = {NODE_KINDS(VOCABULARY_TEXT)};

struct builder {
    const struct ledger *ledger;
    struct startup_node *root;
    const struct python_frame *trunk; /* the calls that lead to the steps, such as main() */
    struct call_path path;
    struct intern names;
    struct intern nodes; /* by their parent and element */
};

static char *name_of(const struct path_element *element)
{
    const char *line = strrchr(element->site, ':');

    if (element->kind == NODE_LINE)
        return xasprintf("line %s", line ? line + 1 : element->site);
    return xasprintf("%s%s", element->kind == NODE_IMPORT ? "import " : "", element->name);
}

static struct startup_node *node_new(const struct path_element *element, int64_t start_ns)
{
    struct startup_node *node = xcalloc(1, sizeof(*node));

    *node = (struct startup_node){start_ns,
                                  .kind = element->kind,
                                  .name = name_of(element),
                                  .site = element->site,
                                  .process = element->process,
                                  .is_library = element->is_library};
    return node;
}

/* Modules of one package share a node, which has the part of their names that they agree on. */
static void widen_import(struct startup_node *node, const char *module)
{
    char *own = node->name + strlen("import ");
    size_t agreed = 0;

    for (size_t i = 0; !i || (own[i - 1] && own[i - 1] == module[i - 1]); i++)
        if ((!own[i] || own[i] == '.') && (!module[i] || module[i] == '.'))
            agreed = i;
    own[agreed] = '\0';
}

static struct startup_node *child_for(struct builder *builder, struct startup_node *parent,
                                      const struct path_element *element, int64_t start_ns)
{
    size_t length = strcspn(element->name, element->kind == NODE_IMPORT ? "." : "");
    const uint64_t key[] = {
        (uintptr_t)parent, element->kind, intern_add(&builder->names, element->name, length, NULL),
        (uintptr_t)(*element->site ? element->site : NULL), (uintptr_t)element->process};
    struct intern_entry *node = intern_put(&builder->nodes, key, sizeof(key));

    if (!node->object) {
        node->object = node_new(element, start_ns);
        vec_push(&parent->children, node->object);
    }
    if (element->kind == NODE_IMPORT)
        widen_import(node->object, element->name);
    return node->object;
}

static void add_share(struct startup_node *node, struct node_share share)
{
    node->wall_ns += share.ns;
    node->causes[share.cause] += share.ns;
    vec_for_each (known, &node->shares) {
        if (known->cause == share.cause && known->reason == share.reason) {
            known->ns += share.ns;
            return;
        }
    }
    vec_push(&node->shares, share);
}

/* Adds the figures of `from`, but not its children. */
static void absorb(struct startup_node *node, const struct startup_node *from)
{
    vec_for_each (share, &from->shares)
        add_share(node, *share);
    intervals_add_all(&node->times, &from->times);
    node->unnamed_ns += from->unnamed_ns;
    add_capped(&node->upload_bytes, from->upload_bytes);
    add_capped(&node->upload_ns, from->upload_ns);
}

static const struct process *process_with(const struct ledger *ledger, const struct thread *thread)
{
    return thread ? thread->process : ledger->process;
}

/* The nearest ancestor that had begun by the moment, which ends when a nearer one does. Or NULL. */
static const struct process *launcher_at(const struct ledger *ledger, struct interval *moment)
{
    const struct process *each = ledger->process->parent;

    for (; each && each->start_ns > moment->start_ns; each = each->parent)
        moment->end_ns = min64(moment->end_ns, each->start_ns);
    return each;
}

static void add_element(struct builder *builder, enum node_kind kind, const char *name,
                        const char *site, const struct process *process)
{
    vec_push(&builder->path, (struct path_element){kind, name, site, process});
}

static void add_cost(struct builder *builder, const struct segment *segment)
{
    const struct path_element *last = builder->path.count ? vec_last(&builder->path) : NULL;
    bool is_named = segment->cause == CAUSE_JIT && segment->name && *segment->name;
    bool in_import = false;

    vec_for_each (element, &builder->path)
        in_import |= element->kind == NODE_IMPORT;
    if (segment->reason && !(in_import && segment->cause == CAUSE_IMPORT))
        add_element(builder, NODE_COST, is_named ? segment->name : reasons[segment->reason].words,
                    "", last ? last->process : builder->ledger->process);
}

/* Sets the path to the waiting thread's, followed by that of the thread which did the work. */
static void find_path(struct builder *builder, const struct step *part,
                      const struct segment *segment, struct interval *moment)
{
    const struct scope *scope = part->scope;
    const struct process *process = builder->ledger->process;
    const struct thread *thread = part->thread, *worker = segment->thread;
    const struct process *workers = process_with(builder->ledger, worker);
    bool is_compiling = segment->cause == CAUSE_JIT;
    struct interval wait = segment_wait(segment);

    builder->path.count = 0;
    if (scope->kind == SCOPE_LAUNCH) {
        const struct process *launcher =
            workers != process ? workers : launcher_at(builder->ledger, moment);
        thread = workers != process ? worker : launcher ? launcher->main_thread : NULL;
        worker = NULL;
        process = launcher ? launcher : process;
        add_element(builder, launcher ? NODE_PROCESS : NODE_PHASE,
                    launcher ? process_title(launcher) : scope_kind_names[scope->kind], "",
                    process);
    } else if (scope->kind != SCOPE_STARTUP) {
        add_element(builder, NODE_PHASE,
                    scope->kind == SCOPE_STEP ? FIRST_STEP : scope_kind_names[scope->kind],
                    scope->site, process);
    }
    if (thread)
        call_path_extend(&builder->path, process, thread, builder->trunk, is_compiling,
                         segment->awaited_ns ? &wait : moment);
    if (worker && worker != thread) {
        bool is_own = workers == process;
        const char *name = is_own ? worker->name : process_title(workers);
        add_element(builder, is_own ? NODE_THREAD : NODE_PROCESS, *name ? name : "thread", "",
                    workers);
        call_path_extend(&builder->path, workers, worker, NULL, is_compiling, moment);
    }
    builder->path.count = (size_t)min64((int64_t)builder->path.count, DEEPEST_PATH);
    add_cost(builder, segment);
}

static void add_moment(struct builder *builder, const struct segment *segment,
                       struct interval moment)
{
    struct node_share share = {segment->cause, segment->reason, DURATION(&moment)};
    struct startup_node own = {.times = {&moment, 1}, .shares = {&share, 1}};
    struct startup_node *node = builder->root;
    bool is_named = segment->cause != CAUSE_WORK;

    vec_for_starting (launch, &process_with(builder->ledger, segment->thread)->launches, &moment) {
        if (!gpu_op_is_upload(launch->op))
            continue;
        add_capped(&own.upload_bytes, max64(launch->op->shape->bytes, 0));
        add_capped(&own.upload_ns, DURATION(launch->op));
    }
    vec_for_each (element, &builder->path)
        is_named |= element->kind >= NODE_LINE;
    own.unnamed_ns = is_named && segment->cause != CAUSE_UNEXPLAINED ? 0 : share.ns;
    if (!builder->path.count)
        add_element(builder, NODE_REST, "the rest", "", builder->ledger->process);
    absorb(node, &own);
    vec_for_each (element, &builder->path) {
        node = child_for(builder, node, element, moment.start_ns);
        absorb(node, &own);
    }
}

static bool is_library_call(const struct startup_node *node)
{
    return node->kind == NODE_CALL && node->is_library;
}

static bool is_worth_a_node(const struct startup_node *node, int64_t parent_ns, int64_t wait_ns)
{
    if (node->kind == NODE_REST || text_is(node->name, FIRST_STEP))
        return node->kind != NODE_REST;
    return node->wall_ns >= wait_ns / PARTS_OF_WAIT ||
           node->wall_ns >= max64(wait_ns / SMALLER_PARTS_OF_WAIT, parent_ns / PARTS_OF_PARENT);
}

static int largest_first(const void *a, const void *b)
{
    const struct node_share *left = a, *right = b;

    return COMPARE(right->ns, left->ns) ?: COMPARE(left->reason, right->reason);
}

/* Drops small children, and the middle of a chain of library calls that pass nearly all time on. */
static void prune(struct startup_node *node, int64_t wait_ns, struct startup_node *rest)
{
    size_t kept = 0;

    vec_sort(&node->shares, largest_first);
    vec_for_each (each, &node->children) {
        if (is_worth_a_node(*each, node->wall_ns, wait_ns)) {
            prune(*each, wait_ns, NULL);
            node->children.items[kept++] = *each;
            continue;
        }
        if (rest)
            absorb(rest, *each);
        startup_tree_free(*each);
    }
    node->children.count = kept;

    struct startup_node *only = kept == 1 ? node->children.items[0] : NULL;
    if (only && is_library_call(node) && is_library_call(only) && only->children.count &&
        only->wall_ns >= node->wall_ns / 100 * PASSED_ON_PERCENT) {
        node->children.count = 0;
        vec_for_each (child, &only->children)
            vec_push(&node->children, *child);
        only->children.count = 0;
        startup_tree_free(only);
    }
}

static void tidy(struct startup_node *root)
{
    struct startup_node *rest =
        node_new(&(struct path_element){NODE_REST, "the rest", "", root->process}, 0);

    prune(root, root->wall_ns, rest);
    intervals_merge(&rest->times);
    vec_sort(&rest->shares, largest_first);
    if (rest->times.count) {
        rest->start_ns = rest->times.items->start_ns;
        vec_push(&root->children, rest);
    } else {
        startup_tree_free(rest);
    }
}

static const struct python_frame *find_trunk(const struct ledger *ledger, const struct step *step)
{
    struct python_profile profile = {0};
    struct interval window = INTERVAL_OF(step);
    size_t next = vec_first_from(&step->thread->python, step->start_ns);
    const struct python_sample *first =
        next < step->thread->python.count ? &step->thread->python.items[next] : NULL;

    /* Start-up's last stack may reach into a brief step, or cover it. */
    if (first && first->start_ns < vec_last(&ledger->steps)->end_ns)
        window = (struct interval){first->start_ns, max64(first->end_ns, step->end_ns)};
    python_profile_add(&profile, step->thread, window);

    AUTO_FREE struct python_frames common = python_profile_finish(&profile);
    return common.count ? (*vec_last(&common))->caller : NULL;
}

struct startup_node *startup_tree_make(const struct ledger *ledger)
{
    const struct step *last = ledger_first_result(ledger);
    struct interval moment = {ledger->scopes->run.start_ns};
    struct builder builder = {
        ledger, node_new(&(struct path_element){NODE_PHASE, "first result", "", ledger->process},
                         moment.start_ns)};

    if (last != &ledger->startup && last->thread)
        builder.trunk = find_trunk(ledger, last);
    vec_for_each (part, &ledger->parts) {
        if ((*part)->start_ns >= last->end_ns ||
            ((*part)->scope->kind == SCOPE_STEP && *part != last))
            continue;
        vec_for_each (segment, &(*part)->segments) {
            moment.start_ns = max64(moment.start_ns, segment->start_ns);
            for (; moment.start_ns < segment->end_ns; moment.start_ns = moment.end_ns) {
                moment.end_ns = segment->end_ns;
                find_path(&builder, *part, segment, &moment);
                add_moment(&builder, segment, moment);
            }
        }
    }
    tidy(builder.root);
    vec_free(&builder.path);
    intern_free(&builder.nodes);
    intern_free(&builder.names);
    return builder.root;
}

void startup_tree_free(struct startup_node *root)
{
    if (!root)
        return;
    vec_for_each (child, &root->children)
        startup_tree_free(*child);
    vec_free(&root->children);
    vec_free(&root->shares);
    vec_free(&root->times);
    free(root->name);
    free(root);
}
