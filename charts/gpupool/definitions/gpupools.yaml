apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupools.gpupool.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: gpupool.io
  scope: Cluster
  names:
    kind: GPUPool
    listKind: GPUPoolList
    plural: gpupools
    singular: gpupool
    shortNames: [gpool]
    categories: [gpu]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Nodes, type: integer, jsonPath: .status.nodes}
    - {name: GPUs, type: integer, jsonPath: .status.gpus.total}
    - {name: Physical, type: integer, jsonPath: .status.gpus.physical}
    - {name: Virtual, type: integer, jsonPath: .status.gpus.virtual}
    - {name: Free, type: integer, jsonPath: .status.gpus.free}
    - {name: Memory, type: string, jsonPath: .status.summary.memory}
    - {name: Compute, type: string, jsonPath: .status.summary.compute}
    - {name: Pending, type: integer, jsonPath: .status.summary.pending}
    - {name: Suspended, type: integer, priority: 1, jsonPath: .status.claims.suspended}
    - {name: Reason, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          A GPUPool offers the GPUs of some nodes to some namespaces. Editing or deleting it changes
          no bound claim, except through a mode or a drain.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: Which GPUs, for whom, and how they are handed out.
            type: object
            properties:
              nodeSelector:
                description: >-
                  The nodes whose GPUs are in the pool. Absent or empty, it is all of them. A node that
                  two pools match stays with the older.
                type: object
                x-kubernetes-map-type: atomic
                properties: &label-selector
                  matchLabels:
                    description: Labels that must all be there, with these values.
                    type: object
                    maxProperties: 64
                    x-kubernetes-validations:
                    - rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      message: &label-key-rule >-
                        a label's key is up to 63 letters, digits, '-', '_' and '.', with a letter or digit
                        at each end, after an optional DNS name and '/'
                    additionalProperties: &label-value
                      type: string
                      maxLength: 63
                      pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                  matchExpressions:
                    description: Requirements that must all hold.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                      properties:
                        key:
                          description: The label.
                          type: string
                          maxLength: 317
                          x-kubernetes-validations:
                          - rule: "!format.qualifiedName().validate(self).hasValue()"
                            message: *label-key-rule
                        operator:
                          description: How the label relates to the values.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: For In and NotIn.
                          type: array
                          maxItems: 1024
                          items: *label-value
              namespaceSelector:
                description: The namespaces that may use the pool. Absent or empty, it is all of them.
                type: object
                x-kubernetes-map-type: atomic
                properties: *label-selector
              mode:
                description: >-
                  The claims that the pool takes: Physical, Virtual, or Auto, the default, in which an
                  card takes the mode that demand asks for. An edit evicts the claims of the other mode, as
                  their disruption budgets allow.
                type: string
                enum: [Auto, Physical, Virtual]
              placement:
                description: Pack, the default, fills the fullest card that fits. Spread takes the emptiest.
                type: string
                enum: [Pack, Spread]
              remote:
                description: Allow, the default, lets pods use its cards over the network. Deny grants no more such claims.
                type: string
                enum: [Allow, Deny]
              maxClaimsPerGPU:
                description: The most claims that share one card. Absent, it is 100.
                type: integer
                minimum: 1
                maximum: 100
              oversubscription:
                description: Selling more than the cards have.
                type: object
                properties:
                  computePercent:
                    description: >-
                      What the compute requests on one card may add up to. Absent, it is 100. Above that,
                      under contention, the higher priority gets its whole request first.
                    type: integer
                    minimum: 100
                    maximum: 10000
                  memoryPercent:
                    description: >-
                      What the memory limits on one card may add up to, in percent of its memory. Absent, it is
                      100. The requests always fit the card; what exceeds it lives in host RAM.
                    type: integer
                    minimum: 100
                    maximum: 1000
                  hostMemory:
                    description: >-
                      The host RAM that spilled and suspended memory may take on each node: a size such as 64Gi,
                      or a share of the node's allocatable memory. Absent, it is "25%". The limits in excess of
                      a node's cards must fit it. Giving it lets memory above a claim's request spill, even with
                      memoryPercent at 100.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: >-
                        type(self) == int || self.endsWith('%') ||
                        self.matches('^[0-9]{1,19}([.][0-9]{1,9})?([KMGTP]i|[kMGTP]|e[0-9]{1,2})?$')
                      message: must be a size such as 64Gi, or a share of the node's memory such as "25%"
                    - rule: >-
                        type(self) == int ? self == 0 || (self >= 1048576 && self <= 1125899906842624) :
                        !self.matches('^[0-9]{1,19}([.][0-9]{1,9})?([KMGTP]i|[kMGTP]|e[0-9]{1,2})?$') ||
                        quantity(self).compareTo(quantity('0')) == 0 ||
                        (!quantity(self).isLessThan(quantity('1Mi')) && !quantity(self).isGreaterThan(quantity('1Pi')))
                      message: must be 0, or from 1Mi to 1Pi; a bare number means bytes, so give a unit such as Gi
                    - rule: >-
                        type(self) == int || !self.endsWith('%') ||
                        self.matches('^(100([.]0{1,4})?|[0-9]{1,2}([.][0-9]{1,4})?)%$')
                      message: a share must be from 0% to 100%, with up to 4 decimals
                  defaultMemoryRequestPercent:
                    description: >-
                      The memory request of a Virtual claim that gives only a limit, in percent of that limit, but
                      at least 512Mi, or 1Gi on a card of over 108 multiprocessors. Absent, it is 100. Below that,
                      such a claim is elastic. It is resolved when the claim binds.
                    type: integer
                    minimum: 1
                    maximum: 100
              maxPriority:
                description: Against other namespaces, higher priorities count as this, where no GPUQuota sets a cap.
                type: integer
                format: int32
              minRuntime:
                description: A claim is not preempted sooner than this after it binds. Absent, it is 0s.
                type: string
                maxLength: 24
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]{1,6}[hms]){1,3}$')
                  message: must be whole hours, minutes and seconds, such as 90s or 1h30m
              preemptionTimeout:
                description: >-
                  After this, neither a disruption budget nor a grace period holds a victim's pods. Absent,
                  it is 5m.
                type: string
                maxLength: 24
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]{1,6}[hms]){1,3}$')
                  message: must be whole hours, minutes and seconds, such as 90s or 1h30m
              overrides:
                description: >-
                  Exceptions for single nodes and cards. For each field, an override of a card goes before one
                  of its node, and between equals the later counts.
                type: array
                maxItems: 4096
                items:
                  type: object
                  required: [node]
                  properties:
                    node: {type: string, minLength: 1, maxLength: 253, description: The node's name.}
                    gpu:
                      description: One of its cards, by index or UUID. Absent, it is all of them.
                      x-kubernetes-int-or-string: true
                      maxLength: 128
                      x-kubernetes-validations:
                      - rule: "type(self) == int ? self >= 0 : size(self) > 0"
                        message: must be one card's index, such as 2, or its UUID; leave it out for all of the node's
                    mode:
                      description: In place of the pool's mode.
                      type: string
                      enum: [Auto, Physical, Virtual]
                    state:
                      description: >-
                        Active, the default; Cordoned, which takes no new work; or Draining, which also evicts
                        its pods, as their disruption budgets allow, and moves standing claims.
                      type: string
                      enum: [Active, Cordoned, Draining]
          status:
            description: Written by the controller.
            type: object
            properties:
              nodes: {type: integer, description: The nodes in the pool.}
              gpus:
                description: The pool's cards.
                type: object
                properties:
                  total: {type: integer, description: All of them.}
                  healthy: {type: integer, description: Those in which the agent finds no fault.}
                  physical: {type: integer, description: Those that one claim has to itself.}
                  virtual: {type: integer, description: Those that carry slices.}
                  free: {type: integer, description: Those that are open to new work and carry nothing.}
              capacity:
                description: What the cards have in all. Both are as sold, under memoryPercent and computePercent.
                type: object
                properties:
                  memory: {type: string, description: GPU memory.}
                  compute: {type: integer, description: "Compute, where a whole card is 100."}
              allocated:
                description: What is booked, as memory limits and compute requests. A Physical card counts whole.
                type: object
                properties:
                  memory: {type: string, description: GPU memory.}
                  compute: {type: integer, description: "Compute, where a whole card is 100."}
              claims:
                description: The pool's claims.
                type: object
                properties:
                  bound: {type: integer, description: Those that hold its cards.}
                  pending: {type: integer, description: "Those that wait and could use it, suspended ones too."}
                  suspended: {type: integer, description: Those of the pending that are suspended.}
              summary:
                description: The columns of kubectl get. They are for people; programs read the other fields.
                type: object
                properties:
                  memory: {type: string, description: Booked/total.}
                  compute: {type: string, description: Booked/total.}
                  pending: {type: integer, description: The claims that wait and are not suspended.}
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
                format: int64
              conditions:
                description: >-
                  Ready says whether the pool has a healthy card; Complete names the nodes that were left out;
                  OverridesValid names the overrides that apply to nothing.
                type: array
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string, maxLength: 64, description: What the condition is about.}
                    status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                    reason: {type: string, maxLength: 64, description: "The cause, as one word for programs."}
                    message: {type: string, description: "The cause, for people."}
                    lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
