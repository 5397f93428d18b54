# Alerts on the series of dcgm-exporter, node_exporter and kube-state-metrics, modelled or real.
#
# A fault stops its GPU's task, so the GPU's series lose their pod labels at the very moment that
# they change. increase() and changes() then see two flat series. These rules compare each GPU
# with itself 15 minutes earlier, whatever its pod.
groups:
  - name: gpu-cluster
    rules:
      # Each GPU's last value above 0, kept while its node is away. Without these, an old error
      # would look new when the node came back.
      - record: gpu:xid:last
        expr: |
          (max by (instance, gpu) (DCGM_FI_DEV_XID_ERRORS) or gpu:xid:last) > 0
      - record: gpu:double_bit_errors:last
        expr: |
          (max by (instance, gpu) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL) or gpu:double_bit_errors:last) > 0

      - alert: GpuFatalXid
        # The XIDs that take a GPU or its node out of service. The code stays set after repair.
        # So the same code twice in a row on one GPU looks like one.
        expr: |
          max by (instance, gpu) (
            DCGM_FI_DEV_XID_ERRORS == 48 or DCGM_FI_DEV_XID_ERRORS == 64
            or DCGM_FI_DEV_XID_ERRORS == 74 or DCGM_FI_DEV_XID_ERRORS == 79
            or DCGM_FI_DEV_XID_ERRORS == 95 or DCGM_FI_DEV_XID_ERRORS == 119
          )
          unless
          max by (instance, gpu) (DCGM_FI_DEV_XID_ERRORS) == gpu:xid:last offset 15m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} reported XID {{ $value }}"

      - alert: GpuDoubleBitEcc
        expr: |
          max by (instance, gpu) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL) > 0
          unless
          max by (instance, gpu) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL)
            == gpu:double_bit_errors:last offset 15m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} had an uncorrectable memory error"

      - alert: GpuRowRemapFailure
        expr: max by (instance, gpu) (DCGM_FI_DEV_ROW_REMAP_FAILURE) > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} could not remap a memory row"

      - alert: GpuTooHot
        # A modelled GPU gets this hot only under a higher `telemetry.inlet_c` than the default.
        expr: max by (instance, gpu) (DCGM_FI_DEV_GPU_TEMP) > 85
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value }} °C"

      - alert: GpuAllocatedButIdle
        expr: max by (instance, gpu, namespace, pod) (DCGM_FI_DEV_GPU_UTIL{pod!=""}) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pod }} holds GPU {{ $labels.gpu }} of {{ $labels.instance }} and runs nothing on it"

      - alert: InfinibandLinkDown
        # The counter catches a link that fell and came back between two scrapes.
        expr: node_infiniband_state_id == 1 or increase(node_infiniband_link_downed_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.device }} on {{ $labels.instance }} went down"

      - alert: NodeDown
        expr: kube_node_status_condition{condition="Ready", status="true"} == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is down"
