find_package(CURL 7.80 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)

aliquot_component(kube_api aliquot_kube CURL::libcurl OpenSSL::Crypto Threads::Threads)
# The time goes into libcurl and the parser, and optimising would double this folder's build.
target_compile_options(aliquot_kube_api PRIVATE -O0)
