{{- /* Named after the release's namespace, since two releases may serve one team. */}}
{{- $name := print "saar-operator-" .Release.Namespace }}
{{- range without (.Values.teamNamespaces | default list) .Release.Namespace | uniq }}
{{- $metadata := set (include "saar.metadata" (list $ $name "operator") | fromYaml) "namespace" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [saar.dev], resources: [routingdecisions], verbs: [list, watch]}
  - {apiGroups: [saar.dev], resources: [routingdecisions/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: saar-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
