/* The names that gpupool puts into Kubernetes objects. Each is a promise to users. */
#pragma once

#define GPUPOOL_API_VERSION "gpupool.io/v1alpha1"

/* The DRA driver, and the DeviceClass that selects it. */
#define GPUPOOL_DRIVER "gpupool.io"

/* What users write on a pod. */
#define LABEL_CLAIM "gpupool.io/claim"
#define ANNOTATION_CONTAINERS "gpupool.io/containers"
#define ANNOTATION_SPEC "gpupool.io/spec"
#define RESOURCE_MEMORY "gpupool.io/memory"
#define RESOURCE_COMPUTE "gpupool.io/compute"
#define RESOURCE_GPU "gpupool.io/gpu"

/* What the webhook makes of inline requests: a JSON object from container name to GPUClaim spec. */
#define ANNOTATION_REQUESTS "gpupool.io/requests"

/* On the GPUClaim that the controller makes of an inline request. Handles carry the first too. */
#define LABEL_POD_UID "gpupool.io/pod-uid"
#define LABEL_CONTAINER "gpupool.io/container"

/* A pod's handle is the ResourceClaim that ties it to its GPUs. The pod lists it in
 * spec.resourceClaims under HANDLE_REFERENCE, and each GPU container lists that reference in
 * resources.claims, with its own name as the request. */
#define HANDLE_REFERENCE "gpupool"
#define HANDLE_PREFIX "gpupool-"
#define HANDLE_RANDOM_LENGTH 16 /* of [a-z0-9], after the prefix */
#define HANDLE_MAX_REQUESTS 32

/* Pods that ask for a GPU tolerate this taint. */
#define TAINT_GPU "nvidia.com/gpu"

/* What a remote client's handle is allocated to, in place of a node. */
#define HANDLE_ANYWHERE "remote.gpupool.io"

/* Of the pods that the controller makes. */
#define OUR_PODS_USER 65532

/* The pods that serve remote claims. */
#define SERVER_NAMESPACE "gpupool-servers"
#define SERVER_CONTAINER "server"
#define SERVER_PORT 7470
#define SERVER_PROGRAM "/opt/gpupool/bin/gpupool-server" /* which the agent mounts */
#define LABEL_SERVED_NAMESPACE "servers.gpupool.io/namespace"
#define LABEL_SERVED_CLAIM "servers.gpupool.io/claim"
#define LABEL_SERVED_CLAIM_UID "servers.gpupool.io/claim-uid"

/* The pods that speak to autoscalers. */
#define AUTOSCALING_NAMESPACE "gpupool-autoscaling"
#define AUTOSCALING_PRIORITY_CLASS "gpupool-autoscaling"
#define LABEL_NODE_TYPE "gpupool.io/node-type"

/* What the controller writes on a node that has cards. */
#define LABEL_GPU_MODEL "gpupool.io/gpu.model"
#define LABEL_GPU_COUNT "gpupool.io/gpu.count"
#define LABEL_GPU_MEMORY "gpupool.io/gpu.memory"

#define LABEL_COMPONENT "app.kubernetes.io/component"
#define LABEL_ARCH "kubernetes.io/arch"
#define LABEL_HOSTNAME "kubernetes.io/hostname"
#define LABEL_ZONE "topology.kubernetes.io/zone"
