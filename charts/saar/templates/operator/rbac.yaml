{{- define "saar.operatorRules" -}}
- {apiGroups: [saar.dev], resources: [modelpools, routingdecisions, callers], verbs: [list, watch]}
- {apiGroups: [saar.dev], resources: [modelpools/status, routingdecisions/status, callers/status], verbs: [patch]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [saar-routing], verbs: [create, patch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [saar-pool-keys], verbs: [create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- include "saar.rbac" (list . "operator" (include "saar.operatorRules" .)) }}
