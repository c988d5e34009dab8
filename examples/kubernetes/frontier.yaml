# A hosted model. Put in your provider, its model and its prices, and give it the key:
#
#   kubectl -n saar create secret generic frontier --from-literal=key=YOUR_KEY
#   kubectl -n saar label secret frontier saar.dev/secret=true
#
# Clients can then ask for `frontier` by name. To route the hardest turns to it, add this to the
# modelRefs in mi300x.yaml:
#
#   - {name: frontier, minDemand: 0.78, fallback: false}
apiVersion: saar.dev/v1alpha1
kind: ModelPool
metadata:
  name: frontier
spec:
  model: your-providers-model
  quality: 0.94
  price: {input: 8, cachedInput: 1.2, output: 24}
  contextLength: 200000
  external:
    provider: OpenAI # docs/reference/providers.md lists the others
    apiKey:
      secretKeyRef: {name: frontier, key: key}
