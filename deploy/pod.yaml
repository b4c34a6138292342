# PostgreSQL with tracer as its sidecar. First:
#   kubectl create configmap tracer --from-file=agent.json=deploy/postgresql.json
#   kubectl create secret generic tracer --from-literal=token=$(openssl rand -hex 32)
#   kubectl create secret generic database --from-literal=password=$(openssl rand -hex 32)
# README.md says what Pod Security, CRI-O and SELinux need.
apiVersion: v1
kind: Pod
metadata:
  name: database
  labels: {app.kubernetes.io/name: database}
spec:
  shareProcessNamespace: true
  containers:
    - name: postgres
      image: docker.io/library/postgres:17
      env:
        - name: POSTGRES_PASSWORD
          valueFrom: {secretKeyRef: {name: database, key: password}}
    - name: tracer
      image: localhost/tracer:0.2.0  # push it to your registry, and name that here
      args: [agent, --config, /etc/tracer/agent.json, --listen, "0.0.0.0:9477",
             --token-file, /run/tracer/token]
      env:
        # A sidecar cannot see its pod's cgroup, so it is told.
        - name: POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: OTEL_RESOURCE_ATTRIBUTES
          value: k8s.pod.name=$(POD),k8s.namespace.name=$(NAMESPACE)
        # - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4318"}
      ports:
        - {name: tracer, containerPort: 9477}
      livenessProbe:
        httpGet: {path: /healthz, port: tracer}
      resources:
        requests: {cpu: 20m, memory: 96Mi}
        limits: {memory: 512Mi}
      securityContext:
        runAsUser: 0
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
        capabilities:
          drop: [ALL]
          add: [BPF, PERFMON, SYS_PTRACE, IPC_LOCK]  # the log says if this node needs SYS_ADMIN
      volumeMounts:
        - {name: config, mountPath: /etc/tracer, readOnly: true}
        - {name: token, mountPath: /run/tracer, readOnly: true}
  volumes:
    - {name: config, configMap: {name: tracer}}
    - {name: token, secret: {secretName: tracer}}
