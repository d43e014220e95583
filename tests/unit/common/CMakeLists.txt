find_package(OpenSSL REQUIRED)
dpuo_unit_test(common_test SOURCES system_test.cpp transports_test.cpp tuning_test.cpp wire_test.cpp
  LIBS dpuo_crypto dpuo_ucx OpenSSL::Crypto)
dpuo_unit_test(import_test SOURCES import_test.cpp LIBS dpuo_ucx)
