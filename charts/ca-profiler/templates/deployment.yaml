{{- if eq .Values.mode "deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ca-profiler.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ca-profiler.labels" . | nindent 4 }}
spec:
  # Two at once would send every trace twice.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "ca-profiler.podLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "ca-profiler.podLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* Without this, the store's emptyDir would keep the autoscaler from removing our node. */}}
      {{- $evictable := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" }}
      annotations: {{- merge (dict) .Values.podAnnotations $evictable | toYaml | nindent 8 }}
    spec:
      {{- include "ca-profiler.pod" . | nindent 6 }}
      containers:
        - name: ca-profiler
          {{- include "ca-profiler.container" . | nindent 10 }}
          command: [ca-profiler, run]
          args:
            - --listen=:8086
            {{- include "ca-profiler.targetArgs" . | nindent 12 }}
            {{- if .Values.store.enabled }}
            - --store={{ include "ca-profiler.store" . }}
            {{- end }}
            {{- with .Values.grafana.url }}
            - {{ printf "--grafana-url=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with include "ca-profiler.env" . | trim }}
          env: {{- nindent 12 . }}
          {{- end }}
          ports:
            - name: ca-profiler
              containerPort: 8086
          livenessProbe:
            httpGet:
              path: /healthz
              port: ca-profiler
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /healthz
              port: ca-profiler
            timeoutSeconds: 10
          {{- with include "ca-profiler.mounts" . | trim }}
          volumeMounts: {{- nindent 12 . }}
          {{- end }}
      {{- with include "ca-profiler.volumes" . | trim }}
      volumes: {{- nindent 8 . }}
      {{- end }}
{{- end }}
