/*
 * For clang-tidy only. Its analyzer assumes that functions of system headers free nothing, and
 * so finds a leak in every generated skeleton. This stand-in may free.
 */
#pragma once

struct bpf_object_skeleton;
void free_skeleton(struct bpf_object_skeleton *skeleton);

#include <bpf/libbpf.h>
#define bpf_object__destroy_skeleton free_skeleton
