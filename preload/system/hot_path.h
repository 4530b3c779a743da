// A tensor's event is handled by code that is compiled into one piece: a call costs as much as what most of
// the functions do, and the job's work between two events evicts scattered code from the caches.
#pragma once

// Takes in all that it calls, across files, but for what is RARE.
#define HOT_PATH [[gnu::flatten]]
#define RARE [[gnu::noinline, gnu::cold]]
// What the job's threads run by the thousand lies together, in a page or two.
#define IN_EVERY_STEP [[gnu::hot]]
