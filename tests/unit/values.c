#include <criterion/criterion.h>
Test(values, tmp) { cr_assert(1); }
