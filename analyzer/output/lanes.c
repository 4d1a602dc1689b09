#include "output/lanes.h"

/* Ranges that are never closed need a lane each, too many to look through for every stretch. */
#define FIRST_LANES 64
#define OTHER_LANES_TRIED 64

static bool lane_has_room(struct lane *lane, struct interval stretch, size_t depth)
{
    while (lane->open_until_ns.count && *vec_last(&lane->open_until_ns) <= stretch.start_ns)
        lane->open_until_ns.count--;
    if (lane->open_until_ns.count == 0)
        return true;
    return lane->open_until_ns.count < depth && stretch.end_ns <= *vec_last(&lane->open_until_ns);
}

/* Returns the number of lanes if it finds none with room. */
static size_t find_lane(struct lanes *lanes, struct interval stretch)
{
    size_t count = lanes->lanes.count;

    for (size_t i = 0; i < count && i < FIRST_LANES; i++)
        if (lane_has_room(&lanes->lanes.items[i], stretch, lanes->depth))
            return i;
    if (count <= FIRST_LANES)
        return count;
    if (lane_has_room(vec_last(&lanes->lanes), stretch, lanes->depth))
        return count - 1;
    for (int tried = 0; tried < OTHER_LANES_TRIED; tried++) {
        size_t i = FIRST_LANES + lanes->turn++ % (count - FIRST_LANES);
        if (lane_has_room(&lanes->lanes.items[i], stretch, lanes->depth))
            return i;
    }
    return count;
}

size_t lanes_place(struct lanes *lanes, struct interval stretch)
{
    size_t index = find_lane(lanes, stretch);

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
