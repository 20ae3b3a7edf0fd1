/* Files that appear whole or not at all. */
#pragma once

#include <stdio.h>

/* A stream that becomes `path` at commit_outputs(). Missing folders are made. */
FILE *open_output(const char *path);

/* Put all outputs in place, once every one has been written. Exiting earlier leaves none. */
void commit_outputs(void);
