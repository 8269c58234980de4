mpitap_layer()
