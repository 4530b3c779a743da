#include "simulator/machine/activity.h"

#include <atomic>

namespace simulator {
namespace {

std::atomic<const ActivityObserver*> current_observer;

}  // namespace

void set_activity_observer(const ActivityObserver* observer) { current_observer = observer; }
const ActivityObserver* activity_observer() { return current_observer; }

}  // namespace simulator
