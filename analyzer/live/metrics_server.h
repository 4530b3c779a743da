// Serves /metrics over HTTP, on a thread of its own. A request gets the text that was last published, so it
// causes no work on a trace, and waits for none.
#pragma once
#include <memory>
#include <string>

namespace gpumemtrace::analyzer::live {

class MetricsServer {
 public:
  // `address` is [HOST:]PORT. Throws with the cause if it cannot listen there.
  explicit MetricsServer(const std::string& address);
  ~MetricsServer();
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;

  std::string url() const;
  // Requests wait for the first call.
  void publish(std::string text);

 private:
  struct Listener;  // keeps Boost out of this header
  std::unique_ptr<Listener> listener_;
};

}  // namespace gpumemtrace::analyzer::live
