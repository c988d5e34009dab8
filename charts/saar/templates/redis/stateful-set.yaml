{{- $redis := .Values.redis }}
{{- if not $redis.url -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "saar.metadata" (list . "saar-redis" "redis") | nindent 2 }}
spec:
  serviceName: saar-redis
  replicas: 1
  # Under the default policy, a pod that never gets ready blocks the update that would mend it.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector:
    matchLabels:
      {{- include "saar.selector" "redis" | nindent 6 }}
  template:
    metadata:
      {{- include "saar.podMetadata" (list . "redis") | nindent 6 }}
    spec:
      {{- include "saar.podSpec" (list . "redis") | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote $redis.image }}
          command: [redis-server]
          args:
            - --requirepass
            - $(REDISCLI_AUTH)
            - --dir
            - /data
            - --appendonly
            - "yes"
            - --save
            - ""
            - --maxmemory
            - {{ quote $redis.maxMemory }}
            # An evicted record would silently turn a lock into a guess, or reset the totals.
            - --maxmemory-policy
            - noeviction
          env:
            {{- include "saar.secretEnv" (list "REDISCLI_AUTH" (include "saar.redisSecret" .) "password") | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          # A ping fails while the data loads, which is no reason for a restart.
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
            timeoutSeconds: 5
          resources:
            {{- toYaml $redis.resources | nindent 12 }}
          {{- include "saar.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  {{- if $redis.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $redis.persistence.size }}}
  {{- else }}
      volumes:
        - {name: data, emptyDir: {}}
  {{- end }}
{{- end }}
