// Code for the target `debug_information` to name. It never runs.
extern "C" void* take(int bytes);

namespace sample {

template <class T>
struct Pool {
  T* grow(int count) { return static_cast<T*>(take(count * 4)); }
};

void* fill(int count) {
  Pool<float> pool;
  const auto twice = [&] { return pool.grow(count) ? pool.grow(2 * count) : nullptr; };
  return twice() ? take(1) : nullptr;
}

}  // namespace sample
