/* A 32-bit program that makes three calls of epoll_wait(-1, 0, 1, 0), and exits. */
	.globl _start
_start:
#ifdef __i386__
	.rept 3
	mov $256, %eax
	mov $-1, %ebx
	mov $1, %edx
	int $0x80
	.endr
	mov $1, %eax
	xor %ebx, %ebx
	int $0x80
#else
	.rept 3
	mov r7, #252
	mvn r0, #0
	mov r2, #1
	svc #0
	.endr
	mov r7, #1
	mov r0, #0
	svc #0
#endif
