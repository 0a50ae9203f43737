/* Fuzzes the code generator: the BPF code for an expression must compute what C does. */
#include "oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!agrees_with_c(data, size))
		abort();
	return 0;
}
