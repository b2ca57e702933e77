# Set the image and the configuration, then:
#
#   kubectl create secret generic lockstep --from-literal=DATABASE_URL=postgres://...
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl port-forward deployment/lockstep 9464    # the page, at http://localhost:9464
#
# A changed configuration takes effect on `kubectl rollout restart deployment/lockstep`.
# For several pipelines, give each a key of the ConfigMap, and set args to [run, -c, /etc/lockstep].
apiVersion: v1
kind: ConfigMap
metadata:
  name: lockstep
data:
  lockstep.yaml: |
    group: orders
    kafka:
      brokers: ["${KAFKA_BROKERS}"]
      topics: ["${KAFKA_TOPIC}"]
    postgres:
      url: "${DATABASE_URL}"
    # The memory below is for two workers; docs/operations.md has the sizing.
    workers: 2
    tables:
      - name: orders
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lockstep
spec:
  # The newest pod takes every partition, and any other stands by. To share the
  # load instead, set kafka.assignment: group.
  replicas: 1
  # The old pod stays until the new one has been ready for a while. One that
  # fails its checks takes nothing. One that takes over and then holds stalls the
  # rollout, and `kubectl rollout undo` hands the partitions back.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: lockstep}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lockstep}
    spec:
      # SIGTERM commits what is in hand and releases the partitions, within 15 s.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lockstep
          # Build the Dockerfile, and push it where your cluster can pull it.
          image: registry.example.com/lockstep:latest
          args: [run]
          env:
            - {name: KAFKA_BROKERS, value: "kafka:9092"}
            - {name: KAFKA_TOPIC, value: orders}
          envFrom:
            - secretRef: {name: lockstep}
          ports:
            - {name: http, containerPort: 9464}
          # Never /readyz for liveness: a restart does not end a hold.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # A hold makes the pod unready, so a PodDisruptionBudget would need
          # unhealthyPodEvictionPolicy: AlwaysAllow, or it blocks node drains.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/lockstep, readOnly: true}
      volumes:
        - name: config
          configMap: {name: lockstep}
---
apiVersion: v1
kind: Service
metadata:
  name: lockstep
  labels: {app.kubernetes.io/name: lockstep}
spec:
  clusterIP: None
  # The metrics and the page matter most while a hold keeps the pod unready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: lockstep}
  ports:
    - {name: http, port: 9464, targetPort: http}
