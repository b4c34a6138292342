# Has the Prometheus Operator scrape the agents of daemonset.yaml, and that of pod.yaml.
#
# The Operator labels every series with the namespace, pod and container of the agent itself, and
# Prometheus would rename tracer's labels of those names to exported_pod and so on. These rules keep
# the traced process's labels instead. They also name its container as the kubelet's metrics do, so
# that the two can be joined: `container` is the name, and `container_id` the id.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tracer
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tracer}
  podMetricsEndpoints:
    - port: tracer
      authorization:
        credentials: {name: tracer, key: token}
      relabelings:
        # With honorLabels instead, the node's own processes would seem to be in the agent's pod.
        - {action: labeldrop, regex: namespace|pod|container}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      metricRelabelings:
        - {sourceLabels: [container], targetLabel: container_id}
        - {sourceLabels: [container_name], targetLabel: container}
        - {action: labeldrop, regex: container_name}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tracer-sidecar
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: database}
  podMetricsEndpoints:
    - port: tracer
      authorization:
        credentials: {name: tracer, key: token}
      relabelings:
        # A sidecar's namespace and pod are those of what it traces.
        - {action: labeldrop, regex: container}
      metricRelabelings:
        - {sourceLabels: [container], targetLabel: container_id}
        - {action: labeldrop, regex: container}
