{{- $exposed := or .Values.ingress.enabled .Values.httpRoute.enabled (ne .Values.service.type "ClusterIP") }}
{{- if and $exposed (not (include "saar.apiKeysSecret" .)) (not (.Values.jwt).issuer) (not .Values.apiKeys.exposeWithoutKeys) }}
{{- fail "These values expose the router without API keys. Set apiKeys.generate=true, apiKeys.existingSecret or jwt.issuer, or opt out with apiKeys.exposeWithoutKeys=true." }}
{{- end }}
{{- if regexMatch "://[^/@]*:[^@]+@|[?&][a-z_]*password=" (.Values.redis.url | default "") }}
{{- fail "redis.url holds a password, which would show in the Deployment. Put it in a Secret under the key `password` and set redis.existingSecret." }}
{{- end }}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) }}
{{- fail "httpRoute.parentRefs must name the Gateway to attach to." }}
{{- end }}
{{- if and .Values.ingress.enabled .Values.ingress.tlsSecretName (not .Values.ingress.host) }}
{{- fail "ingress.tlsSecretName needs ingress.host." }}
{{- end }}
{{- with .Values.router.autoscaling }}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail "router.autoscaling.minReplicas is above maxReplicas." }}
{{- end }}
{{- end }}
{{- with .Values.jwt }}
{{- if and (or .issuer .audience .jwksUrl) (not (and .issuer .audience)) }}
{{- fail "JWTs need both jwt.issuer and jwt.audience." }}
{{- end }}
{{- end }}
