mpitap_layer(USES xxhash)
