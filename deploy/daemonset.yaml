# One agent on each node, for all of its processes. First:
#   kubectl create configmap tracer-node --from-file=agent.json=deploy/agent.json
#   kubectl create secret generic tracer --from-literal=token=$(openssl rand -hex 32)
# README.md says what Pod Security, CRI-O and SELinux need.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tracer
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tracer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tracer}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}  # as the image; or arm64
      tolerations:
        - operator: Exists
      containers:
        - name: tracer
          image: localhost/tracer:0.2.0  # push it to your registry, and name that here
          args: [agent, --config, /etc/tracer/agent.json, --listen, "0.0.0.0:9477",
                 --token-file, /run/tracer/token]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: host.name=$(NODE),k8s.node.name=$(NODE)
            # - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4318"}
          ports:
            - {name: tracer, containerPort: 9477}
          livenessProbe:
            httpGet: {path: /healthz, port: tracer}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The runtime's AppArmor profile forbids reading processes that are not under it.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # The log says if a node needs SYS_ADMIN.
              add: [BPF, PERFMON, SYS_PTRACE, IPC_LOCK, DAC_READ_SEARCH, CHECKPOINT_RESTORE]
          volumeMounts:
            - {name: config, mountPath: /etc/tracer, readOnly: true}
            - {name: token, mountPath: /run/tracer, readOnly: true}
            # Only the names of its links are read, for the names of pods.
            - {name: logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: config, configMap: {name: tracer-node}}
        - {name: token, secret: {secretName: tracer}}
        - {name: logs, hostPath: {path: /var/log/containers}}
