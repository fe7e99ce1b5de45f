apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamapp-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamapp, app.kubernetes.io/component: dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamapp, app.kubernetes.io/component: dashboard}
    spec:
      automountServiceAccountToken: false
      # Or a service called streamapp-dashboard would add variables that begin as ours do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: dashboard
          image: streamapp
          args: [dashboard, --domain, $(DOMAIN), --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8050}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          env:
            - name: STREAMAPP_DASHBOARD_TOKEN
              valueFrom:
                secretKeyRef: {name: streamapp-dashboard, key: token}
          envFrom:
            - configMapRef: {name: streamapp}
            - secretRef: {name: streamapp-kafka, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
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
---
apiVersion: v1
kind: Service
metadata:
  name: streamapp-dashboard
spec:
  selector: {app.kubernetes.io/name: streamapp, app.kubernetes.io/component: dashboard}
  ports:
    - {name: http, port: 8050, targetPort: http}
