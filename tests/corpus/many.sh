#!/usr/bin/env bash
# Prints a program with 2,000 functions, each called once with its own number.
# With an argument, it first stops itself.
echo '#include <signal.h>'
echo 'volatile int sink;'
for ((i = 0; i < 2000; i++)); do
	echo "void many_$i(int number) { sink = number; }"
done
echo 'int main(int argc, char **argv) {'
echo 'if (argc > 1) raise(SIGSTOP);'
for ((i = 0; i < 2000; i++)); do
	echo "many_$i($i);"
done
echo 'return 0; }'
