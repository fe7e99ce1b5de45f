apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamapp-notify
spec:
  # A second one would send everything again. Set this to 1 once the secret streamapp-notify exists.
  replicas: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: streamapp, app.kubernetes.io/component: notify}
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9465"}
      labels: {app.kubernetes.io/name: streamapp, app.kubernetes.io/component: notify}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: rules, configMap: {name: streamapp-notify}}
      containers:
        - name: notify
          image: streamapp
          args: [notify, --domain, $(DOMAIN), --rules, /rules/rules.toml, --metrics-host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 9465}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          envFrom:
            - configMapRef: {name: streamapp}
            - secretRef: {name: streamapp-kafka, optional: true}
            - secretRef: {name: streamapp-notify}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: rules, mountPath: /rules}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
