repo:
  namespace: dpu_offload
