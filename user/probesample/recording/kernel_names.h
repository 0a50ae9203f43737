/* Names a recording's kernel frames from --kallsyms or --vmlinux. Recorded names are kept. */
#pragma once

#include "probesample/recording/contents.h"

/* Both refuse a file from a different kernel build. Another boot of the same build is fine. */
int name_frames_from_kallsyms(struct contents *contents, const char *path);
/* Also adds inline frames and source lines. */
int name_frames_from_vmlinux(struct contents *contents, const char *path);
