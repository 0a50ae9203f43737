/* Keeps the names that events refer to, within a bound: a run may last for months. */
#pragma once

#define OTHER_CODE "[other]"

/* The one lasting copy of `text`, or OTHER_CODE once there are too many. NULL for NULL. */
const char *keep_name(const char *text);
const char *keep_name_and_free(char *text);
