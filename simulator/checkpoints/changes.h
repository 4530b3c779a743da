// Makes each of the job's changes either to the real files or in the store. All throw std::system_error.
#pragma once
#include "simulator/checkpoints/overlay.h"

namespace simulator::checkpoints {

// Whatever this thread writes between the two is a checkpoint. They nest.
void begin_saving();
void end_saving();

// Returns the path to open with these flags, or an empty one if the job's own will do.
fs::path prepare_to_write(const Entry& file, int flags);
void note_written(int descriptor, const Entry& file);

// A copy opens its source and then its destination, so the next file that this thread writes may be one. A
// copy under another name is known by its first bytes.
void note_read(int descriptor, const Entry& file);

// Moves an open file to the store, once it has turned out to be a checkpoint.
void redirect(int descriptor);

void make_folder(const Entry& folder, mode_t mode);
void make_real_folder(const Entry& folder);
void remove_folder(const Entry& folder);
void remove_file(const Entry& file, bool with_its_folder);
void move(const Entry& from, const Entry& to);
void make_symlink(const char* target, const Entry& link);
void make_fifo(const Entry& fifo, mode_t mode);
void make_hard_link(const Entry& file, const Entry& link);

}  // namespace simulator::checkpoints
