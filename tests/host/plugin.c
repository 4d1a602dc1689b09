/* Built twice under two names, so that one is loaded where the other has just been. */

void WORK(void (*compute)(int), int milliseconds);

void WORK(void (*compute)(int), int milliseconds)
{
    compute(milliseconds);
}
