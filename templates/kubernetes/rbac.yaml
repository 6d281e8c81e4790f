# Apply as a cluster administrator: kubectl apply -f rbac.yaml
# Whoever can run a pod in this namespace can displace the target's pods, so share it only with administrators.
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
  labels: { pod-security.kubernetes.io/enforce: baseline }
---
# Whoever can run a pod or read a Secret in this namespace can become the adapter, so nothing else lives here.
apiVersion: v1
kind: Namespace
metadata:
  name: interlock
  labels: { pod-security.kubernetes.io/enforce: baseline }
---
# A stand-in for the service that you want governed.
apiVersion: apps/v1
kind: Deployment
metadata: { name: route-planner, namespace: fleet }
spec:
  selector: { matchLabels: { app: route-planner } }
  template:
    metadata: { labels: { app: route-planner } }
    spec:
      containers: [{ name: main, image: busybox, command: [sleep, infinity] }]
---
# The proposer. It needs no rights.
apiVersion: v1
kind: ServiceAccount
metadata: { name: agent, namespace: fleet }
---
# The adapter can scale that one Deployment, and do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata: { name: adapter, namespace: interlock }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: interlock-adapter, namespace: fleet }
rules:
  - { apiGroups: [apps], resources: [deployments/scale], resourceNames: [route-planner], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: interlock-adapter, namespace: fleet }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: interlock-adapter }
subjects: [{ kind: ServiceAccount, name: adapter, namespace: interlock }]
---
# The auditor reads who may do what, and changes nothing.
apiVersion: v1
kind: ServiceAccount
metadata: { name: auditor, namespace: interlock }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: interlock-auditor }
rules:
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
  - { apiGroups: [""], resources: [namespaces], verbs: [get, list] }
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list] }
  # These show what the Deployment owns, and what owns it or a node. Add `get` on each kind of owner that you have.
  - { apiGroups: [apps], resources: [deployments], verbs: [get] }
  - { apiGroups: [apps], resources: [replicasets], verbs: [list] }
  - { apiGroups: [""], resources: [nodes], verbs: [list] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: interlock-auditor }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-auditor }
subjects: [{ kind: ServiceAccount, name: auditor, namespace: interlock }]
