apiVersion: v2
name: aliquot
description: Exact slices of NVIDIA GPUs for unmodified pods
type: application
version: 0.1.0
appVersion: 0.1.0
# The -0 admits versions with a vendor's suffix, such as v1.31.2-eks-7f9249a.
kubeVersion: ">=1.30.0-0"
