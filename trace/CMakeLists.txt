mpitap_layer(USES mpitap_journal)
target_link_libraries(mpitap_trace PRIVATE
  absl::flat_hash_map fmt::fmt nlohmann_json::nlohmann_json PkgConfig::DW Threads::Threads)
