{{- $plugin := .Values.devicePlugin }}
{{- if $plugin.enabled }}
{{- $folders := include "aliquot.hostFolders" . | fromYaml }}
{{- $settings := print (include "aliquot.deviceConfig" .) (include "aliquot.nodeConfig" .) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "aliquot.agent" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "aliquot.labels" (list $ "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "aliquot.selector" (list $ "agent") | nindent 6 }}
  updateStrategy: {{ toJson $plugin.updateStrategy }}
  template:
    metadata:
      labels:
        {{- include "aliquot.selector" (list $ "agent") | nindent 8 }}
        hami.io/webhook: ignore
      annotations:
        aliquot.io/settings: {{ sha256sum $settings | quote }}
        {{- with $plugin.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "aliquot.agent" . }}
      enableServiceLinks: false
      # The broker and the monitor know processes by the host's PIDs.
      hostPID: true
      terminationGracePeriodSeconds: {{ add $plugin.drainSeconds 10 }}
      {{- with include "aliquot.runtimeClass" . }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      {{- with $plugin.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with include "aliquot.pullSecrets" . | fromJsonArray }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with include "aliquot.agentNodes" . | fromJson }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $plugin.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with $plugin.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "aliquot.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/aliquot/bin/aliquot-agent]
          args: {{- include "aliquot.agentArgs" . | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}
            # For `kubectl exec ... aliquot top`.
            - {name: ALIQUOT_RUNTIME_DIR, value: {{ $folders.runtime | quote }}}
            {{- if not .Values.simulate }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            {{- if include "aliquot.mayUseMig" . }}
            - {name: NVIDIA_MIG_CONFIG_DEVICES, value: all}
            {{- end }}
            {{- if $plugin.securityContext.privileged }}
            # Without it, NVML does not even tell the memory of a card in MIG mode.
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
            {{- end }}
            {{- if contains "topology-aware" .Values.scheduler.defaultSchedulerPolicy.gpuSchedulerPolicy }}
            - {name: ENABLE_TOPOLOGY_SCORE, value: "true"}
            {{- end }}
            {{- range $plugin.extraEnvs }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: health, containerPort: 9393, protocol: TCP}
            - {name: metrics, containerPort: 9394, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{ toJson $plugin.securityContext }}
          resources: {{ toJson $plugin.resources }}
          volumeMounts:
            - {name: device-config, mountPath: /config, readOnly: true}
            - {name: node-config, mountPath: /node-config, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            {{- if .Values.scheduler.enabled }}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- end }}
            {{- if .Values.dra.enabled }}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            {{- end }}
            {{- range $name, $path := $folders }}
            - {name: {{ $name }}, mountPath: {{ $path | quote }}}
            {{- end }}
            {{- if include "aliquot.driverRoot" . }}
            # The folder above the driver's root, which comes and goes with a driver container.
            - {name: driver-parent, mountPath: /driver-parent, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if include "aliquot.cdi" . }}
            # A spec names the host's device nodes, driver files and hook.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if or .Values.dra.enabled (include "aliquot.cdi" .) }}
            - {name: cdi, mountPath: /cdi}
            {{- end }}
      volumes:
        - name: device-config
          configMap: {name: {{ include "aliquot.scheduler" . }}-device}
        - name: node-config
          configMap: {name: {{ $plugin.nodeConfiguration.externalConfigName | default (include "aliquot.agent" .) | quote }}}
        - name: device-plugins
          hostPath: {path: {{ clean $plugin.pluginPath | quote }}, type: Directory}
        {{- if .Values.dra.enabled }}
        - name: plugins-registry
          hostPath: {path: {{ .Values.dra.registryPath | default (print $plugin.pluginPath "/../plugins_registry") | clean | quote }}, type: Directory}
        {{- end }}
        {{- if .Values.scheduler.enabled }}
        - name: pod-resources
          hostPath: {path: {{ $plugin.podResourcesPath | default (print $plugin.pluginPath "/../pod-resources") | clean | quote }}, type: Directory}
        {{- end }}
        {{- range $name, $path := $folders }}
        - name: {{ $name }}
          hostPath: {path: {{ $path | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with include "aliquot.driverRoot" . }}
        - name: driver-parent
          hostPath: {path: {{ dir . | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if include "aliquot.cdi" . }}
        - name: host
          hostPath: {path: /, type: Directory}
        {{- end }}
        {{- if or .Values.dra.enabled (include "aliquot.cdi" .) }}
        - name: cdi
          hostPath: {path: {{ clean $plugin.cdiSpecDir | quote }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
