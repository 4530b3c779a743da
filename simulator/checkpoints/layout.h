// The store: the folder that holds what a simulated run has redirected. All processes of the run share it,
// and the command reads it at the end.
#pragma once
#include <string_view>

namespace simulator::checkpoints {

constexpr const char* kStoreVariable = "GPUMEMTRACE_SIM_CHECKPOINTS";

// A tree that lies over the real one: files/home/me/model.pt is what the job sees as /home/me/model.pt.
constexpr const char* kFiles = "files";
// Links in that tree with these targets are whiteouts: they hide a real file that the job deleted, or moved.
// Nothing can be read or made through them.
constexpr std::string_view kDeletedLink = "/dev/null/deleted", kMovedLink = "/dev/null/moved";
// A link whose target is this and then a path shows that real file under its new name.
constexpr std::string_view kRenamedLink = "/dev/null/renamed";

// The real folders that the job made and then saved in, each ended by a null. Left empty, one called
// checkpoint-500 would still be resumed from.
constexpr const char* kFolders = "folders";
// A line for each repository that a push did not reach.
constexpr const char* kPushes = "pushes";

}  // namespace simulator::checkpoints
