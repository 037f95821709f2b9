# For a cluster whose driver and container toolkit come from the NVIDIA GPU Operator. Turn the
# Operator's own device plugin off (its devicePlugin.enabled=false): both would offer nvidia.com/gpu.
# Turn its CDI mode off too (cdi.enabled=false), in which its runtime knows no card by UUID.
devicePlugin:
  runtimeClassName: nvidia
  # Make this / if the driver is installed on the host (the Operator's driver.enabled=false).
  nvidiaDriverRoot: /run/nvidia/driver
  # For a deviceListStrategy that uses CDI.
  nvidiaHookPath: /usr/local/nvidia/toolkit/nvidia-ctk
  passDeviceSpecsEnabled: true
  nvidiaNodeSelector:
    gpu: null
    # The Operator changes this label to move its own plugin off a node while it replaces the
    # driver. The agent holds NVML open, so it must leave too.
    nvidia.com/gpu.deploy.device-plugin: "true"
