find_package(fmt REQUIRED)

aliquot_component(census aliquot_identity aliquot_tenant fmt::fmt-header-only)
