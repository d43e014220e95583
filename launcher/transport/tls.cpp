#include "launcher/transport/tls.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "common/sys/error.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

std::string library_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "unknown error";
}

SSL_CTX* make_context() {
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  // The PSK callbacks used here imply SHA-256, which this suite has.
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
    fail(Errc::system, "cannot set up TLS 1.3: {}", library_error());
  }
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  return context;
}

// An idle connection is kept warm for ever, so only the kernel can notice that its peer vanished.
void keep_alive(int fd) {
  const int on = 1;
  const int seconds = 20;
  setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
  setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
}

class TlsStream : public Stream {
 public:
  explicit TlsStream(Fd socket) : Stream(std::move(socket)) {
    static SSL_CTX* const kContext = make_context();
    ssl_.reset(SSL_new(kContext));
    if (!ssl_ || SSL_set_fd(ssl_.get(), fd()) != 1) fail(Errc::system, "TLS: {}", library_error());
    SSL_set_app_data(ssl_.get(), this);
    keep_alive(fd());
  }

  void connect(const Key& key, Deadline deadline) {
    key_ = key;
    identity_ = key_id(key) + " " + host_name();
    SSL_set_psk_client_callback(ssl_.get(), offer_key);
    // With no trusted certificate, this fails every server that tries to do without the key.
    SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
    for (;;) {
      ERR_clear_error();
      const int result = SSL_connect(ssl_.get());
      if (result == 1) break;
      if (!wait_for(fd(), event_to_await(result), deadline)) {
        fail(Errc::timeout, "it accepts connections but does not answer");
      }
    }
    if (SSL_session_reused(ssl_.get()) != 1) fail(Errc::denied, "it did not use the key");
  }

  void accept(const std::string& key_file) {
    key_file_ = key_file;
    SSL_set_psk_server_callback(ssl_.get(), find_key);
    SSL_set_accept_state(ssl_.get());
  }

  size_t read(std::span<char> into) override {
    size_t got = 0;
    ERR_clear_error();
    if (SSL_read_ex(ssl_.get(), into.data(), into.size(), &got) != 1) event_to_await(0);
    return got;
  }

  size_t write(std::string_view bytes) override {
    size_t sent = 0;
    ERR_clear_error();
    if (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &sent) != 1) event_to_await(0);
    return sent;
  }

  [[nodiscard]] bool established() const override { return SSL_is_init_finished(ssl_.get()) == 1; }

 private:
  // After a call that did not finish: what to poll for. Throws if it failed.
  short event_to_await(int result) {
    const int cause = SSL_get_error(ssl_.get(), result);
    if (cause == SSL_ERROR_WANT_READ) return POLLIN;
    if (cause == SSL_ERROR_WANT_WRITE) return POLLOUT;
    if (!refusal_.empty()) throw Error(Errc::denied, refusal_);
    const int reason = ERR_GET_REASON(ERR_peek_last_error());
    if (reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE ||
        reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
      fail(Errc::denied, "it does not know the key");
    }
    // At the stream's end OpenSSL sends an alert, and newer releases report if that fails.
    if (cause != SSL_ERROR_SSL || ERR_GET_LIB(ERR_peek_last_error()) == ERR_LIB_SYS ||
        library_error().find("eof") != std::string::npos) {
      fail(Errc::closed, "the connection was closed");
    }
    fail(Errc::protocol, "TLS: {}", library_error());
  }

  static TlsStream& owner(SSL* ssl) { return *static_cast<TlsStream*>(SSL_get_app_data(ssl)); }

  static unsigned copy_key(const Key& key, unsigned char* into, unsigned room) {
    return static_cast<unsigned>(key.bytes.copy(reinterpret_cast<char*>(into), room));
  }

  static unsigned offer_key(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                            unsigned char* psk, unsigned psk_room) {
    identity[owner(ssl).identity_.copy(identity, identity_room - 1)] = '\0';
    return copy_key(owner(ssl).key_, psk, psk_room);
  }

  static unsigned find_key(SSL* ssl, const char* identity, unsigned char* psk, unsigned psk_room) {
    TlsStream& self = owner(ssl);
    try {
      const std::vector<std::string_view> words = split(identity, ' ');
      for (const Key& key : load_keys(self.key_file_)) {
        if (key_id(key) == words.front()) return copy_key(key, psk, psk_room);
      }
      self.refusal_ = sformat("host {} offered key {}, which is not in {}", in_quotes(words.back()),
                              in_quotes(words.front()), self.key_file_);
    } catch (const std::exception& error) {
      self.refusal_ = error.what();
    }
    return 0;
  }

  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
  Key key_;
  std::string identity_;
  std::string key_file_;
  std::string refusal_;
};

}  // namespace

std::unique_ptr<Stream> tls_connect(Fd socket, const Key& key, Deadline deadline) {
  auto stream = std::make_unique<TlsStream>(std::move(socket));
  stream->connect(key, deadline);
  return stream;
}

std::unique_ptr<Stream> tls_accept(Fd socket, const std::string& key_file) {
  auto stream = std::make_unique<TlsStream>(std::move(socket));
  stream->accept(key_file);
  return stream;
}

}  // namespace dpuo::launcher
