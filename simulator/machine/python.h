#pragma once

namespace simulator {

// If this process is a Python, has its main thread run simulator/python/branches.py, once.
void decide_python_branches();

}  // namespace simulator
