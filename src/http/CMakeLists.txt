find_package(Boost 1.81 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

aliquot_component(http aliquot_core Boost::headers OpenSSL::SSL Threads::Threads)
