apiVersion: v1
kind: Pod
metadata:
  name: {{ include "ca-profiler.fullname" . | trunc 56 | trimSuffix "-" }}-doctor
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ca-profiler.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # It is kept after a run, because `helm test --logs` reads it then.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "ca-profiler.pod" . | nindent 2 }}
  containers:
    - name: doctor
      {{- include "ca-profiler.container" . | nindent 6 }}
      # doctor exits 0 whatever it finds. Stacks and calls are optional; a gap in the rest fails.
      command:
        - sh
        - -ec
        - |
          found=`ca-profiler doctor "$@"`
          echo "$found"
          ! echo "$found" | grep -Eq '^MISSING +({{ if not .Values.autoscaler.managed }}pod|{{ end }}log|metrics|objects) '
        - doctor
      args: {{- include "ca-profiler.targetArgs" . | nindent 8 }}
      {{- if .Values.workloadKubeconfigSecret.name }}
      volumeMounts: {{- include "ca-profiler.workloadMount" . | nindent 8 }}
  volumes: {{- include "ca-profiler.workloadVolume" . | nindent 4 }}
      {{- end }}
