apiVersion: v1
kind: Pod
metadata:
  {{- include "saar.metadata" (list . "saar-test" "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "saar.podSpec" (list . "operator") | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: test
      {{- include "saar.image" . | nindent 6 }}
      command:
        - python
        - -c
        - |
          import os, httpx
          service = httpx.Client(base_url="http://saar:{{ int .Values.service.port }}", timeout=30)
          def expect(status, path, what, **headers):
              reply = service.get(path, headers=headers)
              assert reply.status_code == status, f"not true: {what}: {reply} {reply.text}"
              print("ok:", what)
          expect(200, "/ready", "a router has the operator's configuration")
          token = "Bearer " + os.environ["SAAR_CLUSTER_TOKEN"]
          expect(200, "/v1/cluster/report", "the cluster token opens the report", authorization=token)
          {{- if or (include "saar.apiKeysSecret" .) (.Values.jwt).issuer }}
          expect(401, "/v1/models", "a request without a key is refused")
          {{- else }}
          expect(200, "/v1/models", "the models are listed")
          {{- end }}
      env:
        {{- include "saar.secretEnv" (list "SAAR_CLUSTER_TOKEN" (include "saar.clusterTokenSecret" .) "token") | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 128Mi}
      {{- include "saar.containerSecurity" . | nindent 6 }}
