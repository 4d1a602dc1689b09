/* Chooses the rows that show the wait for the first result. */
#include "base/tally.h"
#include "output/labels.h"
#include "output/screen.h"

/* Of the wait, for a row: at the top, for the user's own calls beneath it, and for the rest. */
#define TOP_PERCENT 2
#define USERS_PERCENT 4
#define OTHERS_PERCENT 10
#define INNER_IMPORT_PERCENT 20
#define NEARLY_ALL_PERCENT 90 /* of a row */
#define MOST_REASONS 3
#define ROOM_FOR_A_THIRD 40 /* characters that two reasons may have taken */
#define LONGEST_CALL 26
#define DEEPEST_ROW 4

struct choice {
    struct screen_table *table;
    VEC(const struct startup_node *) nodes;
};

static bool is_nearly_all(int64_t ns, int64_t whole_ns)
{
    return ns >= whole_ns / 100 * NEARLY_ALL_PERCENT;
}

/* The innermost call beneath the node that holds most of its plain work, or NULL. */
static const struct startup_node *worker_of(const struct startup_node *node, int64_t work_ns)
{
    vec_for_each (child, &node->children)
        if ((*child)->causes[CAUSE_WORK] * 2 > work_ns)
            return worker_of(*child, work_ns) ?: (*child)->kind == NODE_CALL ? *child : NULL;
    return NULL;
}

/* The thread of its own process that the node waited for during most of `ns`, or NULL. */
static const struct startup_node *thread_of(const struct startup_node *node, int64_t ns)
{
    vec_for_each (child, &node->children)
        if ((*child)->wall_ns * 2 > ns && (*child)->kind != NODE_PROCESS)
            return (*child)->kind == NODE_THREAD ? *child : thread_of(*child, ns);
    return NULL;
}

/* A long name loses its qualifiers, but a constructor's keeps its class. */
static char *shortened_call(const char *name)
{
    const char *last = strrchr(name, '.');
    int length = last ? (int)(last - name) : 0;

    if (!last || strlen(name) <= LONGEST_CALL)
        return xstrdup(name);
    if (!strstr(last, "init__"))
        return xstrdup(last + 1);
    return length <= LONGEST_CALL ? xasprintf("%.*s()", length, name)
                                  : xasprintf("%.*s...()", LONGEST_CALL - 3, name);
}

static bool is_importing(const struct tally_entry *reason)
{
    return reason->name == label_reason(CAUSE_IMPORT, REASON_PYTHON_IMPORT);
}

static void append_reason(char **text, const struct startup_node *node,
                          const struct tally_entry *reason)
{
    const struct startup_node *worker = worker_of(node, node->causes[CAUSE_WORK]);
    bool is_code = node->kind == NODE_IMPORT && is_importing(reason);

    text_append(text, "%s%s", **text ? "; " : "", is_code ? "module code" : reason->name);
    if (!is_nearly_all(reason->ns, node->wall_ns))
        text_append(text, " %s", text_duration(reason->ns).text);
    if (worker && reason->name == label_cause(CAUSE_WORK)) {
        AUTO_FREE char *name = shortened_call(worker->name);
        text_append(text, ", most in %.60s", name);
    }
    if (reason->name != label_reason(CAUSE_IO, REASON_UPLOAD) || node->upload_bytes <= 0)
        return;

    double rate = (double)node->upload_bytes * SECONDS / (double)max64(node->upload_ns, reason->ns);
    text_append(text, " (%s at %s/s)", text_bytes(node->upload_bytes).text,
                text_bytes(rate < TIMELINE_LIMIT ? (int64_t)rate : TIMELINE_LIMIT).text);
}

/* Reasons after the first must have `least_ns`. */
static char *words_for(const struct startup_node *node, int64_t least_ns)
{
    AUTO(tally_free) struct tally main = {0};
    char *text = xstrdup("");

    vec_for_each (share, &node->shares)
        tally_add(&main, label_reason(share->cause, share->reason), share->ns);
    tally_sort(&main);
    for (size_t i = 0; i < main.count && i < MOST_REASONS; i++) {
        const struct tally_entry *reason = &main.items[i];
        bool is_in_label =
            node->kind == NODE_COST || (node->kind == NODE_IMPORT && is_importing(reason));
        if ((i && reason->ns < max64(node->wall_ns / 10, least_ns)) ||
            (i > 1 && strlen(text) > ROOM_FOR_A_THIRD) ||
            (is_in_label && is_nearly_all(reason->ns, node->wall_ns) && !node->upload_ns))
            break;
        append_reason(&text, node, reason);
    }
    if (*text && thread_of(node, node->wall_ns))
        text_append(&text, "; most on thread %.40s", thread_of(node, node->wall_ns)->name);
    return text;
}

char *screen_node_words(const struct startup_node *node)
{
    return words_for(node, 0);
}

static bool is_chosen(const struct choice *choice, const struct startup_node *node)
{
    vec_for_each (each, &choice->nodes)
        if (*each == node)
            return true;
    return false;
}

/* The child that holds nearly all of the node's time, or NULL. */
static const struct startup_node *main_child(const struct startup_node *node)
{
    vec_for_each (child, &node->children)
        if ((*child)->kind != NODE_COST && is_nearly_all((*child)->wall_ns, node->wall_ns))
            return *child;
    return NULL;
}

/* A row for it would only repeat its parent's. The last of a chain of the user's calls has one. */
static bool only_passes_on(const struct startup_node *node, const struct startup_node *parent)
{
    if (node->kind == NODE_PROCESS || node != main_child(parent))
        return false;
    return node->kind == NODE_LINE || node->is_library ||
           (node->kind == NODE_IMPORT && !*node->site) ||
           (node->kind == NODE_CALL && main_child(node) && *main_child(node)->site &&
            !main_child(node)->is_library);
}

static bool leads_to_user(const struct startup_node *node)
{
    vec_for_each (child, &node->children)
        if (*(*child)->site || leads_to_user(*child))
            return true;
    return false;
}

/* A cost, and a library's own thread, are in their parent's words. */
static bool deserves_row(const struct startup_node *node, int depth, int64_t wait_ns)
{
    bool is_users = (*node->site && node->kind != NODE_LINE) || node->kind == NODE_PROCESS;
    int percent = !depth                      ? TOP_PERCENT
                  : is_users                  ? USERS_PERCENT
                  : node->kind == NODE_IMPORT ? INNER_IMPORT_PERCENT
                                              : OTHERS_PERCENT;

    if (depth && (node->kind == NODE_COST || (node->kind == NODE_THREAD && !leads_to_user(node))))
        return false;
    return node->kind != NODE_REST && depth <= DEEPEST_ROW &&
           node->wall_ns >= wait_ns / 100 * percent;
}

struct offer {
    const struct startup_node *node;
    int64_t worth; /* its time, less for a deeper row */
};

/* Improves on `best` with a node that has no row, but whose parent has. */
static void find_next(const struct choice *choice, const struct startup_node *parent, int depth,
                      struct offer *best)
{
    vec_for_each (each, &parent->children) {
        const struct startup_node *node = *each;
        int64_t worth = node->wall_ns / (depth + 1);
        if (is_chosen(choice, node))
            find_next(choice, node, depth + 1, best);
        else if (depth && only_passes_on(node, parent))
            find_next(choice, node, depth, best);
        else if (deserves_row(node, depth, choice->table->whole_ns) && worth > best->worth)
            *best = (struct offer){node, worth};
    }
}

static const char *site_of(const struct startup_node *node)
{
    const struct startup_node *child = main_child(node);

    if (child && *child->site && only_passes_on(child, node) &&
        (!*node->site || child->kind == NODE_LINE))
        return child->site;
    return node->site;
}

/* An import is named for the package that its modules share, which may be under way already. */
static char *label_of(const struct screen_table *table, const struct startup_node *node)
{
    const struct node_share *share = node->shares.items;

    if (node->kind == NODE_PROCESS || node->kind == NODE_THREAD)
        return xasprintf("%s %s", node_kind_names[node->kind], node->name);
    if (node->kind == NODE_COST && share->cause != CAUSE_JIT)
        return xstrdup(label_reason(share->cause, share->reason));
    vec_for_each (row, &table->rows)
        if (node->kind == NODE_IMPORT && row->process == node->process &&
            text_is(row->label, node->name))
            return xasprintf("import more of %s", node->name + strlen("import "));
    return node->kind == NODE_CALL ? shortened_call(node->name) : xstrdup(node->name);
}

/* If the node only led to an import, that is named first. */
static char *row_words(const struct screen_table *table, const struct startup_node *node)
{
    const struct startup_node *inner = node;
    int64_t least_ns = table->whole_ns / 100;

    while (inner && (inner == node || inner->kind != NODE_IMPORT)) {
        const struct startup_node *child = main_child(inner);
        inner = child && only_passes_on(child, inner) ? child : NULL;
    }
    if (!inner)
        return words_for(node, least_ns);

    AUTO_FREE char *words = words_for(inner, least_ns);
    AUTO_FREE char *label = label_of(table, inner);
    return xasprintf("%s%s%s", label, *words ? ": " : "", words);
}

static void add_row(struct screen_table *table, const struct startup_node *node, int depth)
{
    struct screen_row row = {depth,         label_of(table, node),  basename(site_of(node)),
                             node->wall_ns, row_words(table, node), node->process};

    vec_push(&table->rows, row);
}

/* Returns the time in the rows that it adds at that depth. */
static int64_t add_rows(const struct choice *choice, const struct startup_node *parent, int depth)
{
    struct screen_table *table = choice->table;
    int64_t shown_ns = 0;

    vec_for_each (each, &parent->children) {
        const struct startup_node *node = *each;
        size_t own = table->rows.count;
        if (!is_chosen(choice, node)) {
            shown_ns += depth ? add_rows(choice, node, depth) : 0;
            continue;
        }
        add_row(table, node, depth);
        if (add_rows(choice, node, depth + 1) >= node->wall_ns / 4 * 3)
            *table->rows.items[own].words = '\0';
        shown_ns += node->wall_ns;
    }
    return shown_ns;
}

static void add_rest(const struct choice *choice, const struct startup_node *root)
{
    struct startup_node rest = {.kind = NODE_REST, .name = "the rest", .site = ""};

    vec_for_each (node, &root->children) {
        if (is_chosen(choice, *node))
            continue;
        rest.wall_ns += (*node)->wall_ns;
        vec_for_each (share, &(*node)->shares)
            vec_push(&rest.shares, *share);
    }
    if (rest.wall_ns && rest.wall_ns >= root->wall_ns / 100 * TOP_PERCENT)
        add_row(choice->table, &rest, 0);
    vec_free(&rest.shares);
}

void screen_add_tree(struct screen_table *table, const struct startup_node *root, size_t most_rows)
{
    struct choice choice = {table};

    table->whole_ns = root->wall_ns;
    vec_for_each (node, &root->children)
        if ((*node)->kind == NODE_PHASE && text_is((*node)->name, "step 0"))
            vec_push(&choice.nodes, *node);
    while (choice.nodes.count < most_rows) {
        struct offer next = {0};
        find_next(&choice, root, 0, &next);
        if (!next.node)
            break;
        vec_push(&choice.nodes, next.node);
    }
    add_rows(&choice, root, 0);
    if (choice.nodes.count)
        add_rest(&choice, root);
    vec_free(&choice.nodes);
}
