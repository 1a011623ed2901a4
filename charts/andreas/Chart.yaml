apiVersion: v2
name: andreas
description: A second scheduler that runs GPU Jobs at the least cost of electricity and lateness
type: application
version: 0.1.0
appVersion: 0.1.0
# The -0 lets vendors' versions, such as v1.30.8-eks-2d5f260, pass.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, gpu, batch, energy]
