#!/usr/bin/env bash
# Prints a program with 2,000 functions, each called once with its own number.
echo 'volatile int sink;'
for ((i = 0; i < 2000; i++)); do
	echo "void many_$i(int number) { sink = number; }"
done
echo 'int main(void) {'
for ((i = 0; i < 2000; i++)); do
	echo "many_$i($i);"
done
echo 'return 0; }'
