#include "output/lanes.h"

static bool lane_has_room(struct lane *lane, struct interval stretch, size_t depth)
{
    while (lane->open_until_ns.count && *vec_last(&lane->open_until_ns) <= stretch.start_ns)
        lane->open_until_ns.count--;
    if (lane->open_until_ns.count == 0)
        return true;
    return lane->open_until_ns.count < depth && stretch.end_ns <= *vec_last(&lane->open_until_ns);
}

size_t lanes_place(struct lanes *lanes, struct interval stretch)
{
    size_t index = 0;

    while (index < lanes->lanes.count &&
           !lane_has_room(&lanes->lanes.items[index], stretch, lanes->depth))
        index++;
    if (index == lanes->lanes.count)
        vec_push(&lanes->lanes, (struct lane){0});
    vec_push(&lanes->lanes.items[index].open_until_ns, stretch.end_ns);
    return index;
}

void lanes_free(struct lanes *lanes)
{
    vec_for_each (lane, &lanes->lanes)
        vec_free(&lane->open_until_ns);
    vec_free(&lanes->lanes);
}
