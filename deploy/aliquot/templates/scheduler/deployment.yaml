{{- if .Values.scheduler.enabled }}
{{- $scheduler := .Values.scheduler }}
{{- $kube := $scheduler.kubeScheduler }}
{{- $mountsCertificate := ne (include "aliquot.issuer" .) "scheduler" }}
{{- $settings := print (include "aliquot.deviceConfig" .) (include "aliquot.kubeSchedulerConfig" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "aliquot.scheduler" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "scheduler") | nindent 4 }}
spec:
  replicas: {{ int64 $scheduler.replicas }}
  selector:
    matchLabels: {{- include "aliquot.selector" (list $ "scheduler") | nindent 6 }}
  strategy:
    {{- if and $scheduler.leaderElect $kube.enabled }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    # Without a Lease, an old and a new pod would both bind.
    type: Recreate
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "aliquot.selector" (list $ "scheduler") | nindent 8 }}
        hami.io/webhook: ignore
      annotations:
        kubectl.kubernetes.io/default-container: extender
        aliquot.io/settings: {{ sha256sum $settings | quote }}
        {{- with $scheduler.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "aliquot.scheduler" . }}
      enableServiceLinks: false
      {{- with $scheduler.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with include "aliquot.pullSecrets" . | fromJsonArray }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with $scheduler.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $scheduler.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      affinity:
        {{- with $scheduler.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "aliquot.selector" (list $ "scheduler") | nindent 20 }}
        {{- end }}
      securityContext: {{ toJson $scheduler.podSecurityContext }}
      containers:
        - name: extender
          image: {{ include "aliquot.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/aliquot/bin/aliquot-scheduler]
          args: {{- include "aliquot.extenderArgs" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}
          ports:
            - {name: https, containerPort: 8443, protocol: TCP}
            - {name: metrics, containerPort: 9395, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          # The webhook goes on answering until the Service has stopped sending to this pod.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- include "aliquot.unprivileged" . | nindent 12 }}
          resources: {{ toJson $scheduler.extender.resources }}
          volumeMounts:
            - {name: device-config, mountPath: /config, readOnly: true}
            {{- if $mountsCertificate }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $scheduler.clientCAConfigMap }}
            - {name: client-ca, mountPath: /client-ca, readOnly: true}
            {{- end }}
        {{- if $kube.enabled }}
        - name: kube-scheduler
          image: {{ include "aliquot.kubeSchedulerImage" . | quote }}
          imagePullPolicy: {{ $kube.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/config/config.yaml
            # Its port serves only probes, so it needs no rights in kube-system.
            - --authentication-skip-lookup
            {{- range $kube.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          # The extender's: without it this one must give up the Lease. It ends by itself if it
          # cannot renew that.
          livenessProbe:
            httpGet: {path: /healthz, port: 8443, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- include "aliquot.unprivileged" . | nindent 12 }}
          resources: {{ toJson $kube.resources }}
          volumeMounts:
            - {name: kube-scheduler, mountPath: /config, readOnly: true}
        {{- end }}
      volumes:
        - name: device-config
          configMap: {name: {{ include "aliquot.scheduler" . }}-device}
        {{- if $kube.enabled }}
        - name: kube-scheduler
          configMap: {name: {{ include "aliquot.scheduler" . }}}
        {{- end }}
        {{- if $mountsCertificate }}
        - name: tls
          secret: {secretName: {{ include "aliquot.tlsSecret" . }}}
        {{- end }}
        {{- with $scheduler.clientCAConfigMap }}
        - name: client-ca
          configMap: {name: {{ . | quote }}}
        {{- end }}
{{- end }}
