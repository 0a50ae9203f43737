/* --top: shows the report's table as a live view in the terminal. */
#pragma once

#include "lib/output/output.h"

/* Fails unless standard input and output are a terminal. */
int top_check(void);
void top_enter(void);
renderer render_top;
/* Handles key presses and terminal resizes. Returns false when the user quits. */
bool top_poll(void);
/* Restores the terminal. Does nothing if the view is not active. */
void top_leave(void);
