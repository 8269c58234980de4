mpitap_layer(USES mpitap_journal mpitap_model)
mpitap_compile_in_batches(mpitap_trace)
target_link_libraries(mpitap_trace PUBLIC absl::flat_hash_map PRIVATE
  absl::demangle_internal absl::strings fmt::fmt nlohmann_json::nlohmann_json PkgConfig::DW Threads::Threads zstd)
