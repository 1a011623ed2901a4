apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadprofiles.andreas.io
spec:
  group: andreas.io
  scope: Namespaced
  names:
    kind: WorkloadProfile
    listKind: WorkloadProfileList
    plural: workloadprofiles
    singular: workloadprofile
    shortNames: [wp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Pattern, type: string, jsonPath: .spec.communication.pattern}
        - {name: Local-Batch, type: number, jsonPath: .spec.localBatch}
        - {name: GPU-Memory, type: string, jsonPath: .spec.gpuMemory}
        - {name: Observations, type: integer, jsonPath: .status.observations}
        - {name: Global-Batch, type: number, jsonPath: .spec.globalBatch, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            How long a step of one workload takes on GPUs. A Job in the same namespace names it in
            andreas.io/profile. `andreas profile fit` writes one from a table of measurements.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!(has(self.localBatch) && has(self.globalBatch))"
                  message: give localBatch or globalBatch, not both
                - rule: "!(has(self.samplesPerEpoch) && has(self.stepsPerEpoch))"
                  message: give samplesPerEpoch or stepsPerEpoch, not both
                - rule: >-
                    has(self.localBatch) || has(self.globalBatch) || !has(self.samples) ||
                    self.communication.pattern == 'stencil' ||
                    self.samples.all(s, !has(s.localBatch)) ||
                    self.samples.all(s, has(s.localBatch) && has(self.samples[0].localBatch) &&
                    s.localBatch == self.samples[0].localBatch)
                  message: >-
                    the samples have several batch sizes; give the localBatch or the globalBatch
                    that jobs run at
                - rule: >-
                    !has(self.samplesPerEpoch) || has(self.localBatch) || has(self.globalBatch) ||
                    self.communication.pattern == 'stencil' ||
                    (has(self.samples) && self.samples.exists(s, has(s.localBatch)))
                  message: samplesPerEpoch needs localBatch or globalBatch; or give stepsPerEpoch
              properties:
                localBatch:
                  description: Samples for each GPU in a step, whatever the GPU count.
                  type: number
                  minimum: 0.001
                  maximum: 1.0e+12
                globalBatch:
                  description: Samples in a step, for jobs that divide one batch among their GPUs.
                  type: number
                  minimum: 0.001
                  maximum: 1.0e+12
                samplesPerEpoch:
                  description: The size of the data set, for andreas.io/epochs.
                  type: number
                  minimum: 1
                  maximum: 1.0e+18
                stepsPerEpoch:
                  description: The length of an epoch as steps on one GPU.
                  type: number
                  minimum: 1
                  maximum: 1.0e+18
                gpuMemory:
                  description: Needed on each GPU, such as 14Gi. Smaller GPU types are not used.
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  pattern: &size '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE]\+?[0-9]+)?$'
                communication:
                  type: object
                  default: {pattern: data-parallel}
                  x-kubernetes-validations:
                    - rule: self.pattern != 'stencil' || has(self.cells)
                      message: a stencil needs its domain in cells, such as 512x512x256
                  properties:
                    pattern:
                      type: string
                      enum: [data-parallel, all-to-all, stencil]
                      default: data-parallel
                    overlap:
                      description: Whether communication overlaps compute. Unset means true.
                      type: boolean
                    gradientBytes:
                      description: All-reduced in each step, such as 440M.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: *size
                    allToAllBytes:
                      description: One GPU's buffer in one all-to-all.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: *size
                    exchangesPerStep:
                      description: All-to-alls in each step. Unset means 1.
                      type: integer
                      minimum: 1
                      maximum: 100000
                    cells:
                      description: The stencil's domain, such as 512x512x256.
                      type: string
                      pattern: &cells '^[1-9][0-9]{0,9}( *[xX] *[1-9][0-9]{0,9}){0,2}$'
                    halo:
                      description: The halo's width in cells. Unset means 1.
                      type: integer
                      minimum: 1
                      maximum: 1000
                    haloBytesPerCell:
                      description: Exchanged for each halo cell. Unset means 8.
                      type: number
                      minimum: 0.001
                      maximum: 1000000
                    memoryBytesPerCell:
                      description: Held on the GPU for each cell. It rules out too few GPUs.
                      type: number
                      minimum: 0
                      maximum: 1000000000
                    splitAxes:
                      description: How many axes the code can split, from the last. Unset means 3.
                      type: integer
                      minimum: 1
                      maximum: 3
                samples:
                  description: Measured steps, of at most 32 GPU types.
                  type: array
                  maxItems: 2000
                  items:
                    type: object
                    required: [gpu, stepSeconds]
                    x-kubernetes-validations:
                      - rule: "!has(self.nodes) || (has(self.gpus) ? self.gpus : 1) >= self.nodes"
                        message: gpus counts the GPUs of all nodes, so it cannot be less than nodes
                    properties:
                      gpu: {description: The GPU type., type: string, minLength: 1, maxLength: 63}
                      nodes:
                        description: Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 65536
                      gpus:
                        description: On all nodes. Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 65536
                      localBatch:
                        description: Samples for each GPU in this step. Unset means the spec's.
                        type: number
                        minimum: 0.001
                        maximum: 1.0e+12
                      cells:
                        description: The domain of this run. Unset means the spec's.
                        type: string
                        pattern: *cells
                      stepSeconds: {type: number, minimum: 1.0e-9, maximum: 1000000000}
                      gpuWatts:
                        description: The mean draw of each GPU.
                        type: number
                        minimum: 0
                        maximum: 100000
                      runs:
                        description: How many measurements this is the mean of. Unset means 1.
                        type: integer
                        minimum: 1
                        maximum: 1000000000
            status:
              description: What andreas has learned from the Jobs that name this profile.
              type: object
              properties:
                version: {description: Of this format., type: integer}
                observations: {description: How many were ever folded in., type: integer}
                recentJobs:
                  description: The UIDs of the last Jobs counted, so that none counts twice.
                  type: array
                  items: {type: string}
                runs:
                  description: A running average for each recent configuration, the oldest first.
                  type: array
                  items:
                    type: object
                    properties:
                      gpu: {type: string}
                      nodes: {type: integer}
                      gpus: {description: On all nodes., type: integer}
                      crossesSwitches: {type: boolean}
                      seconds: {description: For one step., type: number}
                      spread: {description: Standard deviation of the logarithm., type: number}
                      weight: {description: About the number of runs averaged., type: number}
                      gpuWatts: {description: For each GPU; 0 if not measured., type: number}
                      wattsWeight: {type: number}
