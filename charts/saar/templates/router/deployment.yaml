{{- $router := .Values.router }}
{{- $keysSecret := include "saar.apiKeysSecret" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "saar.metadata" (list . "saar-router" "router") | nindent 2 }}
spec:
  {{- if not $router.autoscaling.enabled }}
  replicas: {{ int $router.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "saar.selector" "router" | nindent 6 }}
  template:
    metadata:
      {{- include "saar.podMetadata" (list . "router") | nindent 6 }}
    spec:
      {{- include "saar.podSpec" (list . "router") | nindent 6 }}
      serviceAccountName: saar-router
      terminationGracePeriodSeconds: {{ add $router.shutdownDelaySeconds $router.shutdownTimeoutSeconds 10 }}
      topologySpreadConstraints:
        {{- with $router.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- /* No zone key: the scheduler would not spread at all over nodes that lack the label. */}}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "saar.selector" "router" | nindent 14 }}
        {{- end }}
      containers:
        - name: router
          {{- include "saar.image" . | nindent 10 }}
          command: [saar, serve, --namespace, {{ .Release.Namespace | quote }}]
          env:
            - {name: SAAR_HOST, value: {{ if .Values.ipv6 }}"::"{{ else }}0.0.0.0{{ end }}}
            - {name: SAAR_PORT, value: "8080"}
            - {name: SAAR_ON_MEMORY_LOSS, value: {{ $router.onMemoryLoss }}}
            - {name: SAAR_SHUTDOWN_DELAY, value: "{{ int $router.shutdownDelaySeconds }}"}
            - {name: SAAR_SHUTDOWN_TIMEOUT, value: "{{ int $router.shutdownTimeoutSeconds }}"}
            - {name: SAAR_REDIS_URL, value: {{ .Values.redis.url | default "redis://saar-redis:6379" | quote }}}
            {{- with include "saar.redisSecret" . }}
            {{- include "saar.secretEnv" (list "SAAR_REDIS_PASSWORD" . "password") | nindent 12 }}
            - name: SAAR_REDIS_SENTINEL_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: sentinel-password, optional: true}
            {{- end }}
            {{- /* An upgrade with --reuse-values has no defaults for values that are new. */}}
            {{- with (.Values.database).existingSecret }}
            {{- include "saar.secretEnv" (list "SAAR_DATABASE_URL" . ($.Values.database.secretKey | default "url" | quote)) | nindent 12 }}
            {{- end }}
            {{- include "saar.secretEnv" (list "SAAR_CLUSTER_TOKEN" (include "saar.clusterTokenSecret" .) "token") | nindent 12 }}
            {{- if $keysSecret }}
            - {name: SAAR_API_KEYS_FILE, value: /etc/saar/api-keys/keys}
            {{- end }}
            {{- range $field, $name := dict "issuer" "ISSUER" "audience" "AUDIENCE" "jwksUrl" "JWKS_URL" }}
            {{- with get ($.Values.jwt | default dict) $field }}
            - {name: SAAR_JWT_{{ $name }}, value: {{ quote . }}}
            {{- end }}
            {{- end }}
            {{- if $router.routingLog }}
            - {name: SAAR_ROUTING_LOG_FILE, value: "-"}
            {{- end }}
            {{- with $router.embeddingModel }}
            - {name: SAAR_EMBEDDING_MODEL, value: {{ quote . }}}
            {{- end }}
            {{- with $router.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $router.resources | nindent 12 }}
          {{- include "saar.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $keysSecret }}
            - {name: api-keys, mountPath: /etc/saar/api-keys, readOnly: true}
            {{- end }}
            {{- with $router.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $keysSecret }}
        - name: api-keys
          secret:
            secretName: {{ quote . }}
            items: [{key: keys, path: keys}]
        {{- end }}
        {{- with $router.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
