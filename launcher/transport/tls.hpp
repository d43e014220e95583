#pragma once

#include "launcher/transport/keys.hpp"
#include "launcher/transport/stream.hpp"

// TLS 1.3 with a pre-shared key and a fresh key exchange. No certificates, and so no clocks.
// The process must ignore SIGPIPE.
namespace dpuo::launcher {

// Completes the handshake. Throws Errc::denied if the two ends do not share the key.
std::unique_ptr<Stream> tls_connect(Fd socket, const Key& key, Deadline deadline);

// The handshake goes on inside read(). The key file is read for each connection, so that keys
// change without a restart. read() throws Errc::denied if the peer offered a key that is not there.
std::unique_ptr<Stream> tls_accept(Fd socket, const std::string& key_file);

}  // namespace dpuo::launcher
