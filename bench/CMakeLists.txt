# Each source file here but one is a program of its own, left in build/tests/bin. probe.cu needs
# nvcc, and gauntlet.py builds it.
find_package(benchmark QUIET)
set(CMAKE_UNITY_BUILD OFF)
add_custom_target(benchmarks)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX pc_sampler)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  target_link_libraries(${name} PRIVATE aliquot_driver aliquot_identity
                        aliquot_pacing aliquot_placement
                        $<TARGET_NAME_IF_EXISTS:benchmark::benchmark>)
  aliquot_test_program(${name})
  add_dependencies(benchmarks ${name})
endforeach()
target_sources(sample_cost PRIVATE ${PROJECT_SOURCE_DIR}/src/preload/neighbourhood.cc)
foreach(name call_cost load_worker)
  target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/programs/puppet/kernels.cc)
endforeach()
add_library(pc_sampler MODULE pc_sampler.cc)
aliquot_test_program(pc_sampler)
add_dependencies(benchmarks pc_sampler)
