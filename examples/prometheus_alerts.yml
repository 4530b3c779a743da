# Alert rules for `gpumemtrace live --prometheus`. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: gpumemtrace
    rules:
      # Make the time longer than a checkpoint takes. Add `for: 5m` if a warning may wait that long.
      - alert: GpuMemoryWillRunOut
        expr: gpumemtrace_time_to_failure_seconds < 2 * 3600
        labels:
          severity: critical
        annotations:
          summary: >-
            Process {{ $labels.pid }} on {{ $labels.host }} will run out of memory in
            {{ $value | humanizeDuration }}.

      - alert: GpuMemoryLeak
        expr: gpumemtrace_leak_bytes_per_second > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.place }} leaks {{ $value | humanize1024 }}B/s
            {{- with $labels.holder }}, held by {{ . }}{{ end }}.

      # A job that is still recorded, or has succeeded, has caught its error, as a search for a batch size does.
      - alert: GpuJobRanOutOfMemory
        expr: gpumemtrace_out_of_memory_errors > 0 and gpumemtrace_recording + gpumemtrace_succeeded == 0
        labels:
          severity: critical
        annotations:
          summary: >-
            Process {{ $labels.pid }} on {{ $labels.host }} has ended after an out-of-memory error.
            `gpumemtrace summary` tells why.
