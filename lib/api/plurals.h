/* Where the API serves the kinds that several programs read: a version, and a plural. */
#pragma once

#include "lib/api/names.h"

#define API_PODS "v1", "pods"
#define API_NODES "v1", "nodes"
#define API_NAMESPACES "v1", "namespaces"
#define API_RESOURCE_QUOTAS "v1", "resourcequotas"
#define API_PRIORITY_CLASSES "scheduling.k8s.io/v1", "priorityclasses"
#define API_RESOURCE_CLAIMS "resource.k8s.io/v1", "resourceclaims"
#define API_RESOURCE_SLICES "resource.k8s.io/v1", "resourceslices"
#define API_GPUCLAIMS GPUPOOL_API_VERSION, "gpuclaims"
#define API_GPUNODES GPUPOOL_API_VERSION, "gpunodes"
#define API_GPUPOOLS GPUPOOL_API_VERSION, "gpupools"
#define API_GPUQUOTAS GPUPOOL_API_VERSION, "gpuquotas"
