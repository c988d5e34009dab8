apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "saar.metadata" (list . "saar-operator" "operator") | nindent 2 }}
spec:
  # Routing goes on without the operator, so it needs no standby.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "saar.selector" "operator" | nindent 6 }}
  template:
    metadata:
      {{- include "saar.podMetadata" (list . "operator") | nindent 6 }}
    spec:
      {{- include "saar.podSpec" (list . "operator") | nindent 6 }}
      serviceAccountName: saar-operator
      containers:
        - name: operator
          {{- include "saar.image" . | nindent 10 }}
          command: [saar-operator, --namespace, {{ .Release.Namespace | quote }}]
          env:
            - {name: SAAR_HEALTH_PORT, value: "8081"}
            - {name: SAAR_TRAFFIC_INTERVAL, value: "{{ int .Values.operator.trafficIntervalSeconds }}"}
            {{- if .Values.ipv6 }}
            - {name: SAAR_IPV6, value: "true"}
            {{- end }}
            {{- with .Values.operator.vllmImage }}
            - {name: SAAR_VLLM_IMAGE, value: {{ quote . }}}
            {{- end }}
            {{- include "saar.secretEnv" (list "SAAR_CLUSTER_TOKEN" (include "saar.clusterTokenSecret" .) "token") | nindent 12 }}
          ports:
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.operator.resources | nindent 12 }}
          {{- include "saar.containerSecurity" . | nindent 10 }}
