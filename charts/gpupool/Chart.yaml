apiVersion: v2
name: gpupool
description: Makes a cluster's GPUs one pool, handed out in enforced slices or as whole cards
type: application
version: 0.1.0
appVersion: 0.1.0
# `helm template` assumes 1.34.0, so it is NOTES.txt that asks for 1.34.2.
kubeVersion: ">=1.34.0-0"
keywords: [gpu, cuda, dra, scheduling]
