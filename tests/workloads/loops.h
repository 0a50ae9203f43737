/* What the event loops with known faults share. Each prints the descriptor that is to blame. */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload.h"

static inline uint64_t after_ms(long milliseconds)
{
	return clock_now_ns() + (uint64_t)milliseconds * NS_PER_MS;
}

/* The user data is a pointer, as in most programs, so it does not give the descriptor away. */
static inline void watch(int epoll, int operation, int fd, uint32_t mask)
{
	static int connections[1024];
	struct epoll_event event = { mask, { .ptr = &connections[fd % 1024] } };

	connections[fd % 1024] = fd;
	require(!epoll_ctl(epoll, operation, fd, &event), "epoll_ctl");
}

static inline void allow_many_files(void)
{
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 200000, 200000 }), "setrlimit");
}

static inline int epoll_with(int fd, uint32_t mask)
{
	int epoll = epoll_create1(0);

	watch(epoll, EPOLL_CTL_ADD, fd, mask);
	return epoll;
}

static inline void blame(int fd)
{
	dprintf(STDOUT_FILENO, "%d\n", fd);
}

static inline int listen_on_loopback(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	require(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 128),
		"listen");
	return listener;
}

static inline int connect_to(int listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	int client;

	require(!getsockname(listener, (void *)&address, &size), "getsockname");
	client = socket(address.ss_family, SOCK_STREAM, 0);
	require(!connect(client, (void *)&address, size), "connect");
	return client;
}
