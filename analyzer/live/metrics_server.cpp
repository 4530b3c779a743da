#include "analyzer/live/metrics_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <list>
#include <optional>
#include <sstream>
#include <thread>

namespace gpumemtrace::analyzer::live {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Text = std::shared_ptr<const std::string>;

// Further clients wait in the kernel's backlog, so they cannot use up the descriptors that traces need.
constexpr int kMostConnections = 32;
constexpr std::chrono::seconds kTimeToAsk{5}, kTimeToReceive{30};

struct HostAndPort {
  std::string host, port;
};

HostAndPort parse_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  const bool has_host = colon != std::string::npos;
  HostAndPort parts{has_host ? address.substr(0, colon) : "127.0.0.1",
                    address.substr(has_host ? colon + 1 : 0)};
  const bool has_brackets = parts.host.starts_with('[') && parts.host.ends_with(']');
  if (has_brackets) parts.host = parts.host.substr(1, parts.host.size() - 2);
  uint16_t port = 0;
  const char* end = parts.port.data() + parts.port.size();
  const auto [reached, error] = std::from_chars(parts.port.data(), end, port);
  if (error != std::errc() || reached != end || parts.host.empty() ||
      (!has_brackets && parts.host.find(':') != std::string::npos)) {
    throw std::invalid_argument("--prometheus: '" + address +
                                "' is not [HOST:]PORT, such as 9835, 0.0.0.0:9835 or [::1]:9835");
  }
  return parts;
}

// Answers one client after another, with one request for each.
class Connection {
 public:
  Connection(tcp::acceptor& acceptor, const Text& latest)
      : acceptor_(acceptor),
        latest_(latest),
        socket_(acceptor.get_executor()),
        timer_(acceptor.get_executor()) {
    accept();
  }

 private:
  void accept() {
    close();
    body_ = nullptr;
    timer_.expires_at(asio::steady_timer::time_point::max());
    acceptor_.async_accept(socket_, [this](error_code error) {
      if (!error) return read();
      timer_.expires_after(std::chrono::milliseconds(100));
      timer_.async_wait([this](error_code) { accept(); });
    });
  }

  void read() {
    close_after(kTimeToAsk);
    buffer_.clear();
    http::async_read(socket_, buffer_, parser_.emplace(),
                     [this](error_code error, size_t) { error ? accept() : answer(parser_->get()); });
  }

  void answer(const http::request<http::empty_body>& request) {
    const bool is_head = request.method() == http::verb::head;
    const bool is_found = request.target().substr(0, request.target().find('?')) == "/metrics";
    response_ = {!is_found                                        ? http::status::not_found
                 : is_head || request.method() == http::verb::get ? http::status::ok
                                                                  : http::status::method_not_allowed,
                 request.version()};
    body_ =
        response_.result() == http::status::ok ? latest_ : std::make_shared<std::string>("GET /metrics\n");
    response_.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set(http::field::allow, "GET, HEAD");
    response_.keep_alive(false);
    response_.content_length(body_->size());
    response_.body() = {body_->data(), is_head ? 0 : body_->size()};
    close_after(kTimeToReceive);
    http::async_write(socket_, response_, [this](error_code, size_t) { accept(); });
  }

  void close_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    // A wait that has already ended cannot be cancelled, so the time is checked again.
    timer_.async_wait([this](error_code error) {
      if (!error && timer_.expiry() <= asio::steady_timer::clock_type::now()) close();
    });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it returns `ignored`
  }

  tcp::acceptor& acceptor_;
  const Text& latest_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  boost::beast::flat_buffer buffer_{16 << 10};
  std::optional<http::request_parser<http::empty_body>> parser_;
  Text body_;
  http::response<http::span_body<const char>> response_;
};

}  // namespace

struct MetricsServer::Listener {
  asio::io_context context;
  tcp::acceptor acceptor{context};
  Text latest;  // only the thread uses it
  std::list<Connection> connections;
  std::thread thread;
};

MetricsServer::MetricsServer(const std::string& address) : listener_(std::make_unique<Listener>()) {
  const auto [host, port] = parse_address(address);
  try {
    const auto found = tcp::resolver(listener_->context).resolve(host, port, tcp::resolver::numeric_service);
    // Of a name's addresses, IPv4's is the one that every client tries.
    const auto chosen = std::min_element(found.begin(), found.end(), [](const auto& one, const auto& other) {
      return one.endpoint().address().is_v4() > other.endpoint().address().is_v4();
    });
    listener_->acceptor = tcp::acceptor(listener_->context, chosen->endpoint());
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("--prometheus: cannot listen on " + address + ": " + error.code().message());
  }
  for (int count = 0; count < kMostConnections; ++count)
    listener_->connections.emplace_back(listener_->acceptor, listener_->latest);
}

MetricsServer::~MetricsServer() {
  listener_->context.stop();
  if (listener_->thread.joinable()) listener_->thread.join();
}

std::string MetricsServer::url() const {
  std::ostringstream text;
  text << "http://" << listener_->acceptor.local_endpoint() << "/metrics";
  return text.str();
}

void MetricsServer::publish(std::string text) {
  Listener& listener = *listener_;
  const Text shared = std::make_shared<std::string>(std::move(text));
  if (listener.thread.joinable()) {
    asio::post(listener.context, [&listener, shared] { listener.latest = shared; });
  } else {
    listener.latest = shared;
    listener.thread = std::thread([&listener] { listener.context.run(); });
  }
}

}  // namespace gpumemtrace::analyzer::live
