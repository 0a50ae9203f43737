/* --top: the report's table as a live view of the terminal. */
#pragma once

#include "lib/output/output.h"

/* Fails unless standard input and output are a terminal. */
int top_check(void);
void top_enter(void);
renderer render_top;
/* Takes keys, and follows a change of size. Returns false when the user asks for the end. */
bool top_poll(void);
/* Does nothing unless the view is up. */
void top_leave(void);
