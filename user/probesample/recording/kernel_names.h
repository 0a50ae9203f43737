/* Kernel symbols that are supplied when a recording is read. What it names itself stays. */
#pragma once

#include "probesample/recording/contents.h"

/* Each refuses a file of another kernel. One from another boot of the same kernel will do. */
int name_frames_from_kallsyms(struct contents *contents, const char *path);
/* This one adds inlined frames and source lines too. */
int name_frames_from_vmlinux(struct contents *contents, const char *path);
