/* Before 3.11 code has no qualified name, so a method's class is found through its `self`. */
#ifndef COLDSPOT_FRAMES_METHOD_H
#define COLDSPOT_FRAMES_METHOD_H

#include "frames/layout.h"

/*
 * If `frame` runs a method, writes the name of the class that defines it, and a dot, but no NUL.
 * Returns their length, which is less than `capacity`. Sets `came_too_late` if the method had
 * returned, so that another call of it may still show the class.
 */
size_t method_read_class(const struct python_layout *layout, uintptr_t frame, uintptr_t code,
                         char *text, size_t capacity, bool *came_too_late);

#endif
