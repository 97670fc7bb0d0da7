#include "postgres.h"

#include "save.h"

void
wt_save_init(void)
{
}
