# What `aliquot plan` applies too. It needs no network library.
add_library(aliquot_admission_checks STATIC guard.cc options.cc sense.cc subject.cc)
target_link_libraries(aliquot_admission_checks PUBLIC aliquot_core aliquot_kube aliquot_vendors)

add_library(aliquot_admission STATIC claim.cc decision.cc other_vendors.cc patch.cc review.cc
            route.cc)
target_link_libraries(aliquot_admission PUBLIC aliquot_admission_checks aliquot_report)

target_compile_options(aliquot_admission_checks PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(aliquot_admission PRIVATE $<$<CONFIG:Release>:-O1>)
