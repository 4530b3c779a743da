// Valid as C too, for the generated stubs.
#pragma once

#include <stdio.h>

// Prints one line in one write, so that the lines of several processes do not mix.
#define COMPLAIN(format, ...) fprintf(stderr, "gpumemtrace simulator: " format "\n", ##__VA_ARGS__)
