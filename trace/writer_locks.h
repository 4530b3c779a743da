// Makes SQLite's locks on a trace belong to the writer's descriptor, and not to the process.
//
// A process does not see its own locks, and loses them when it closes any descriptor of the file. So a job
// that read its own trace would take a commit under way for a crashed one, and roll it back.
#pragma once

namespace gpumemtrace::trace {

// Takes the writer's lock, and from then on SQLite's. A file system that has no such locks keeps SQLite's
// own.
void lock_through(int descriptor);
// Releases them all. Closing alone would leave them with any process that has the descriptor for a moment.
void unlock_and_close(int descriptor);

}  // namespace gpumemtrace::trace
