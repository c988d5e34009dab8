# Every limit is checked on every request, and none is reached.
apiVersion: saar.dev/v1alpha1
kind: Caller
metadata: {name: team-$number}
spec:
  budget: {amount: 1000000, period: Month, perUser: 1000000, downgradeTo: [small]}
  limits: {requestsPerMinute: 1000000, tokensPerMinute: 2000000000, concurrentRequests: 10000}
