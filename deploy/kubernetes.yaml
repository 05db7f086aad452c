# All the rights that trueup needs, in one namespace:
#   kubectl apply --namespace NAMESPACE --filename deploy/kubernetes.yaml
# The account is for the machine that runs trueup. The trials' pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: trueup}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: trueup}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, watch]}
  # A WebSocket opens with `get`. Newer API servers ask for `create` as well.
  - {apiGroups: [""], resources: [pods/exec, pods/attach], verbs: [get, create]}
  # Only an event tells why a Job has no pod.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [trueup-none, trueup-public, trueup-probe]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: trueup}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trueup}
subjects: [{kind: ServiceAccount, name: trueup}]
